//go:build !linux

package file

import "io/fs"

const withoutWaiting = 0

func descriptorLimit() int64 { return usualDescriptorLimit }

func inodeOf(fs.FileInfo) uint64 { return 0 }

func birthmarkOf(string) birthmark { return birthmark{} }
