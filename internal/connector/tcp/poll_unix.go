//go:build unix

package tcp

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// awaitInput returns when a read of the socket would not wait, or else false at its deadline. That read reports whatever fails here.
func awaitInput(socket syscall.Conn) bool {
	raw, err := socket.SyscallConn()
	return err != nil || !errors.Is(raw.Read(isReadable), os.ErrDeadlineExceeded)
}

// hasInput reports whether a read of the socket would not wait.
func hasInput(socket syscall.Conn) (readable bool) {
	if raw, err := socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { readable = isReadable(fd) })
	}
	return readable
}

// isReadable polls, because a peek would use up the error of a connection that was reset.
func isReadable(fd uintptr) bool {
	ready, err := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
	return ready > 0 || err != nil
}
