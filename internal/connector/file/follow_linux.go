package file

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// withoutWaiting keeps an open from hanging if a named pipe has taken a file's place.
const withoutWaiting = syscall.O_NONBLOCK

// descriptorLimit returns how many files the process may have open.
func descriptorLimit() int64 {
	limit := syscall.Rlimit{Cur: usualDescriptorLimit}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit)
	return int64(min(limit.Cur, 1<<20))
}

// inodeOf returns a number that is the same for all descriptions of a file.
func inodeOf(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }

// birthmarkOf adds the time of birth to each inode's number, since numbers are used again.
func birthmarkOf(path string) birthmark {
	of := func(path string) string {
		var x unix.Statx_t
		if unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_INO|unix.STATX_BTIME, &x) != nil || x.Mask&unix.STATX_BTIME == 0 {
			return ""
		}
		return fmt.Sprintf("%x.%x.%x", x.Ino, x.Btime.Sec, x.Btime.Nsec)
	}
	return birthmark{file: of(path), folder: of(filepath.Dir(path))}
}
