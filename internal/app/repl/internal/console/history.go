package console

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

const (
	historyLength = 1000
	longestEntry  = 64 << 10 // A longer one is data, not worth keeping for another day.
	largestFile   = 4 << 20
)

// History is the path of a file that keeps what was typed, an entry a line. An entry that has
// several lines, or other control characters, is quoted as in Go. Only its owner may read the
// file, since statements can hold private data. Several shells can add to it at once.
type History string

// Load returns the latest entries, and drops older ones from a file that has grown long.
func (h History) Load() ([]string, error) {
	file, err := h.open()
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return nil, err
	}
	if err := file.Chmod(0o600); err != nil {
		return nil, err
	}
	skipped := max(info.Size()-largestFile, 0)
	text, err := io.ReadAll(io.NewSectionReader(file, skipped, largestFile))
	if err != nil {
		return nil, err
	}
	lines := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' })
	tooLong := skipped > 0 || len(lines) > 2*historyLength
	if skipped > 0 && len(lines) > 0 {
		lines = lines[1:] // It has lost its start.
	}
	if lines = lines[max(len(lines)-historyLength, 0):]; tooLong {
		err = h.replace(strings.Join(lines, "\n") + "\n")
	}
	for i, line := range lines {
		if entry, err := strconv.Unquote(line); err == nil && line[0] == '"' {
			lines[i] = entry
		}
	}
	return lines, err
}

// Add appends an entry, without its secrets.
func (h History) Add(entry string) error {
	if entry = diag.Redact(entry); len(entry) > longestEntry {
		return nil
	}
	if strings.HasPrefix(entry, `"`) || diag.Escape(entry) != entry {
		entry = strconv.Quote(entry)
	}
	file, err := h.open()
	if err != nil {
		return err
	}
	_, err = file.WriteString(entry + "\n")
	return errors.Join(err, file.Close())
}

func (h History) open() (*os.File, error) {
	return os.OpenFile(string(h), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o600)
}

func (h History) replace(text string) error {
	path, err := filepath.EvalSymlinks(string(h))
	if err != nil {
		return err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path))
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
