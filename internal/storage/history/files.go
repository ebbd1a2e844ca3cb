package history

import (
	"cmp"
	"hash/crc32"
	"os"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// fileSize is that at which a history goes on to a new file. A file is removed when all of its rows have expired.
const fileSize = 32 << 20

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Files is where the histories of a state folder lie. One goroutine at a time may store them.
type Files struct {
	checkpoint.Series
	last int64
}

// OpenFiles returns those of a store.
func OpenFiles(store *checkpoint.Store) (*Files, error) {
	f := &Files{Series: store.Series("history")}
	numbers, err := f.Numbers()
	f.last = slices.Max(append(numbers, 0))
	return f, err
}

func (f *Files) read(e extent) ([]byte, error) {
	file, err := os.Open(f.Path(e.file))
	if err != nil {
		return nil, f.Fault("read", err)
	}
	defer file.Close()
	data := make([]byte, e.size)
	if _, err := file.ReadAt(data, e.offset); err != nil || crc32.Checksum(data, castagnoli) != e.sum {
		return nil, diag.Errorf(diag.Pos{}, "%s is damaged, at the %d bytes from %d", f.Path(e.file), e.size, e.offset).WithHint("restore it from a backup")
	}
	return data, nil
}

// Mark is a history as it was at a checkpoint.
type Mark struct {
	history            *History
	end, expired, lost int64
	extents            []extent
}

// Mark returns the present state. Rows may go on being added while that is stored.
func (h *History) Mark() *Mark {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if len(h.extents) > 0 {
		h.extents[len(h.extents)-1].isSealed = true
	}
	return &Mark{h, h.end, h.expired, h.lost, slices.Clone(h.extents)}
}

// Store moves the rows that are in memory to a file, for good.
func (m *Mark) Store() (err error) {
	h, from := m.history, slices.IndexFunc(m.extents, func(e extent) bool { return e.data != nil })
	if from < 0 {
		return nil
	}
	var file checkpoint.OpenFile
	if h.file == 0 || h.size >= fileSize || from == 0 || m.extents[from-1].file != h.file { // In the last case, its file may have been removed.
		h.files.last++
		h.file, h.size = 0, 0
		if file, err = h.files.Create(h.files.last, nil); err == nil {
			h.file = h.files.last
		}
	} else {
		file, err = h.files.Open(h.file)
	}
	if err != nil {
		return err
	}
	size := h.size
	for _, e := range m.extents[from:] {
		if err == nil {
			_, err = file.WriteAt(e.data, size)
		}
		size += int64(len(e.data))
	}
	if err = cmp.Or(err, file.Sync(), file.Close()); err != nil {
		return h.files.Fault("write to", err)
	}
	m.extents, h.size = h.place(m.extents), size
	h.mutex.Lock()
	defer h.mutex.Unlock()
	later := slices.DeleteFunc(slices.Clone(h.extents), func(e extent) bool { return e.first < m.end })
	oldest := h.end
	if len(h.extents) > 0 {
		oldest = h.extents[0].first
	}
	h.extents, h.unsaved = slices.DeleteFunc(slices.Clone(m.extents), func(e extent) bool { return e.first+e.rows <= oldest }), 0
	for _, e := range later {
		h.extents, h.unsaved = append(h.extents, e), h.unsaved+int64(len(e.data))
	}
	return nil
}

// place returns the extents as they are once they have been added to the file. Small neighbours become one, so
// that a slow stream does not get an extent for each checkpoint.
func (h *History) place(extents []extent) (placed []extent) {
	offset := h.size
	for _, e := range extents {
		if e.data == nil {
			placed = append(placed, e)
			continue
		}
		data, last := e.data, len(placed)-1
		e.data, e.file, e.offset, e.size, e.sum = nil, h.file, offset, int64(len(data)), crc32.Checksum(data, castagnoli)
		if offset += e.size; last < 0 || !placed[last].canTake(e) {
			placed = append(placed, e)
			continue
		}
		p := &placed[last]
		p.rows, p.size, p.sum = p.rows+e.rows, p.size+e.size, crc32.Update(p.sum, castagnoli, data)
		p.earliest, p.latest = min(p.earliest, e.earliest), max(p.latest, e.latest)
	}
	return placed
}

// canTake reports whether another extent follows with no gap, and both are small and alike.
func (e *extent) canTake(next extent) bool {
	follows := e.file == next.file && e.offset+e.size == next.offset && e.first+e.rows == next.first
	return follows && e.size+next.size <= extentSize && slices.Equal(e.columns, next.columns)
}

// Files returns the numbers of those that the mark needs, once it has been stored.
func (m *Mark) Files() (numbers []int64) {
	for _, e := range m.extents {
		numbers = append(numbers, e.file)
	}
	return slices.Compact(numbers)
}

// Save lists the extents, once the mark has been stored. Each has its columns only if those of the one before differ.
func (m *Mark) Save(w *checkpoint.Writer) {
	w.Int(m.end).Int(m.expired).Int(m.lost).End()
	for i, e := range m.extents {
		w.Int(e.first).Int(e.rows).Int(e.earliest).Int(e.latest).Int(e.file).Int(e.offset).Int(e.size).Int(int64(e.sum))
		if i == 0 || !slices.Equal(e.columns, m.extents[i-1].columns) {
			w.Columns(e.columns)
		}
		w.End()
	}
}

// Restore undoes Mark.Save, for a history that has no rows. If nothing was saved, it does nothing.
func (h *History) Restore(r *checkpoint.Reader) {
	if !r.Next() {
		return
	}
	h.end, h.expired, h.lost = r.Int(), r.Int(), r.Int()
	h.cutoff = h.expired
	for r.Next() {
		e := extent{first: r.Int(), rows: r.Int(), earliest: r.Int(), latest: r.Int(), file: r.Int(), offset: r.Int(), size: r.Int(), sum: uint32(r.Int()), isSealed: true}
		if e.columns = r.Columns(); e.columns == nil {
			e.columns = h.extents[len(h.extents)-1].columns
		}
		h.extents = append(h.extents, e)
	}
}
