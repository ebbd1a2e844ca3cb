//go:build unix

package tcp

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// awaitInput returns when a read of the socket would not wait. That read reports whatever fails here.
func awaitInput(socket net.Conn) {
	if raw, err := socket.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Read(isReadable)
	}
}

// hasInput reports whether a read of the socket would not wait.
func hasInput(socket net.Conn) (readable bool) {
	if raw, err := socket.(syscall.Conn).SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { readable = isReadable(fd) })
	}
	return readable
}

// isReadable polls, because a peek would use up the error of a connection that was reset.
func isReadable(fd uintptr) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0 || err != nil
}
