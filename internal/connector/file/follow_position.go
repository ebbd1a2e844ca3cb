package file

import (
	"io"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const followedKind = "followed"

// followedMark is how far a followed file has been read. Until the file has given a record it has no
// place, and its fingerprint serves only to know it again.
type followedMark struct {
	bookmark
	skips    bool // the records in the hashed bytes are not wanted
	finished bool
}

func (m *followedMark) hasPlace() bool { return m.place.Offset > 0 }

func readFollowed(e connector.Endpoint, position string) (files []followedMark, err error) {
	err = connector.ReadPosition(e, position, followedKind, func(r *checkpoint.Reader) {
		for r.More() {
			files = append(files, followedMark{readBookmark(r), r.Bool(), r.Bool()})
		}
	})
	return files, err
}

// position returns the marks of the partition's files, oldest first. The caller holds the source's mutex.
func (r *followReader) position() string {
	return connector.Position(followedKind, func(w *checkpoint.Writer) {
		for _, f := range r.files {
			if !f.finished || f.mark.hasPlace() {
				f.mark.write(w)
				w.Bool(f.mark.skips).Bool(f.finished)
			}
		}
	})
}

// move takes note of the partition's position, and reports whether it has changed.
func (r *followReader) move() bool {
	if !r.source.marks {
		return false
	}
	r.source.mutex.Lock()
	defer r.source.mutex.Unlock()
	before := r.reached
	r.reached = r.position()
	return r.reached != before
}

// fingerprintStart marks a file that has given no record by its first bytes, of which there may be fewer.
func (f *followedFile) fingerprintStart(size int64) {
	start := &hashingReader{source: io.NewSectionReader(f.file, 0, size)}
	_ = start.Skip(size) // A file that cannot be read is reported in its turn.
	f.mark.fingerprint = start.fingerprint()
}
