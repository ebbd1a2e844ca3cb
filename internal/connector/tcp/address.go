package tcp

import (
	"cmp"
	"net"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

const prefix = "tcp://"

func hasPrefix(uri string) bool { return strings.HasPrefix(strings.ToLower(uri), prefix) }

// isSource reports whether a source is tcp://host:port, or Stream Mill's port5557.
func isSource(e connector.Endpoint) bool {
	port, isPort := strings.CutPrefix(e.URI, "port")
	return hasPrefix(e.URI) || isPort && port != "" && strings.Trim(port, "0123456789") == ""
}

// addressOf returns the host:port of a TCP endpoint. No host means loopback, never every interface.
func addressOf(e connector.Endpoint) (string, error) {
	address := ":" + strings.TrimPrefix(e.URI, "port")
	if hasPrefix(e.URI) {
		address = strings.TrimSuffix(e.URI[len(prefix):], "/")
	}
	if strings.ContainsAny(address, "@?") {
		return "", diag.Errorf(e.Pos, "%s has a user or parameters, which TCP has no use for", diag.Quote(e.URI)).WithHint("write tcp://host:port")
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", diag.Errorf(e.Pos, "%s is not of the form tcp://host:port", diag.Quote(e.URI)).
			WithHint("write tcp://:9000 for port 9000 of this computer, and put an IPv6 host in brackets")
	}
	number, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return "", diag.Errorf(e.Pos, "a port is a number from 0 to 65535, not %s", diag.Quote(port))
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), strconv.FormatUint(number, 10)), nil
}

// peerAddress returns the host:port that a TCP sink connects to.
func peerAddress(e connector.Endpoint) (string, error) {
	address, err := addressOf(e)
	if strings.HasSuffix(address, ":0") {
		return "", diag.Errorf(e.Pos, "a sink cannot connect to port 0").WithHint("give the port that its reader listens on")
	}
	return address, err
}
