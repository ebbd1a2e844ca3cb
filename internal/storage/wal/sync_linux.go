package wal

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// syncData spares the disk a write of the time at which the file was changed.
func syncData(file checkpoint.OpenFile) error {
	if own, ok := file.(*os.File); ok {
		return unix.Fdatasync(int(own.Fd()))
	}
	return file.Sync()
}
