package distributed

import (
	"fmt"
	"maps"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Call is what one call of a stage may use. The runner keeps all that it does, or none.
type Call struct {
	// Tables returns Start.Tables, in any order.
	Tables func() [][]byte
	// Send takes a parcel for a key group of a stage, with its time in milliseconds, and may keep it.
	Send func(stage *plan.Stage, group int, time int64, parcel []byte)
	// Skip is told of each bad row that is skipped.
	Skip func(message string, late bool)
}

// A tag has, from its high bits down, the input of an exchange, the sender, and a row's number within its instant.
const (
	senderShift, inputShift = 36, 56
	mostSenders             = 1 << (inputShift - senderShift)
)

// outbox makes parcels of the rows that one copy of a stage gives its links.
type outbox struct {
	job     *Job
	stage   *plan.Stage
	slots   slots
	number  int // of the key group or the piece
	senders map[*plan.Link]*sender

	// Of the call in progress.
	call  Call
	stamp int64

	hashes []uint64
	picked [][]int32 // by key group
	view   vector.Batch
	tags   []vector.Origin
}

type sender struct {
	sent
	link    *plan.Link
	key     []int
	waiting map[int]*waitingRows // by key group
}

// sent is how far a sender has come.
type sent struct {
	sequence      int64
	latest, count int64 // the time of its last row, and how many it has numbered at that time
	ended         bool
}

type waitingRows struct {
	*vector.Batch
	size int
}

func (j *Job) newOutbox(stage *plan.Stage, number int) *outbox {
	o := &outbox{job: j, stage: stage, slots: j.slots(stage), number: number, senders: map[*plan.Link]*sender{}, picked: make([][]int32, j.KeyGroups)}
	for _, link := range stage.Sends {
		o.senders[link] = &sender{
			sent: sent{latest: plan.MinTime}, link: link, waiting: map[int]*waitingRows{},
			key: link.Rows().Columns.Indexes(link.Exchange.Op.(*plan.Exchange).Key),
		}
	}
	return o
}

// host returns what the stage's operators need, during a call.
func (o *outbox) host() job.Host {
	host := job.Host{Stage: o.stage, Send: o.add, Skip: func(message string, late bool) { o.call.Skip(message, late) }}
	if o.stage.Tables {
		host.Tables = readNumbered(o.call.Tables())
	}
	return host
}

func (o *outbox) add(link *plan.Link, b *vector.Batch) {
	if o.slots.of(b.Times[0]) < o.stamp {
		panic(diag.Abort{Err: fmt.Errorf("internal error: stage %d gave a row at %d, after its watermark had passed that", o.stage.Number+1, b.Times[0])})
	}
	s, groups := o.senders[link], o.job.Groups(link.To)
	o.view = vector.Batch{Columns: b.Columns, Times: b.Times, Weights: b.Weights}
	if link.Exchange.Op.(*plan.Exchange).Numbered {
		o.view.Origins = o.numberRows(s, b.Times)
	} else if link.Tagged {
		o.view.Origins = b.Origins
	}
	if s.latest = b.Times[b.Len()-1]; len(s.key) == 0 || groups == 1 {
		o.gather(s, o.number%groups, func(to *vector.Batch) { to.AppendRange(&o.view, 0, b.Len()) })
		return
	}
	o.hashes = b.Hash(o.hashes, s.key)
	for row, hash := range o.hashes {
		group := vector.Bucket(hash, groups)
		o.picked[group] = append(o.picked[group], int32(row))
	}
	for _, hash := range o.hashes {
		if group := vector.Bucket(hash, groups); len(o.picked[group]) > 0 {
			o.gather(s, group, func(to *vector.Batch) { to.AppendRows(&o.view, o.picked[group]) })
			o.picked[group] = o.picked[group][:0]
		}
	}
}

func (o *outbox) numberRows(s *sender, times []int64) []vector.Origin {
	o.tags = o.tags[:0]
	for _, time := range times {
		if s.count++; time != s.latest {
			s.latest, s.count = time, 1
		}
		o.tags = append(o.tags, vector.Origin(int64(s.link.Input)<<inputShift|int64(o.number)<<senderShift|s.count))
	}
	return o.tags
}

func (o *outbox) gather(s *sender, group int, add func(to *vector.Batch)) {
	w := s.rowsFor(group)
	before := w.Len()
	add(w.Batch)
	if w.size += sizeOf(w.Batch, before); w.size >= o.job.ParcelBytes {
		o.send(s, group, parcel{})
	}
}

func (s *sender) rowsFor(group int) *waitingRows {
	if s.waiting[group] == nil {
		s.waiting[group] = &waitingRows{Batch: vector.NewBatch(s.link.Rows().Columns.Kinds())}
	}
	return s.waiting[group]
}

func (o *outbox) send(s *sender, group int, p parcel) {
	w := s.rowsFor(group)
	s.sequence++
	p.link, p.sender, p.sequence, p.stamp = s.link.Number, o.number, s.sequence, o.stamp
	o.call.Send(s.link.To, group, o.slots.stamp(o.stamp), p.encode(w.Batch))
	w.Truncate(0)
	w.size = 0
}

// flush sends all rows that wait. Once a link has ended, every key group is told so, and how far time had come.
func (o *outbox) flush(reached func(*plan.Link) (progress int64, ended bool)) {
	for _, link := range o.stage.Sends {
		s := o.senders[link]
		progress, ended := reached(link)
		for group := 0; ended && !s.ended && link.To.Result == nil && group < o.job.Groups(link.To); group++ {
			o.send(s, group, parcel{ends: true, progress: max(progress, s.latest)})
		}
		for _, group := range slices.Sorted(maps.Keys(s.waiting)) {
			if s.waiting[group].Len() > 0 {
				o.send(s, group, parcel{})
			}
		}
		clear(s.waiting) // Memory for every pair of key groups would add up.
		s.ended = ended
	}
}

// save returns how far the senders have come.
func (o *outbox) save() string {
	return checkpoint.Row(func(w *checkpoint.Writer) {
		for _, link := range o.stage.Sends {
			s := o.senders[link]
			w.Int(s.sequence).Int(s.latest).Int(s.count).Bool(s.ended)
		}
	})
}

// restore undoes save, unless there has been none.
func (o *outbox) restore(saved string) {
	for r, i := checkpoint.ReadRow(saved), 0; r.More(); i++ {
		o.senders[o.stage.Sends[i]].sent = sent{r.Int(), r.Int(), r.Int(), r.Bool()}
	}
}
