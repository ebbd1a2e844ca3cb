//go:build !linux

package memory

import "unsafe"

func preferHugePages(unsafe.Pointer, uintptr) {}
