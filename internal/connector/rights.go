package connector

import "github.com/streamsql/streamsql/internal/base/diag"

// CheckPath refuses a path that the text at a place has no right to.
func CheckPath(pos diag.Pos, path string) error {
	if pos.File == nil || pos.File.Rights == nil {
		return nil
	}
	return diag.Denied.Errorf(pos, "a client may not use %s", diag.Quote(path))
}
