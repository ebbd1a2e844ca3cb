package memory

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// preferHugePages asks for them around some memory that may not have been touched yet. A fault then maps 512 pages at once, and a
// hash table needs as many fewer translations. The heap is mapped in steps of 4 MiB, so all of the range is part of it.
func preferHugePages(start unsafe.Pointer, size uintptr) {
	const step = 4 << 20
	from := uintptr(start) &^ (step - 1)
	_, _, _ = unix.Syscall(unix.SYS_MADVISE, from, (uintptr(start)+size-from+step-1)&^(step-1), unix.MADV_HUGEPAGE) // It is only advice.
}
