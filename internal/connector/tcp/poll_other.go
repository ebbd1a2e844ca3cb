//go:build !unix

package tcp

import (
	"net"
	"syscall"
)

// awaitInput returns when a read of the socket would not wait. That read reports whatever fails here.
func awaitInput(socket net.Conn) {
	if raw, err := socket.(syscall.Conn).SyscallConn(); err == nil {
		waited := false
		_ = raw.Read(func(uintptr) bool {
			waited = !waited
			return !waited
		})
	}
}

// hasInput cannot tell here, so bytes count from when the connection's goroutine has woken for them.
func hasInput(net.Conn) bool { return false }
