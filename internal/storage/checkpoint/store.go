package checkpoint

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Store is a folder of checkpoints, which one run uses at a time. Only ID may be called concurrently.
type Store struct {
	dir    string
	disk   Disk
	lock   *os.File
	id     string
	newest int64 // the highest number that a checkpoint has had
	good   int64 // the checkpoint that was last loaded or saved

	segments *segmentFiles
}

// Open makes the folder if need be, and locks it until Close or the end of the process.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, disk: diskOf(dir)}
	if err := s.makeFolder(filepath.Clean(dir)); err != nil {
		return nil, folderError("make", dir, err)
	}
	if _, err := list(dir); err != nil { // Someone else's folder must not even get a lock file.
		return nil, err
	}
	var err error
	if s.lock, err = os.OpenFile(s.path(lockName), os.O_RDWR|os.O_CREATE, fileMode); err != nil {
		return nil, folderError("lock", dir, err)
	}
	if locked, err := tryLock(s.lock); !locked {
		s.lock.Close()
		if err != nil {
			return nil, folderError("lock", dir, err)
		}
		return nil, diag.Errorf(diag.Pos{}, "the state folder %s is in use by another run", dir).
			WithHint("stop that run first, or give this one a folder of its own")
	}
	if err := cmp.Or(s.openSegments(), s.takeOver()); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// makeFolder is os.MkdirAll, made durable.
func (s *Store) makeFolder(dir string) error {
	parent := filepath.Dir(dir)
	if _, err := os.Stat(dir); !errors.Is(err, fs.ErrNotExist) || parent == dir {
		return err
	}
	if err := s.makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, folderMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return s.disk.SyncFolder(parent)
}

// takeOver learns what the locked folder holds, and gives a new one its ID.
func (s *Store) takeOver() error {
	l, err := list(s.dir)
	if err != nil {
		return err
	}
	for _, number := range l.numbers {
		f, err := read(s.dir, number, func(d *decoder) (*Contents, error) {
			_, err := d.version()
			return nil, err
		})
		if err != nil {
			return folderError("read", s.dir, err)
		}
		if f.Newer() {
			return diag.Errorf(diag.Pos{}, "cannot resume from %s: %v", s.path(f.Name), f.Fault).
				WithHint("use the release that wrote it, or a later one")
		}
		s.newest = max(s.newest, number)
	}
	if s.id, s.good = l.id, s.newest; s.id == "" {
		var random [16]byte
		_, _ = rand.Read(random[:]) // It never fails.
		s.id = hex.EncodeToString(random[:])
		err = s.write(idPrefix+s.id, func(io.Writer) error { return nil })
	}
	if err == nil {
		err = s.disk.SyncFolder(s.dir) // The last run may have died between a rename and this.
	}
	if err != nil {
		return folderError("write to", s.dir, err)
	}
	return nil
}

// ID is random, and the same for the folder's whole life.
func (s *Store) ID() string { return s.id }

// Load returns the newest good checkpoint, and warns of each damaged one that it passed over.
// It returns nil, nil if the folder has none, good or bad. The rows must be read before the next Save.
func (s *Store) Load(warn func(string)) (*Saved, error) {
	l, err := list(s.dir)
	if err != nil || len(l.numbers) == 0 {
		return nil, err
	}
	var damage []string
	for _, number := range l.numbers {
		f, err := read(s.dir, number, func(d *decoder) (*Contents, error) {
			d.path = s.path(fileName(number))
			c, err := d.contents(func(string) bool { return true })
			if err != nil {
				return nil, err
			}
			return c, c.Saved.openArchives(s.dir)
		})
		if err != nil {
			return nil, folderError("read", s.dir, err)
		}
		if f.Fault != nil {
			damage = append(damage, fmt.Sprintf("%s is damaged (%v)", s.path(f.Name), f.Fault))
			continue
		}
		for _, text := range damage {
			warn(diag.Escape(text + "; going back to " + f.Name))
		}
		s.good = number
		s.segments.noteLoaded(f.Contents.Saved)
		return f.Contents.Saved, nil
	}
	return nil, diag.Errorf(diag.Pos{}, "there is no good checkpoint to resume from: %s", strings.Join(damage, "; ")).
		WithHint("restore %s from a backup, or remove it to run again from the start", s.dir)
}

