package file

import (
	"bytes"
	"errors"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector/bytestream"
)

// The rotations of a name are the files beside it that are named after it, and that the URI does not name. Each is
// followed, or is in the name's past, or else has come and gone unseen, and is still to be read.

func isPacked(path string) bool {
	return strings.HasSuffix(path, ".gz") || strings.HasSuffix(path, ".zst")
}

// unpackedName returns the path that a file had before it was compressed.
func unpackedName(path string) string {
	if isPacked(path) {
		return strings.TrimSuffix(path, filepath.Ext(path))
	}
	return path
}

// rotatedFrom returns the paths that a file may be a rotation of. The rotations of app.log have names such as app.log.1,
// app.log-20260314, app.log.old, app.1.log and app-2026-03-14T10-00.log, and may be compressed. app-2.log is another log.
func rotatedFrom(path string) (names []string) {
	if isPacked(path) {
		path = unpackedName(path)
		names = append(names, path)
	}
	const shortestDate = len("20260314")
	folder, file := filepath.Split(path)
	add := func(stem, extension string) {
		for i := len(strings.TrimRight(stem, "0123456789._-:+TZ")); i < len(stem)-1; i++ {
			stamp := stem[i+1:]
			if i > 0 && strings.IndexByte("._-", stem[i]) >= 0 && stamp[0] >= '0' && stamp[0] <= '9' && (extension == "" || stem[i] == '.' || len(stamp) >= shortestDate) {
				names = append(names, folder+stem[:i]+extension)
			}
		}
	}
	add(file, "")
	switch extension := filepath.Ext(file); {
	case extension == ".old":
		names = append(names, strings.TrimSuffix(path, extension))
	case strings.Trim(extension, "0123456789._-:+TZ") != "":
		add(strings.TrimSuffix(file, extension), extension)
	}
	return names
}

// names reports whether the URI would name a file at a path.
func (s *followSource) names(path string) bool {
	e := s.plan.Endpoint
	if own := pathOf(e); path == own || filepath.Dir(path) == own {
		return path == own || !isHidden(path)
	}
	matches, _ := filepath.Match(patternOf(e), path)
	return matches && (!isHidden(path) || isHidden(e.URI))
}

// openingSize is part of the format of checkpoints.
const openingSize = 4 << 10

// opening identifies a file by the start of its text, which outlasts renaming, copying and compression.
type opening struct {
	size  int64
	sum   uint32
	grows bool // it has a record, so a longer text that starts with it is the same file's
}

func openingOf(text []byte, grows bool) opening {
	return opening{size: int64(len(text)), sum: crc32.ChecksumIEEE(text), grows: grows}
}

func (o opening) fits(text []byte) bool {
	size := int64(len(text))
	return (size == o.size || size > o.size && o.grows) && crc32.ChecksumIEEE(text[:o.size]) == o.sum
}

// firstText returns what an opening covers. If the file is damaged, that is the text before the damage.
func firstText(file *os.File) []byte {
	text, _ := io.ReadAll(io.LimitReader(&bytestream.Unpacker{Source: io.NewSectionReader(file, 0, 1<<62)}, openingSize))
	return text
}

func (f *followedFile) firstText() (text []byte, err error) {
	defer f.rest()
	err = f.use(func(file *os.File) error {
		text = firstText(file)
		return nil
	})
	return text, err
}

// skipIfRead passes over a new file that is the compressed form of one which has gone, and is read through its descriptor.
func (s *followSource) skipIfRead(packed *followedFile) {
	text, err := packed.firstText()
	for f := range s.files {
		if f.path != "" || f.file == nil || err != nil || len(text) == 0 {
			continue
		}
		if own, _ := f.firstText(); bytes.Equal(own, text) {
			packed.skipAll()
			return
		}
	}
}

