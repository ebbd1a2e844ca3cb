package state

import "syscall"

func preferHugePages(memory []byte) {
	_ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) // It is only advice.
}
