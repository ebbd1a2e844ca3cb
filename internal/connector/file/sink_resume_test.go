package file

import (
	"os"
	"path/filepath"
	"testing"
)

func TestFailedSyncIsNotForgotten(t *testing.T) {
	file, err := os.Create(filepath.Join(t.TempDir(), "a"))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	hashed := new(hashedFile)
	first := hashed.secure()
	if hashed.file = file; first == nil || hashed.secure() == nil {
		t.Errorf("got %v, and then %v", first, hashed.secure())
	}
}
