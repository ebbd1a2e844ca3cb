package scalar

import (
	"net/netip"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// These functions take IP addresses as text. Logs have other things in their place, such as "-", and those give NULL.
func networkForms() []form {
	return []form{
		{
			names: "ip_in_network", takes: takes(aText, aText), gives: types.Bool, safe: true,
			prepare: withCompiled(1, noOption, compileNetwork, inNetwork),
		},
		{names: "ip_network", takes: takes(aText, anInt), gives: types.Text, build: networkOf},
	}
}

// readAddress takes ::ffff:10.0.0.1, which is how a socket for both versions shows a client, for 10.0.0.1.
func readAddress(text string) (netip.Addr, bool) {
	address, err := netip.ParseAddr(text)
	return address.Unmap().WithZone(""), err == nil
}

func compileNetwork(text, _ string) (netip.Prefix, error) {
	if address, ok := readAddress(text); ok && !strings.Contains(text, "/") {
		return netip.PrefixFrom(address, address.BitLen()), nil
	}
	network, err := netip.ParsePrefix(text)
	if err != nil {
		return network, errorf("%s is not a network", diag.Quote(text)).WithHint("write an address and a number of bits, as in '10.0.0.0/8' or 'fd00::/8'")
	}
	if bits := network.Bits() - 96; network.Addr().Is4In6() && bits >= 0 {
		network = netip.PrefixFrom(network.Addr().Unmap(), bits)
	}
	return network, nil
}

func inNetwork(network *netip.Prefix, args []types.Value) (types.Value, error) {
	address, ok := readAddress(args[0].S)
	if !ok {
		return types.Null(), nil
	}
	return types.FromBool(network.Contains(address)), nil
}

func networkOf(out *builder, args []types.Value) (types.Value, error) {
	address, ok := readAddress(args[0].S)
	if !ok {
		return types.Null(), nil
	}
	network, err := address.Prefix(int(min(max(args[1].N, -1), int64(address.BitLen()))))
	if err != nil {
		return fail(errorf("a network cannot have %d bits", args[1].N))
	}
	return out.keep(network.AppendTo(out.buf)), nil
}
