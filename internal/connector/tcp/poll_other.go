//go:build !unix

package tcp

import (
	"errors"
	"os"
	"syscall"
)

// awaitInput returns when a read of the socket would not wait, or else false at its deadline. That read reports whatever fails here.
func awaitInput(socket syscall.Conn) bool {
	raw, err := socket.SyscallConn()
	waited := false
	return err != nil || !errors.Is(raw.Read(func(uintptr) bool {
		waited = !waited
		return !waited
	}), os.ErrDeadlineExceeded)
}

// hasInput cannot tell here, so bytes count from when the connection's goroutine has woken for them.
func hasInput(syscall.Conn) bool { return false }
