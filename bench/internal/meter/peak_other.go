//go:build !unix

package main

import "os"

// peakRSS is zero where the system does not report it, and no target on memory is then met.
func peakRSS(*os.ProcessState) int64 { return 0 }
