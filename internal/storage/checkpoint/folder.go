package checkpoint

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

const (
	lockName      = "lock"
	temporaryName = "checkpoint.tmp"
	idPrefix      = "id-" // The ID is the name of an empty file, which cannot be torn.
	namePrefix    = "checkpoint-"
)

var (
	idName = regexp.MustCompile(`^` + idPrefix + `[0-9a-f]{32}$`)
	// litter is what systems and tools leave in a folder that its owner thinks of as empty.
	litter = []string{"lost+found", ".DS_Store", ".gitkeep", ".gitignore", "Thumbs.db", "desktop.ini"}
)

func fileName(number int64) string { return nameOf(namePrefix, number) }

func nameOf(prefix string, number int64) string { return fmt.Sprintf("%s%010d", prefix, number) }

// listing is what a folder holds.
type listing struct {
	id      string
	numbers []int64 // of its checkpoints, newest first
}

// list refuses a folder that has other files, and none that shows it to be a store.
func list(dir string) (listing, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return listing{}, folderError("read", dir, err)
	}
	var l listing
	other := ""
	for _, entry := range entries {
		name := entry.Name()
		number, _ := strconv.ParseInt(strings.TrimPrefix(name, namePrefix), 10, 63)
		switch {
		case number > 0 && name == fileName(number):
			l.numbers = append(l.numbers, number)
		case idName.MatchString(name):
			l.id = name[len(idPrefix):]
		case other == "" && name != lockName && !slices.Contains(litter, name):
			other = name
		}
	}
	if other != "" && l.id == "" && len(l.numbers) == 0 {
		return l, diag.Errorf(diag.Pos{}, "%s is not a state folder: it holds other things, such as %s", dir, diag.Quote(other)).
			WithHint("give the state a folder of its own, new or empty")
	}
	slices.Sort(l.numbers)
	slices.Reverse(l.numbers)
	return l, nil
}

var ownName = regexp.MustCompile(`(?i)^(checkpoint|segment|log|history|id)[-.](\d{10}|[0-9a-f]{32}|tmp)$`)

// Owns reports whether a path is that of a file of some state folder or backup.
func Owns(path string) bool {
	if !ownName.MatchString(filepath.Base(path)) {
		return false
	}
	l, _ := list(filepath.Dir(path))
	return l.id != ""
}

func folderError(verb, dir string, err error) *diag.Error {
	if path, ok := errors.AsType[*fs.PathError](err); ok && path.Path == dir {
		err = path.Err
	}
	return diag.Errorf(diag.Pos{}, "cannot %s the state folder %s: %v", verb, diag.Redact(dir), err)
}

// File is one checkpoint in a folder.
type File struct {
	Name     string
	Bytes    int64
	Contents *Contents // nil if it has a fault
	Fault    error     // why this release cannot use it
}

// Newer reports whether the fault is that a later release wrote the file.
func (f File) Newer() bool { return errors.As(f.Fault, new(newerError)) }

// read returns an error only if the file cannot be opened, which says nothing about its health.
func read(dir string, number int64, decode func(*decoder) (*Contents, error)) (File, error) {
	f := File{Name: fileName(number)}
	in, err := os.Open(filepath.Join(dir, f.Name))
	if err != nil {
		return f, err
	}
	defer in.Close()
	info, err := in.Stat()
	if err != nil {
		return f, err
	}
	f.Bytes = info.Size()
	f.Contents, f.Fault = decode(newDecoder(in, f.Bytes))
	return f, nil
}

// Inspect checks each checkpoint in a folder, newest first, and keeps the rows of the named parts.
// It changes nothing and takes no lock, so a run may be using the folder.
func Inspect(dir string, parts ...string) ([]File, error) {
	l, err := list(dir)
	if err != nil {
		return nil, err
	}
	var files []File
	for _, number := range l.numbers {
		f, err := read(dir, number, func(d *decoder) (*Contents, error) {
			c, err := d.contents(func(name string) bool { return name == archivesPart || slices.Contains(parts, name) })
			if err == nil {
				err = c.measureArchives(dir)
			}
			if err != nil {
				return nil, err
			}
			return c, nil
		})
		now, _ := list(dir)
		if err == nil && (f.Fault == nil || slices.Contains(now.numbers, number)) { // Otherwise its segments may have gone with it.
			files = append(files, f)
			continue
		}
		switch {
		case slices.Contains(now.numbers, number):
			return nil, folderError("read", dir, err)
		case len(files) == 0: // The run has replaced them all since they were listed.
			return Inspect(dir, parts...)
		}
	}
	return files, nil
}
