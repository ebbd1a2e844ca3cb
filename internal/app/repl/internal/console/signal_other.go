//go:build !unix

package console

import "os"

// These systems have no signals for a terminal's size or for job control.

func notifyOfResizing(chan<- os.Signal) {}

func stopProcess() error { return nil }
