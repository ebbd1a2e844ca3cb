package file

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// bookmark is how far one file has been read.
type bookmark struct {
	name        string      // as naming gives it
	fingerprint fingerprint // of the stored bytes that the records so far came from
	place       decode.Place
}

func (b *bookmark) write(w *checkpoint.Writer) {
	b.fingerprint.write(w.Text(b.name))
	w.Int(b.place.Offset).Int(b.place.Line).Bool(b.place.InArray).Bool(b.place.Unended)
	if b.place.History != "" {
		w.Value(types.KindText, types.Null()).Text(b.place.History)
	}
}

func readBookmark(r *checkpoint.Reader) bookmark {
	b := bookmark{
		name: r.Text(), fingerprint: readFingerprint(r),
		place: decode.Place{Offset: connector.ReadCount(r), Line: connector.ReadCount(r), InArray: r.Bool(), Unended: r.Bool()},
	}
	if ahead := *r; ahead.More() && ahead.Value(types.KindText).Null {
		*r = ahead
		b.place.History = r.Text()
	}
	return b
}

// fingerprintAfter fingerprints the stored bytes that an input's blocks came from, not counting some at the start
// that are no text. If the text is not stored as it is, the fingerprint covers all that has been read.
func fingerprintAfter(input *decode.Input, text *bytestream.Unpacker, stored *hasher, noText int64) fingerprint {
	if text.Method != "" || input.IsTranscoded() {
		return stored.fingerprint()
	}
	return stored.fingerprintNear(noText + input.Place().Offset)
}

// naming names a source's files in a way that holds wherever they are moved together: by their paths
// from the deepest folder that the URI spells out. The file that a URI names by itself has no name.
type naming struct{ root string }

func namingOf(d disk.Disk, e connector.Endpoint) naming {
	wild := strings.IndexAny(e.URI, "*?[")
	if _, err := d.Stat(pathOf(e)); err == nil || wild < 0 {
		return naming{pathOf(e)}
	}
	return naming{filepath.Join(baseOf(e), filepath.Dir(e.URI[:wild]))}
}

func (n naming) name(path string) string {
	name, err := filepath.Rel(n.root, path)
	if err != nil || path == "" || name == "." {
		return ""
	}
	return filepath.ToSlash(name)
}

func (n naming) path(name string) string { return filepath.Join(n.root, filepath.FromSlash(name)) }

// filePosition is the position of files that are read one after the other.
type filePosition struct {
	bookmark
	earlier uint32 // sums up the files before this one
	others  int    // the source's partitions besides this one
}

const filePositionKind = "file"

func (p *filePosition) encode() string {
	return connector.Position(filePositionKind, func(w *checkpoint.Writer) {
		p.write(w)
		if w.Int(int64(p.earlier)); p.others > 0 {
			w.Int(int64(p.others))
		}
	})
}

// sumUp adds a whole file to a sum of files.
func sumUp(sum uint32, name string, whole fingerprint) uint32 {
	return crc32.Update(sum, crc32.IEEETable, fmt.Appendf(nil, "%s %d %d\n", name, whole.size, whole.tail))
}

// fileMarker keeps the position of a fileReader. It belongs to the worker whose turn it is.
type fileMarker struct {
	naming
	next filePosition // where the next file to be begun is read from; it has a place only on resuming
	file *hashingReader
	text *bytestream.Unpacker
}

// begin returns the input of a file.
func (m *fileMarker) begin(path string, file decode.File, stored io.Reader, config *decode.Config) *decode.Input {
	m.file = &hashingReader{source: stored}
	m.text = &bytestream.Unpacker{Source: m.file}
	input := decode.NewInput(m.text, file, config)
	input.StartAt(m.next.place)
	m.next.bookmark = bookmark{name: m.name(path)}
	return input
}

// position returns the position after the input's last block, but for the lines of its blocks.
func (m *fileMarker) position(input *decode.Input) filePosition {
	position := m.next
	position.fingerprint, position.place = fingerprintAfter(input, m.text, &m.file.hasher, 0), input.Place()
	return position
}