// letGo forgets a file that has been read to its end, unless it has just grown or gone astray.
func (s *followSource) letGo(f *followedFile) {
	text, err := f.firstText()
	if f.measure(); err != nil || !f.spent || f.astray {
		f.spent = false
		return
	}
	if s.forget(f); f.remains {
		s.setPast(f.name, append(s.past[f.name], openingOf(text, f.mark.hasPlace())))
	}
}

func (s *followSource) setPast(name string, past []opening) {
	if slices.Equal(past, s.past[name]) {
		return
	}
	if s.past[name] = past; len(past) == 0 {
		delete(s.past, name)
	}
	if s.marks {
		r := s.partitionFor(name) // Even if that ends at once, its position must tell.
		r.storedPast = ""
		signal(r.wake)
	}
}

// rotation is a candidate with the start of its text.
type rotation struct {
	*candidate
	text []byte
}

// unknownRotations returns the rotations of a name that are neither followed nor past, oldest first.
func (x *search) unknownRotations(name string) (unknown []rotation) {
	all := x.rotationsOf(name)
	for _, c := range all {
		if c.taken || x.source.names(c.path) {
			continue
		}
		if file, _, err := x.source.openSame(c.path, c.info); err == nil {
			unknown = append(unknown, rotation{c, firstText(file)})
			file.Close()
		} else if errors.Is(err, errAstray) {
			x.unsettled[name] = true
		}
	}
	// Files may have the same text, so each that is known accounts for only one.
	account := func(o opening) bool {
		at := slices.IndexFunc(unknown, func(r rotation) bool { return o.fits(r.text) })
		if at >= 0 {
			unknown[at].isPast = true
			unknown = slices.Delete(unknown, at, at+1)
		}
		return at >= 0
	}
	// A listing may miss a file that is being renamed, so the past is kept a while longer than its files.
	past := x.source.past[name]
	excess := len(past) - 2*len(all)
	past = slices.DeleteFunc(slices.Clone(past), func(o opening) bool {
		if account(o) || x.unsettled[name] {
			return false
		}
		excess--
		return excess >= 0
	})
	for _, f := range x.source.byName[name] {
		f.remains = len(all) > 0
		if len(unknown) == 0 || f.astray {
			continue
		}
		text, err := f.firstText()
		if err != nil {
			x.unsettled[name] = true
			continue
		}
		if f.path == "" && !slices.ContainsFunc(all, func(c *candidate) bool { return os.SameFile(c.info, f.info) }) {
			account(openingOf(text, f.mark.hasPlace())) // It has been compressed, and is read through its descriptor.
		}
		unknown = slices.DeleteFunc(unknown, func(r rotation) bool {
			if r.isPast = f.mark.hasPlace() && bytes.HasPrefix(text, r.text) && r.info.ModTime().Before(f.info.ModTime()); r.isPast { // a backup
				past = append(past, openingOf(r.text, false))
			}
			return r.isPast
		})
	}
	x.source.setPast(name, past)
	return unknown
}

// cameAndWent reports whether an unknown rotation has had its name since the following began.
func (x *search) cameAndWent(name string, r rotation) bool {
	files := x.source.byName[name]
	since, limited := x.since[name]
	switch {
	case slices.ContainsFunc(files, func(f *followedFile) bool { return !f.astray && f.path == name && f.mark.hasPlace() }):
		return false // The name has not changed hands.
	case limited:
		return r.info.ModTime().After(since)
	case x.starts:
		return x.knowsPast
	}
	return len(files) > 0 || r.info.ModTime().After(x.source.started) // A folder may be moved in with its past.
}

// settle queues the rotations of a name that came and went, and adds the others to its past.
func (x *search) settle(name string, unknown []rotation) {
	s := x.source
	past := slices.Clip(s.past[name])
	for _, r := range unknown {
		switch {
		case r.taken:
		case !r.isNew:
			past = append(past, openingOf(r.text, false))
		case x.unsettled[name]:
		case s.begin(name, r.path, r.info):
			r.taken, s.byName[name][len(s.byName[name])-1].remains = true, true
		default:
			x.unsettled[name] = true
		}
	}
	s.setPast(name, past)
}
