//go:build unix

package console

import (
	"os"
	"os/signal"
	"syscall"
	"time"
)

func notifyOfResizing(resized chan<- os.Signal) { signal.Notify(resized, syscall.SIGWINCH) }

func stopProcess() error {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	if err := syscall.Kill(0, syscall.SIGTSTP); err != nil {
		return err
	}
	select {
	case <-continued:
	case <-time.After(time.Second): // With no shell to continue the process, the signal is dropped.
	}
	return nil
}
