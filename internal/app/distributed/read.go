package distributed

import (
	"math/rand/v2"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Mark is how far a piece of a source has been read. It holds all that is needed to go on from there.
type Mark []byte

// position is what a Mark encodes.
type position struct {
	layout    string // empty at the start
	piece     job.Piece
	number    int
	watermark int64  // a slot
	token     uint64 // as in a cursor
	sent      string
	reader    []byte // as it was saved; empty at the start
}

func (p position) encode() Mark {
	return Mark(checkpoint.Row(func(w *checkpoint.Writer) {
		w.Int(int64(len(p.piece.Files)))
		for _, files := range p.piece.Files {
			w.Text(strings.Join(files, "\x00"))
		}
		w.Text(p.layout).Text(p.piece.Start).Int(int64(p.piece.Partition)).Int(int64(p.piece.Partitions)).Bool(p.piece.Literals).Bool(p.piece.Inserts).Text(types.View(p.piece.Seed))
		w.Int(int64(p.number)).Int(p.watermark).Int(int64(p.token)).Text(p.sent).Encoded(types.View(p.reader))
	}))
}

func readPosition(mark Mark) position {
	r := checkpoint.ReadRow(types.View(mark))
	files := make([][]string, r.Int())
	for i := range files {
		files[i] = strings.FieldsFunc(r.Text(), func(c rune) bool { return c == 0 })
	}
	return position{
		layout: r.Text(),
		piece:  job.Piece{Files: files, Start: r.Text(), Partition: int(r.Int()), Partitions: int(r.Int()), Literals: r.Bool(), Inserts: r.Bool(), Seed: types.Bytes(r.Text())},
		number: int(r.Int()), watermark: r.Int(), token: uint64(r.Int()), sent: r.Text(), reader: types.Bytes(r.Rest()),
	}
}

// reader is a piece of a source, in a worker's memory.
type reader struct {
	job.Reader
	*outbox
}

func (r *reader) size() int64 {
	const readAhead = 8 << 20
	return r.Bytes() + readAhead
}

// Read reads one round from a mark. It returns the next, or nil at the end, and a time in milliseconds
// that no later parcel is before.
func (w *Worker) Read(j *Job, stage *plan.Stage, mark Mark, call Call) (next Mark, watermark int64, err error) {
	var r *reader
	defer func() {
		if r != nil {
			r.Close()
		}
	}()
	err = diag.CatchAbort(func() {
		at := readPosition(mark)
		if at.layout != "" && at.layout != j.layout {
			must(errOtherJob)
		}
		key := Key{j, stage, at.number}
		if r, _ = w.cache.take(key, at.token).(*reader); r == nil {
			r = j.reopen(stage, at, call)
		}
		r.call, r.stamp = call, at.watermark
		progress, ended, err := r.Read(j.RoundRows)
		must(err)
		r.flush(func(link *plan.Link) (int64, bool) {
			reached, _ := r.Reached(link)
			return reached, ended
		})
		if stage.Live && !ended && r.slots.of(progress) == r.slots.last {
			must(public(diag.Errorf(stage.Source.Pos, "the time of %s has reached %d, which as %s is past the year 9999, where Beam's time ends", stage.Source.Name, progress, stage.Clock).
				WithHint("give it its unit, as in ORDER BY ts MILLISECONDS; against a stray row, set max_jump")))
		}
		at.watermark = max(at.watermark, r.slots.before(progress))
		if watermark = r.slots.stamp(at.watermark); ended {
			return
		}
		snapshot := new(checkpoint.Snapshot)
		r.Save(checkpoint.Scope{Snapshot: snapshot})
		at.layout, at.piece.Seed, at.token, at.sent, at.reader = j.layout, nil, rand.Uint64(), r.save(), snapshot.Bytes()
		w.cache.put(key, at.token, r)
		next, r = at.encode(), nil
	})
	return next, watermark, err
}

func (j *Job) reopen(stage *plan.Stage, at position, call Call) *reader {
	r := &reader{outbox: j.newOutbox(stage, at.number)}
	r.call = call
	r.restore(at.sent)
	var saved *checkpoint.Saved
	if len(at.reader) > 0 {
		saved = new(checkpoint.Saved)
		saved.AddBytes(at.reader)
	}
	var err error
	r.Reader, err = j.engine.OpenReader(r.host(), at.piece, saved)
	must(err)
	return r
}
