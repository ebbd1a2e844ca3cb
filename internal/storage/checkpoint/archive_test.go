package checkpoint

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// ledger is some keys with texts, which it keeps in an archive. Several keys share each hash.
type ledger struct {
	store   *Store
	archive *Archive
	texts   map[int64]string
}

func newLedger(s *Store) *ledger {
	return &ledger{s, s.NewArchive(Shape{Parts: []string{"rows"}}), map[int64]string{}}
}

// save stores a checkpoint in which some keys have other texts, or are gone if those are empty.
func (l *ledger) save(number int64, changes map[int64]string) error {
	delta, snapshot := l.archive.NewDelta(nil), numbered(number)
	delta.Begin(math.MaxInt64)
	for key, text := range changes {
		whole := fmt.Append(spill.Key(nil, uint64(key/3)<<56), key%3)
		if l.texts[key] != "" {
			delta.Replace(whole)
		}
		if delete(l.texts, key); text != "" {
			l.texts[key] = text
			delta.Add(whole, 0, Row(func(w *Writer) { w.Int(key).Text(text) }))
		}
	}
	Scope{Snapshot: snapshot}.Archive(l.archive, 0, func(_ Scope, add func(Addition)) { delta.BeginLast(math.MaxInt64, add) })
	err := l.store.Save(snapshot)
	if m := l.archive.merge; m != nil {
		<-m.done
	}
	return err
}

func readLedger(dir string) (texts map[int64]string, warnings []string, err error) {
	s := must(Open(dir))
	defer s.Close()
	saved, err := s.Load(func(text string) { warnings = append(warnings, text) })
	if texts = map[int64]string{}; saved != nil {
		err = diag.CatchAbort(func() {
			for r := saved.Part("rows"); r.Next(); {
				key := r.Int()
				texts[key] += r.Text()
			}
		})
	}
	return texts, warnings, err
}

func segmentsIn(dir string) []string { return must(filepath.Glob(filepath.Join(dir, "segment-*"))) }

func TestSegmentsAreMergedAndRemoved(t *testing.T) {
	for name, keys := range map[string]int64{"old keys": 20, "new keys": 700} {
		random, dir := rand.New(rand.NewPCG(1, 2)), t.TempDir()
		l := newLedger(must(Open(dir)))
		for number := range int64(40) {
			changes := map[int64]string{}
			for range 8 {
				changes[random.Int64N(keys)] = strings.Repeat(fmt.Sprint(number), random.IntN(5))
			}
			if check(t, l.save(number, changes)); len(segmentsIn(dir)) > 19 {
				t.Fatalf("%s: there are %d segments", name, len(segmentsIn(dir)))
			}
		}
		backup := filepath.Join(t.TempDir(), "backup")
		check(t, l.store.CopyTo(backup, nil, nil))
		check(t, l.store.Save(numbered(1)))
		check(t, l.store.Save(numbered(2)))
		check(t, l.store.Close())
		if got, warnings, err := readLedger(backup); !maps.Equal(got, l.texts) || warnings != nil || err != nil {
			t.Errorf("%s: got %v, %q, %v; want %v", name, got, warnings, err, l.texts)
		}
		if left := segmentsIn(dir); left != nil {
			t.Errorf("%s: no checkpoint needs %q", name, left)
		}
	}
}

func TestNoFlipInASegmentIsReadAsData(t *testing.T) {
	dir := t.TempDir()
	l := newLedger(must(Open(dir)))
	check(t, l.save(1, map[int64]string{1: "one", 2: "two"}))
	older := maps.Clone(l.texts)
	check(t, l.save(2, map[int64]string{2: "", 7: "seven"}))
	check(t, l.store.Close())
	for place, path := range segmentsIn(dir) {
		whole, isShared := must(os.ReadFile(path)), place == 0
		for at := range len(whole) + 1 {
			damaged := whole[1:] // The last is cut.
			if at < len(whole) {
				damaged = slices.Clone(whole)
				damaged[at] ^= 1
			}
			check(t, os.WriteFile(path, damaged, 0o600))
			if files := must(Inspect(dir)); files[0].Fault == nil || (files[1].Fault != nil) != isShared {
				t.Fatalf("byte %d: the faults are %v and %v", at, files[0].Fault, files[1].Fault)
			}
			if got, warnings, err := readLedger(dir); isShared {
				wantError(t, err, "damaged")
			} else if err != nil || len(warnings) != 1 || !maps.Equal(got, older) {
				t.Fatalf("byte %d: got %v, %q and %v", at, got, warnings, err)
			}
		}
		check(t, os.WriteFile(path, whole, 0o600))
	}
}

