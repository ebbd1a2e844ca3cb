package file

import (
	"cmp"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
)

// logFile writes to whichever file has its path. Each write is of whole rows, so before each it looks whether the
// file has been renamed, removed or emptied, and if so opens the path again.
type logFile struct {
	target
	identity     fs.FileInfo
	awaitsHeader bool // the first write will bring it

	mutex   sync.Mutex // keeps current from changing under secure
	current *sinkFile
}

func newLogFile(t target, first *sinkFile) (_ *logFile, err error) {
	l := &logFile{target: t, awaitsHeader: first.empty}
	if l.path, err = filepath.Abs(t.path); err != nil { // A host may change its working folder.
		return nil, err
	}
	return l, l.adopt(first)
}

func (l *logFile) adopt(f *sinkFile) (err error) {
	l.current = f
	if l.identity, err = f.file.Stat(); err == nil {
		_, err = f.file.Seek(0, io.SeekEnd) // From here on, the offset is where the last write ended.
	}
	return err
}

// isRotated reports whether the path no longer leads to all that has been written.
func (l *logFile) isRotated() bool {
	info, err := l.disk.Stat(l.path)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	if !os.SameFile(info, l.identity) {
		return info.Mode().IsRegular()
	}
	if written, _ := l.current.file.Seek(0, io.SeekCurrent); info.Size() >= written {
		return false
	}
	l.current.packed.abandon()
	return true
}

func (l *logFile) follow() error {
	if !l.isRotated() {
		return nil
	}
	l.mutex.Lock()
	defer l.mutex.Unlock()
	old := l.current
	err := old.packed.end()
	if err == nil && old.hashed != nil {
		err = cmp.Or(old.hashed.err, old.file.Sync()) // The next checkpoint passes its rows too.
	}
	if err != nil {
		return err
	}
	// Rows that were written just after the file was emptied have no header above them, so none is asked for.
	next, err := l.openEnd(nil)
	if err != nil {
		return err
	}
	if err = cmp.Or(l.adopt(next), old.file.Close()); err == nil && next.empty && !l.awaitsHeader {
		_, err = next.Write(l.Header)
	}
	return err
}

func (l *logFile) Write(rows []byte) (int, error) {
	if err := l.follow(); err != nil {
		return 0, err
	}
	l.awaitsHeader = false
	return l.current.Write(rows)
}

func (l *logFile) flush() error {
	if err := l.follow(); err != nil {
		return err
	}
	return l.current.flush()
}

func (l *logFile) mark() (string, error) {
	if err := l.follow(); err != nil {
		return "", err
	}
	return l.current.mark()
}

func (l *logFile) secure() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.current.secure()
}

func (l *logFile) close() error {
	l.isRotated() // An emptied file must not get the end of a compressed stream.
	return l.current.close()
}