func (m *fileMarker) end() { m.next.earlier = sumUp(m.next.earlier, m.next.name, m.file.fingerprint()) }

// markReaders makes readers give positions, and moves them to those that are to be resumed.
func markReaders(p *bytestream.Source, readers []*fileReader, settings connector.Settings) error {
	e, names := p.Endpoint, namingOf(settings.Disk.For(p.Endpoint.Pos), p.Endpoint)
	for _, r := range readers {
		if !slices.ContainsFunc(r.files, sourceFile.isLive) {
			r.marker = &fileMarker{naming: names, next: filePosition{others: len(readers) - 1}}
		}
	}
	for _, mark := range settings.Resume {
		var from filePosition
		err := connector.ReadPosition(e, mark.Position, filePositionKind, func(r *checkpoint.Reader) {
			if from.bookmark, from.earlier = readBookmark(r), uint32(connector.ReadCount(r)); r.More() {
				from.others = int(connector.ReadCount(r))
			}
		})
		if err != nil {
			return err
		}
		path := names.path(from.name)
		holds := func(r *fileReader) bool { return r.indexOf(path) >= 0 }
		switch number := slices.IndexFunc(readers, holds); {
		case number < 0:
			return connector.CannotResume(e, path, "the checkpoint had read from it, but it is no longer among the source's files", "put it back")
		case readers[number].marker == nil:
			return connector.CannotResume(e, e.URI, "the checkpoint was reading a file, and a pipe cannot go on from there", "name that file")
		case number != mark.Number && settings.Grows:
			return connector.CannotResume(e, diag.Quote(e.URI), "a file has come or gone before "+path+" in name order", "give new files names that sort last")
		case number != mark.Number || from.others > len(readers)-1 || from.others < len(readers)-1 && !settings.Grows:
			return connector.CannotResume(e, diag.Quote(e.URI), "its files are not the partitions that they were: some have been added or removed", "restore the set of files")
		default:
			from.others = len(readers) - 1
			if err := readers[number].resume(e, path, from); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *fileReader) indexOf(path string) int {
	return slices.IndexFunc(r.files, func(file sourceFile) bool { return filepath.Clean(file.name) == path })
}

// resume drops the files that had been read, having checked that it drops no row that had not.
func (r *fileReader) resume(e connector.Endpoint, path string, from filePosition) error {
	index := r.indexOf(path)
	if err := r.files[index].inspect(from.fingerprint.check); err != nil {
		return connector.CannotResume(e, path, err.Error(), "put back the file that was being read")
	}
	var earlier uint32
	for _, file := range r.files[:index] {
		whole, err := file.fingerprintEnd()
		if err != nil {
			return cannotRead(file.disk, e, file.name, err)
		}
		earlier, r.stored = sumUp(earlier, r.marker.name(file.name), whole), r.stored+whole.size
	}
	if index > 0 && earlier != from.earlier {
		return connector.CannotResume(e, path, "the files before it in name order are not those that were read: one is new, missing, longer or changed",
			"restore those files or remove them all, and give new rows a file whose name sorts last")
	}
	from.earlier = earlier
	r.files, r.marker.next = r.files[index:], from
	return nil
}

// inspect opens the file for look.
func (f sourceFile) inspect(look func(*hashingReader) error) error {
	file, err := f.disk.Open(f.name)
	if err != nil {
		return bytestream.WithoutPath(err)
	}
	defer file.Close()
	return bytestream.WithoutPath(look(&hashingReader{source: file}))
}

// fingerprintEnd returns the size and the tail of the whole file's fingerprint.
func (f sourceFile) fingerprintEnd() (whole fingerprint, err error) {
	var info fs.FileInfo
	if info, err = f.disk.Stat(f.name); err != nil {
		return whole, err
	}
	err = f.inspect(func(file *hashingReader) error {
		file.headless = true
		err := file.Skip(info.Size())
		whole = file.fingerprint()
		return err
	})
	if errors.Is(err, io.EOF) {
		err = errCut
	}
	return whole, err
}
