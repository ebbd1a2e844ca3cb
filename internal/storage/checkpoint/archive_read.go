package checkpoint

import (
	"cmp"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// openArchive is an archive of a checkpoint that has been read back.
type openArchive struct {
	*Archive
	prefix string
	open   spill.Segments
}

// openArchives opens the segments of a checkpoint, whose rows can then be read as those of any part. An error means damage.
func (s *Saved) openArchives(dir string) (err error) {
	caught := Catch(func() {
		for r := s.Part(archivesPart); err == nil && r.Next(); {
			a := &openArchive{prefix: r.Text(), Archive: readArchive(r)}
			s.archives = append(s.archives, a)
			err = a.openSegments(dir, func(s segment) bool { return s.isOwn })
			a.addParts(s)
		}
	})
	if err = cmp.Or(err, caught); err != nil {
		s.closeArchives()
	}
	return err
}

// openSegments reads some in full. Damage to one that the checkpoint before does not need is so found while that can still serve.
func (a *openArchive) openSegments(dir string, readsAll func(segment) bool) error {
	for _, s := range a.segments {
		name := nameOf(segmentPrefix, s.number)
		file, err := spill.OpenSegment(filepath.Join(dir, name), s.Footprint)
		if err == nil {
			if a.open = append(a.open, file); readsAll(s) {
				err = file.Check()
			}
		}
		if err != nil {
			return fmt.Errorf("it needs %s, and %w", name, err)
		}
	}
	return nil
}

func (a *openArchive) close() {
	for _, file := range a.open {
		file.Close()
	}
}

func (s *Saved) closeArchives() {
	for _, a := range s.archives {
		a.close()
	}
	s.archives = nil
}

// addParts gives each part a block for each range of hashes.
func (a *openArchive) addParts(to *Saved) {
	const blockBytes = 1 << 20
	starts := append([]uint64{0}, a.open.Cuts(blockBytes)...)
	for wanted, name := range a.Parts {
		for i, least := range starts {
			most := starts[(i+1)%len(starts)] - 1
			to.add(a.prefix+name, func() (block []byte) {
				for _, value := range a.open.Entries(least, most) {
					for part, row := range CellRows(value) {
						if part == wanted {
							block = AppendBlockRow(block, row)
						}
					}
				}
				return block
			})
		}
	}
}

// Resume is for an operator that can leave its cells on disk until it needs them. If the scope has an archive of the given
// shape, it returns that to go on with, its cells, and a scope without their rows. Otherwise it returns nil.
func (s Scope) Resume(like Shape) (_ *Archive, cells *spill.Base, rest Scope) {
	at := slices.IndexFunc(s.Saved.archives, func(a *openArchive) bool {
		return a.prefix == s.Prefix && a.Keys == like.Keys && slices.Equal(a.Parts, like.Parts)
	})
	if at < 0 {
		return nil, nil, s
	}
	a := s.Saved.archives[at]
	s.Saved = s.Saved.Renamed(func(name string) []string {
		if own, isOwn := strings.CutPrefix(name, s.Prefix); !isOwn || slices.Contains(a.Parts, own) {
			return nil
		}
		return []string{name}
	})
	return &Archive{Shape: a.Shape, files: a.files, segments: slices.Clone(a.segments)}, &spill.Base{Segments: a.open, Expires: a.expires()}, s
}

// measureArchives reads all of a checkpoint's segments, and adds their rows to its parts. An error means damage.
func (c *Contents) measureArchives(dir string) error {
	if err := c.Saved.openArchives(dir); err != nil {
		return err
	}
	defer c.Saved.closeArchives()
	return diag.CatchAbort(func() {
		for _, a := range c.Saved.archives {
			first := len(c.Parts)
			for _, name := range a.Parts {
				c.Parts = append(c.Parts, Part{Name: a.prefix + name})
			}
			for _, value := range a.open.Entries(0, math.MaxUint64) {
				for place, row := range CellRows(value) {
					part := &c.Parts[first+place]
					part.Rows, part.Bytes = part.Rows+1, part.Bytes+int64(len(row))
				}
			}
			c.SegmentBytes += a.open.Bytes()
		}
	})
}
