package operator

import (
	"encoding/binary"
	"iter"
	"math"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/spill"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// timeQueue is a window's rows, of which all that have one time leave together, and no more come after that. Once it
// is large, a checkpoint adds only its new rows to an archive, and a resumed run reads each from there when it leaves.
type timeQueue struct {
	state.Queue
	part string
	// change tells what an entry means, and entry undoes that for a batch of one row. Any goroutine may call them.
	change func(time int64, entry string) flow.Change
	entry  func(buffer []byte, b *vector.Batch) (time int64, _ []byte)

	archive  *checkpoint.Archive // may be nil
	archived int64               // the queue's Added when that was last added to
	turn     int64               // the times that it has been
}

// newTimeQueue returns one of plain rows, which are saved with times that are some ticks later.
func (q *query) newTimeQueue(n *plan.Node, part string, ticks int64) *timeQueue {
	t := &timeQueue{
		Queue: state.Queue{Claim: q.claim(n)}, part: part,
		change: func(time int64, row string) flow.Change { return timedRow(plan.Later(time, ticks), row) },
		entry: func(buffer []byte, b *vector.Batch) (int64, []byte) {
			return b.Times[0] - ticks, state.AppendFrom(buffer, b.Columns, 0)
		},
	}
	q.queues = append(q.queues, t)
	return t
}

// frontPart has the time of the first row of an archived part that has not left, and the queue's turn.
func frontPart(part string) string { return part + " from" }

func (t *timeQueue) shape() checkpoint.Shape { return checkpoint.Shape{Parts: []string{t.part}} }

// hashOfTime sorts as times do.
func hashOfTime(time int64) uint64 { return uint64(time) ^ 1<<63 }

func (t *timeQueue) save(to stateScope) {
	const reluctance = 4
	length := t.Length()
	if t.archive != nil {
		length *= reluctance
	}
	isWorthIt := t.Claim != nil && !t.Empty() && t.Claim.IsLarge(length)
	if to.Snapshot.Store != nil && (!isWorthIt || !t.archive.IsWhole()) {
		t.archive = nil
	}
	if to.Snapshot.Store == nil || !isWorthIt {
		to.saveQueue(t.part, &t.Queue, t.change)
		return
	}
	added, release := t.Frozen()
	to.Snapshot.Defer(release)
	bytes, isNew := t.Added()-t.archived, t.archive == nil
	if isNew {
		t.archive = to.Snapshot.Store.NewArchive(t.shape())
	}
	t.archived, t.turn = t.Added(), t.turn+1
	front, turn := t.change(t.Front()).Time, t.turn
	to.Write(frontPart(t.part)).Int(front).Int(turn).End()
	to.Archive(t.archive, front, func(_ checkpoint.Scope, add func(checkpoint.Addition)) {
		if !isNew {
			added.KeepLast(bytes)
		}
		if latest := new(int64); !added.Empty() {
			add(checkpoint.Addition{Entries: t.entries(&added, turn, latest), Expires: func() int64 { return *latest }})
		}
	})
}

// entries empties a queue. A key is the time of the last of some rows, and their place among all. It notes the latest time.
func (t *timeQueue) entries(from *state.Queue, turn int64, latest *int64) iter.Seq2[string, string] {
	const longest = 32 << 10
	return func(yield func(key, value string) bool) {
		var value []byte
		var w checkpoint.Writer
		for number := uint64(0); !from.Empty(); number++ {
			for value = value[:0]; !from.Empty() && len(value) < longest; {
				c := t.change(from.Time(), from.Pop())
				*latest, value = c.Time, checkpoint.AppendCellRow(value, 0, c.Write(&w, "").Take())
			}
			key := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(spill.Key(nil, hashOfTime(*latest)), uint64(turn)), number)
			if !yield(types.View(key), types.View(value)) {
				return
			}
		}
	}
}

// queued yields the saved rows of a timeQueue. An archive may have some that had left.
func (s stateScope) queued(part string) iter.Seq[*vector.Batch] {
	front, _ := s.frontOf(part)
	return func(yield func(*vector.Batch) bool) {
		for b := range s.changes(part, 0) {
			if b.Times[0] >= front && !yield(b) {
				return
			}
		}
	}
}

func (s stateScope) frontOf(part string) (front, turn int64) {
	if r := s.Read(frontPart(part)); r.Next() {
		return r.Int(), r.Int()
	}
	return math.MinInt64, 0
}

func (t *timeQueue) restore(from stateScope) {
	if t.Claim != nil && from.isExact() && t.resume(from) {
		return
	}
	var buffer []byte
	for b := range from.queued(t.part) {
		time, entry := t.entry(buffer[:0], b)
		t.Push(time, entry)
		buffer = entry
	}
}

// resume reports whether there is an archive, whose rows it then leaves there.
func (t *timeQueue) resume(from stateScope) bool {
	archive, base, _ := from.Resume(t.shape())
	if archive == nil {
		return false
	}
	front, turn := from.frontOf(t.part)
	kinds := from.node.Input().Columns.Kinds()
	t.archive, t.turn = archive, turn
	t.StartWith(base.Segments, hashOfTime(front), func(value string, add func(time int64, entry []byte)) {
		var buffer []byte
		b := vector.NewBatch(kinds)
		for _, row := range checkpoint.CellRows(value) {
			b.Truncate(0)
			if flow.ReadChange(checkpoint.ReadRow(row), b); b.Times[0] >= front {
				time, entry := t.entry(buffer[:0], b)
				add(time, entry)
				buffer = entry
			}
		}
	})
	return true
}
