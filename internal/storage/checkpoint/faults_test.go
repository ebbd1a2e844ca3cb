package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

var errInjected = errors.New("no space left on device")

// frailDisk is a real folder whose calls can fail, and which knows what a power cut would leave of it.
type frailDisk struct {
	dir           string
	before        func(call string) error // is asked before each call
	names, synced map[string]*frailFile   // the folder now, and when it was last synced
}

type frailFile struct {
	OpenFile
	disk            *frailDisk
	written, synced string
}

func (d *frailDisk) Create(path string) (OpenFile, error) {
	if err := d.before("create"); err != nil {
		return nil, err
	}
	file, err := System{}.Create(path)
	if err != nil {
		return nil, err
	}
	d.names[path] = &frailFile{OpenFile: file, disk: d}
	return d.names[path], nil
}

func (*frailDisk) Open(path string) (OpenFile, error) { return System{}.Open(path) }

func (d *frailDisk) Rename(from, to string) error {
	if err := d.before("rename"); err != nil {
		return err
	}
	d.names[to] = d.names[from]
	delete(d.names, from)
	return os.Rename(from, to)
}

func (d *frailDisk) Remove(path string) error {
	if err := d.before("remove"); err != nil {
		return err
	}
	delete(d.names, path)
	return os.Remove(path)
}

func (d *frailDisk) SyncFolder(string) error {
	err := d.before("sync folder")
	if err == nil {
		d.synced = maps.Clone(d.names)
	}
	return err
}

func (f *frailFile) Write(data []byte) (int, error) {
	err := f.disk.before("write")
	if err != nil {
		data = data[:len(data)/2]
	}
	f.written += string(data)
	return must(f.OpenFile.Write(data)), err
}

func (f *frailFile) Sync() error {
	err := f.disk.before("sync")
	if err == nil {
		f.synced = f.written
	}
	return err
}

func (f *frailFile) Close() error { return errors.Join(f.disk.before("close"), f.OpenFile.Close()) }

// wrecks returns each folder that a power cut could leave: unsynced bytes are gone, and any of the
// unsynced changes to names may have reached the disk.
func (d *frailDisk) wrecks() []map[string]string {
	wrecks := []map[string]string{{}}
	paths := maps.Clone(d.names)
	maps.Copy(paths, d.synced)
	for path := range paths {
		var next []map[string]string
		for _, file := range slices.Compact([]*frailFile{d.names[path], d.synced[path]}) {
			for _, wreck := range wrecks {
				if wreck = maps.Clone(wreck); file != nil {
					wreck[filepath.Base(path)] = file.synced
				}
				next = append(next, wreck)
			}
		}
		wrecks = next
	}
	return wrecks
}

// openFrail returns a store on a disk that has not yet failed.
func openFrail(t *testing.T) (*Store, *frailDisk) {
	disk := &frailDisk{dir: t.TempDir(), names: map[string]*frailFile{}, before: func(string) error { return nil }}
	defer Mount(disk.dir, disk)()
	s := must(Open(disk.dir))
	t.Cleanup(func() { s.Close() })
	return s, disk
}

// bulky is numbered, but takes several writes.
func bulky(n int64) *Snapshot {
	s := numbered(n)
	s.Later("bulk", func(w *Writer) { w.Text(strings.Repeat("x", 3*bufferSize)).End() })
	return s
}

// wantSurvivor checks that a run in a copy of the files resumes from one of the numbers without a
// warning, with the same ID, and can go on.
func wantSurvivor(t *testing.T, files map[string]string, id string, numbers ...int64) {
	t.Helper()
	dir := t.TempDir()
	for name, data := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
	}
	if n, warnings, err := resume(dir); !slices.Contains(numbers, n) || warnings != nil || err != nil {
		t.Fatalf("from %v got %d, %q, %v; want one of %v", slices.Sorted(maps.Keys(files)), n, warnings, err, numbers)
	}
	s := must(Open(dir))
	defer s.Close()
	if err := s.Save(numbered(100)); err != nil || s.ID() != id {
		t.Fatalf("got %v and the ID %s, want %s", err, s.ID(), id)
	}
}

func TestPowerCutAtEachStep(t *testing.T) {
	s, disk := openFrail(t)
	committed := int64(0)
	disk.before = func(string) error {
		for _, wreck := range disk.wrecks() {
			wantSurvivor(t, wreck, s.ID(), committed, committed+1)
		}
		return nil
	}
	for ; committed < 3; committed++ {
		check(t, s.Save(numbered(committed+1)))
		for _, wreck := range disk.wrecks() {
			wantSurvivor(t, wreck, s.ID(), committed+1)
		}
	}
}

func TestFailureAtEachStep(t *testing.T) {
	steps := []string{"remove", "create", "write", "write", "write", "sync", "close", "rename", "sync folder", "remove"}
	for step, name := range steps {
		for _, lasting := range []bool{false, true} {
			t.Run(fmt.Sprint(step, name, lasting), func(t *testing.T) {
				s, disk := openFrail(t)
				check(t, s.Save(numbered(1)))
				check(t, s.Save(numbered(2)))
				var calls []string
				disk.before = func(call string) error {
					if calls = append(calls, call); len(calls) == step+1 || lasting && len(calls) > step {
						return errInjected
					}
					return nil
				}
				err := s.Save(bulky(3))
				if calls[step] != name {
					t.Fatalf("the calls were %q", calls)
				}

				files := filesIn(disk.dir)
				good := int64(2)
				switch {
				case step == len(steps)-1 || step == 0 && !lasting: // Only tidying failed.
					check(t, err)
					wantSurvivor(t, files, s.ID(), 3)
					good = 3
				case name == "sync folder" && lasting: // It is whole, and could not be taken back.
					wantError(t, err, errInjected.Error())
					wantSurvivor(t, files, s.ID(), 3)
				default:
					wantError(t, err, errInjected.Error())
					wantSurvivor(t, files, s.ID(), 2)
					wantNumbers(t, disk.dir, 2, 1)
				}
				if _, left := files[temporaryName]; left && !lasting {
					t.Error("the temporary file still takes up room")
				}

				disk.before = func(string) error { return nil }
				check(t, s.Save(numbered(4)))
				wantNumbers(t, disk.dir, 4, good)
			})
		}
	}
}

func TestEveryFlipAndTearFallsBack(t *testing.T) {
	dir := filled(t, 1, 2)
	path := filepath.Join(dir, fileName(2))
	whole := must(os.ReadFile(path))
	try := func(data []byte, format string, args ...any) {
		check(t, os.WriteFile(path, data, 0o600))
		if n, warnings, err := resume(dir); n != 1 || len(warnings) != 1 || err != nil {
			t.Fatalf("%s: got %d, %q, %v", fmt.Sprintf(format, args...), n, warnings, err)
		}
	}
	for at := range whole {
		flipped := slices.Clone(whole)
		flipped[at] ^= 1 << ((at + 1) % 8) // This makes the version 3.
		try(flipped, "flipped at %d", at)
		try(whole[:at], "cut at %d", at)
	}
	try(append(slices.Clone(whole), 0), "a byte added")
}
