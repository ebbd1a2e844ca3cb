package crash

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"

	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// disk passes each call on to the system, and keeps track of what a cut in the power would leave.
type disk struct {
	sync.Mutex
	random *rand.Rand
	// before is called ahead of each change, with the mutex held. It reports whether the disk is full.
	before func() bool

	names    map[string]*inode
	synced   map[string]*inode
	renaming []func(names map[string]*inode) // since the folder was synced
}

type inode struct {
	synced  []byte
	changes []change
}

// change is a write of at most a sector, or with no data, a new length.
type change struct {
	at   int64
	data []byte
}

func (c change) apply(to []byte) []byte {
	end := int(c.at) + len(c.data)
	if to = append(to, make([]byte, max(0, end-len(to)))...); c.data == nil {
		return to[:end]
	}
	copy(to[c.at:], c.data)
	return to
}

// newDisk returns one on which the present files of a folder are safe.
func newDisk(dir string, random *rand.Rand) *disk {
	d := &disk{random: random, names: map[string]*inode{}}
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		d.names[entry.Name()] = &inode{synced: data}
	}
	d.synced = maps.Clone(d.names)
	return d
}

// remains returns the files after a cut. Of what has not been synced, it keeps none, all, or some.
func (d *disk) remains() map[string][]byte {
	names, files := maps.Clone(d.synced), map[string][]byte{}
	share := []float64{0, 0, 0.5, 0.95, 1}[d.random.IntN(5)]
	for _, rename := range d.renaming {
		if d.random.Float64() < share {
			rename(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		files[name] = slices.Clone(names[name].synced)
		for _, c := range names[name].changes {
			if d.random.Float64() < share {
				files[name] = c.apply(files[name])
			}
		}
	}
	return files
}

func (d *disk) rename(change func(map[string]*inode)) {
	change(d.names)
	d.renaming = append(d.renaming, change)
}

func (d *disk) Create(path string) (checkpoint.OpenFile, error) {
	d.Lock()
	defer d.Unlock()
	if d.before() {
		return nil, syscall.ENOSPC
	}
	real, err := checkpoint.System{}.Create(path)
	if err != nil {
		return nil, err
	}
	created := new(inode)
	d.rename(func(names map[string]*inode) { names[filepath.Base(path)] = created })
	return &file{OpenFile: real, disk: d, inode: created}, nil
}

func (d *disk) Open(path string) (checkpoint.OpenFile, error) {
	d.Lock()
	defer d.Unlock()
	real, err := checkpoint.System{}.Open(path)
	return &file{OpenFile: real, disk: d, inode: d.names[filepath.Base(path)]}, err
}

func (d *disk) Rename(from, to string) error {
	d.Lock()
	defer d.Unlock()
	d.before()
	if err := os.Rename(from, to); err != nil {
		return err
	}
	moved := d.names[filepath.Base(from)]
	d.rename(func(names map[string]*inode) {
		delete(names, filepath.Base(from))
		names[filepath.Base(to)] = moved
	})
	return nil
}

func (d *disk) Remove(path string) error {
	d.Lock()
	defer d.Unlock()
	d.before()
	d.rename(func(names map[string]*inode) { delete(names, filepath.Base(path)) })
	return os.Remove(path)
}

func (d *disk) SyncFolder(string) error {
	d.Lock()
	defer d.Unlock()
	d.before()
	d.synced, d.renaming = maps.Clone(d.names), nil
	return nil
}

type file struct {
	checkpoint.OpenFile
	*inode
	disk   *disk
	offset int64
}

func (f *file) Write(data []byte) (int, error) {
	n, err := f.WriteAt(data, f.offset)
	f.offset += int64(n)
	return n, err
}

// WriteAt writes some of the data even if the disk is full.
func (f *file) WriteAt(data []byte, at int64) (n int, err error) {
	const sector = 512
	f.disk.Lock()
	defer f.disk.Unlock()
	if f.disk.before() && len(data) > 0 {
		data, err = data[:f.disk.random.IntN(len(data))], syscall.ENOSPC
	}
	for rest, at := slices.Clone(data), at; len(rest) > 0; {
		size := min(int64(len(rest)), sector-at%sector)
		f.changes, rest, at = append(f.changes, change{at, rest[:size]}), rest[size:], at+size
	}
	if _, failure := f.OpenFile.WriteAt(data, at); failure != nil {
		return 0, failure
	}
	return len(data), err
}

func (f *file) Truncate(size int64) error {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.disk.before()
	f.changes = append(f.changes, change{at: size})
	return f.OpenFile.Truncate(size)
}

func (f *file) Sync() error {
	f.disk.Lock()
	defer f.disk.Unlock()
	f.disk.before()
	for _, c := range f.changes {
		f.synced = c.apply(f.synced)
	}
	f.changes = nil
	return nil
}