// Save stores a checkpoint, which is durable when it returns, and keeps one good one before it.
// If it fails, the folder has the checkpoints that it had.
func (s *Store) Save(snapshot *Snapshot) error {
	s.newest, s.segments.saving, s.segments.took = s.newest+1, nil, 0
	s.segments.closeLoaded()
	if err := s.publish(fileName(s.newest), snapshot); errors.Is(err, ErrAbandoned) {
		return err
	} else if err != nil {
		return folderError("write a checkpoint to", s.dir, err).
			WithHint("the checkpoints before it are intact; mend the cause, and run the same command to resume")
	}
	// The checkpoint counts whatever happens here, and the next Save removes what this one cannot.
	l, _ := list(s.dir)
	for _, number := range l.numbers {
		if number != s.newest && number != s.good {
			_ = s.disk.Remove(s.path(fileName(number)))
		}
	}
	s.good = s.newest
	s.segments.noteSaved()
	return nil
}

// TimeOnArchives returns how much of the last Save went to those.
func (s *Store) TimeOnArchives() time.Duration { return s.segments.took }

func (s *Store) publish(name string, snapshot *Snapshot) error {
	_ = s.disk.Remove(s.path(temporaryName)) // A run that was killed may have left one.
	err := s.write(temporaryName, func(out io.Writer) error { return encode(out, snapshot, time.Now()) })
	if err == nil {
		err = s.disk.Rename(s.path(temporaryName), s.path(name))
	}
	if err == nil {
		err = s.disk.SyncFolder(s.dir)
	}
	if err != nil { // The run will not commit its sinks, so no later run should find this checkpoint.
		_ = s.disk.Remove(s.path(temporaryName))
		_ = s.disk.Remove(s.path(name))
	}
	return err
}

// write makes a new file, and syncs it.
func (s *Store) write(name string, fill func(io.Writer) error) (err error) {
	out, err := s.disk.Create(s.path(name))
	if err != nil {
		return err
	}
	defer func() {
		if closing := out.Close(); err == nil {
			err = closing
		}
	}()
	if err := fill(out); err != nil {
		return err
	}
	return out.Sync()
}

// CopyTo makes another folder with the same ID, the checkpoint that was last loaded or saved, some more of its files, and some new ones.
// The checkpoint comes last, so a copy that is cut short has none.
func (s *Store) CopyTo(dir string, others []string, added map[string][]byte) error {
	if entries, _ := os.ReadDir(dir); len(entries) > 0 {
		return diag.Errorf(diag.Pos{}, "the folder %s is not empty", diag.Quote(dir)).WithHint("give each backup a folder of its own")
	}
	to := &Store{dir: dir, disk: s.disk}
	err := to.makeFolder(filepath.Clean(dir))
	for name, data := range added {
		if err == nil {
			err = to.write(name, func(out io.Writer) error {
				_, err := out.Write(data)
				return err
			})
		}
	}
	others = slices.Clip(others)
	for _, number := range slices.Sorted(maps.Keys(s.segments.needed)) {
		others = append(others, s.segments.Name(number))
	}
	for _, name := range append(others, idPrefix+s.id, fileName(s.good)) {
		if err == nil {
			err = s.copyFile(name, to)
		}
	}
	if err != nil {
		return folderError("write to", dir, err)
	}
	return nil
}

func (s *Store) copyFile(name string, to *Store) error {
	in, err := os.Open(s.path(name))
	if err != nil {
		return err
	}
	defer in.Close()
	err = to.write(name, func(out io.Writer) error {
		_, err := io.Copy(out, in)
		return err
	})
	return cmp.Or(err, s.disk.SyncFolder(to.dir))
}

// Close releases the folder.
func (s *Store) Close() error {
	s.segments.close()
	unlock(s.lock) // Closing alone would leave it locked while a child process is between fork and exec.
	return s.lock.Close()
}
