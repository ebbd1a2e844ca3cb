// Package loopback keeps a process off the network. Prism listens on every interface, and whoever reaches
// it can run code, so it is started only where there is no interface but loopback.
package loopback

import (
	"net"
	"slices"
)

// IsAll reports whether no other interface is up.
func IsAll() bool {
	interfaces, err := net.Interfaces()
	return err == nil && !slices.ContainsFunc(interfaces, func(i net.Interface) bool { return i.Flags&net.FlagUp != 0 && i.Flags&net.FlagLoopback == 0 })
}
