//go:build !unix

package bytestream

import "os"

// hasRoom reports whether a pipe is known to take size bytes without waiting, which it never is here.
func hasRoom(*os.File, int) bool { return false }
