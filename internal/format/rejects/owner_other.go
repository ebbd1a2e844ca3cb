//go:build !unix

package rejects

import "io/fs"

// Here a file takes its rights from its folder.

const noFollow = 0

func isOwn(fs.FileInfo) bool { return true }