func TestAMergeThatMeetsDamageHasTheArchiveReplaced(t *testing.T) {
	dir := t.TempDir()
	l := newLedger(must(Open(dir)))
	defer l.store.Close()
	check(t, l.save(1, map[int64]string{1: "one"}))
	check(t, os.Truncate(segmentsIn(dir)[0], 3))
	for number := int64(0); l.archive.IsWhole(); number++ {
		if check(t, l.save(number, map[int64]string{1: "again"})); number > 5 {
			t.Fatal("it is still taken for whole")
		}
	}
}

func TestPowerCutWhileSegmentsAreWritten(t *testing.T) {
	s, disk := openFrail(t)
	l, before := newLedger(s), map[int64]string{}
	disk.before = func(string) error {
		for _, wreck := range disk.wrecks() {
			dir := t.TempDir()
			for name, data := range wreck {
				check(t, os.WriteFile(filepath.Join(dir, name), []byte(data), 0o600))
			}
			if got, warnings, err := readLedger(dir); !maps.Equal(got, before) && !maps.Equal(got, l.texts) || warnings != nil || err != nil {
				t.Errorf("from %v got %v, %q, %v", slices.Sorted(maps.Keys(wreck)), got, warnings, err)
			}
		}
		return nil
	}
	for number := range int64(5) {
		check(t, l.save(number, map[int64]string{1: fmt.Sprint(number), 2: "same"}))
		before = maps.Clone(l.texts)
	}
}

func TestAnArchiveThatFailsIsNotWhole(t *testing.T) {
	for _, failing := range []string{"create", "write", "sync"} {
		s, disk := openFrail(t)
		l, calls := newLedger(s), 0
		check(t, l.save(1, map[int64]string{1: "one"}))
		disk.before = func(call string) error {
			if call == "create" {
				calls++
			}
			if calls == 2 && call == failing { // The checkpoint's own file is the first.
				return errInjected
			}
			return nil
		}
		wantError(t, l.save(2, map[int64]string{2: "two"}), errInjected.Error())
		if l.archive.IsWhole() || len(segmentsIn(disk.dir)) != 1 {
			t.Errorf("after a failure to %s, it is whole or has left %q", failing, segmentsIn(disk.dir))
		}
	}
}

func TestPiecesAddUpAndAnAbandonedOneFails(t *testing.T) {
	dir, room := t.TempDir(), spill.NewSpace("", 0).NewRoom()
	l, text := newLedger(must(Open(dir))), strings.Repeat("x", 5000)
	check(t, l.save(1, map[int64]string{0: "old", 3: "kept"}))
	for _, isAbandoned := range []bool{false, true} {
		snapshot := numbered(2)
		Scope{Snapshot: snapshot}.Archive(l.archive, 0, func(_ Scope, add func(Addition)) {
			delta := l.archive.NewDelta(room)
			delta.BeginLast(math.MaxInt64, add)
			for i := range 40 {
				delta.Add(append(spill.Key(nil, 0), '0'), 0, Row(func(w *Writer) { w.Int(0).Text(fmt.Sprint(i, text)) }))
				if l.texts[0] = strings.TrimPrefix(l.texts[0], "old"); isAbandoned {
					snapshot.Abandon()
				} else {
					l.texts[0] += fmt.Sprint(i, text)
				}
			}
			delta.Finish()
		})
		if err := l.store.Save(snapshot); errors.Is(err, ErrAbandoned) != isAbandoned || len(segmentsIn(dir)) < 4 {
			t.Errorf("got %v, and the segments %q", err, segmentsIn(dir))
		}
	}
	check(t, l.store.Close())
	if got, _, err := readLedger(dir); !maps.Equal(got, l.texts) || err != nil {
		t.Errorf("got %d bytes for the key, and %v", len(got[0]), err)
	}
}
