//go:build unix

package spill

import (
	"math"
	"os"

	"golang.org/x/sys/unix"
)

// createNameless returns a private file that goes when it is closed, or when the process ends.
func createNameless(folder string) (*os.File, error) {
	f, err := os.CreateTemp(folder, namePrefix)
	if err == nil {
		if err = os.Remove(f.Name()); err != nil {
			f.Close()
		}
	}
	return f, err
}

func freeBytes(folder string) int64 {
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil {
		return math.MaxInt64
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // Their types vary with the system.
}
