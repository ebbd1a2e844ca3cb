//go:build unix

package bytestream

import (
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// hasRoom reports whether a pipe is known to take size bytes without waiting.
func hasRoom(file *os.File, size int) (room bool) {
	promised := 512 // A pipe that is ready takes PIPE_BUF bytes, and POSIX allows no fewer than this.
	if runtime.GOOS == "linux" {
		promised = 4096
	}
	raw, err := file.SyscallConn()
	if err != nil || size > promised {
		return false
	}
	err = raw.Control(func(descriptor uintptr) {
		ready, err := unix.Poll([]unix.PollFd{{Fd: int32(descriptor), Events: unix.POLLOUT}}, 0)
		room = err == nil && ready > 0
	})
	return err == nil && room
}
