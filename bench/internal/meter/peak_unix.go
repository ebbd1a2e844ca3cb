//go:build unix

package main

import (
	"os"
	"runtime"
	"syscall"
)

func peakRSS(state *os.ProcessState) int64 {
	peak := int64(state.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // It has 32 bits on some platforms.
	if runtime.GOOS == "darwin" {
		return peak
	}
	return peak << 10 // The other systems count KiB.
}
