package spill

import (
	"crypto/rand"
	"math"
	"os"
	"path/filepath"

	"golang.org/x/sys/windows"
)

func createNameless(folder string) (*os.File, error) {
	return os.OpenFile(filepath.Join(folder, namePrefix+rand.Text()), os.O_RDWR|os.O_CREATE|os.O_EXCL|windows.O_FILE_FLAG_DELETE_ON_CLOSE, 0o600)
}

func freeBytes(folder string) int64 {
	var free uint64
	if path, err := windows.UTF16PtrFromString(folder); err != nil || windows.GetDiskFreeSpaceEx(path, &free, nil, nil) != nil {
		return math.MaxInt64
	}
	return int64(free)
}
