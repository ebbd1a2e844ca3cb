package file

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

const (
	followedKind = "following"
	// formerKind has neither birthmarks nor a past.
	formerKind = "followed"
)

// followedMark is how far a followed file has been read. Until the file has given a record it has no
// place, and its fingerprint may be of no more than a header, which its successors have too.
type followedMark struct {
	bookmark
	skips     bool // the records in the hashed bytes are not wanted
	finished  bool // it had been rotated and read to its end, so it is not missed
	birthmark birthmark
}

// birthmark tells a file, and its folder, from all others on one machine. Either is empty where the system
// cannot tell. A copy has another, so it only ever settles what content leaves open.
type birthmark struct{ file, folder string }

func (m *followedMark) hasPlace() bool { return m.place.Offset > 0 }

// followedPosition is a partition's position as it is read.
type followedPosition struct {
	files []followedMark
	past  map[string][]opening // by the names of a bookmark; nil for formerKind
}

func readFollowed(e connector.Endpoint, position string) (p followedPosition, err error) {
	readFile := func(r *checkpoint.Reader) followedMark {
		return followedMark{bookmark: readBookmark(r), skips: r.Bool(), finished: r.Bool()}
	}
	if connector.ReadPosition(e, position, formerKind, func(r *checkpoint.Reader) {
		for r.More() {
			p.files = append(p.files, readFile(r))
		}
	}) == nil {
		return p, nil
	}
	p = followedPosition{past: map[string][]opening{}}
	err = connector.ReadPosition(e, position, followedKind, func(r *checkpoint.Reader) {
		for range connector.ReadCount(r) {
			mark := readFile(r)
			mark.birthmark = birthmark{r.Text(), r.Text()}
			p.files = append(p.files, mark)
		}
		for r.More() {
			name := r.Text()
			for range connector.ReadCount(r) {
				p.past[name] = append(p.past[name], opening{size: connector.ReadCount(r), sum: uint32(connector.ReadCount(r)), grows: r.Bool()})
			}
		}
	})
	return p, err
}

// position returns the marks of the partition's files, oldest first, and their past. The caller holds the source's mutex.
func (r *followReader) position() string {
	count, size := 0, 0
	for _, f := range r.files {
		if f.stored == "" {
			f.stored = checkpoint.Row(f.mark.store)
		}
		if !f.forgotten {
			count, size = count+1, size+len(f.stored)
		}
	}
	if r.storedPast == "" {
		r.storedPast = checkpoint.Row(r.storePast)
	}
	// It is long where files are many, and is made for each chunk.
	start := connector.Position(followedKind, func(w *checkpoint.Writer) { w.Int(int64(count)) })
	var position strings.Builder
	position.Grow(len(start) + size + len(r.storedPast))
	position.WriteString(start)
	for _, f := range r.files {
		if !f.forgotten {
			position.WriteString(f.stored)
		}
	}
	position.WriteString(r.storedPast)
	return position.String()
}

func (m followedMark) store(w *checkpoint.Writer) {
	if m.write(w); m.hasPlace() {
		m.birthmark = birthmark{}
	}
	w.Bool(m.skips).Bool(m.finished || m.place.Unended).Text(m.birthmark.file).Text(m.birthmark.folder)
}

func (r *followReader) storePast(w *checkpoint.Writer) {
	s, names := r.source, []string{r.name}
	if !s.plan.Partitioned {
		names = slices.Sorted(maps.Keys(s.past))
	}
	for _, name := range names {
		if past := s.past[name]; len(past) > 0 {
			w.Text(s.naming.name(name)).Int(int64(len(past)))
			for _, o := range past {
				w.Int(o.size).Int(int64(o.sum)).Bool(o.grows)
			}
		}
	}
}
