package distributed

import (
	"cmp"
	"errors"
	"slices"

	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// group is a key group of a stage, in a worker's memory. It can be rebuilt from its journal, which is a
// snapshot, if one has been taken, and every parcel that has come since.
type group struct {
	job.Group
	*outbox
	inboxes []*inbox
	used    int // the bytes of the journal's parcels that are used up
}

// The first byte of an entry in a journal.
const (
	parcelEntry byte = iota
	snapshotEntry
)

func entry(kind byte, data []byte) []byte {
	return append(append(make([]byte, 0, 1+len(data)), kind), data...)
}

// rebuild returns a key group as it was at a cursor. A journal need not keep its order.
func (j *Job) rebuild(stage *plan.Stage, number int, journal [][]byte, at cursor, call Call) (*group, error) {
	g := &group{outbox: j.newOutbox(stage, number)}
	g.call = call
	for _, link := range stage.Receives {
		if link.Input == 0 {
			g.inboxes = append(g.inboxes, &inbox{exchange: link.Exchange, slots: g.slots, progress: plan.MinTime})
		}
		in := g.inboxOf(link)
		in.open, in.tagged = in.open+j.Groups(link.From), in.tagged || link.Tagged
	}
	var snapshot [][]byte
	for _, e := range journal {
		if e[0] == parcelEntry {
			g.receive(readParcel(e[1:]))
		} else {
			snapshot = append(snapshot, e[1:])
		}
	}
	var saved *checkpoint.Saved
	if snapshot != nil {
		saved = readNumbered(snapshot)
		g.restoreInboxes(saved.Part("inboxes"))
	}
	host := g.host()
	host.Group, host.Groups = number, j.Groups(stage)
	var err error
	if g.Group, err = j.engine.OpenGroup(host, saved); err != nil {
		return nil, err
	}
	// No result depends on how its input is batched, so one step leads to the state that many did.
	g.Mute()
	if at.through >= g.slots.first {
		err = g.advance(at.through)
	}
	g.Unmute(at.sinks)
	g.restore(at.sent)
	return g, err
}

func (g *group) inboxOf(link *plan.Link) *inbox {
	return g.inboxes[slices.IndexFunc(g.inboxes, func(in *inbox) bool { return in.exchange == link.Exchange })]
}

func (g *group) receive(p *parcel) {
	link := g.job.Links[p.link]
	g.inboxOf(link).add(p, link.Input)
}

// advance gives the operators all rows up to the end of a slot.
func (g *group) advance(slot int64) error {
	for _, in := range g.inboxes {
		if in.open == 0 {
			continue
		}
		rows, used := in.take(slot)
		g.used += used
		progress := g.slots.after(slot)
		if in.open == 0 {
			progress = in.progress
		} else if slot == g.slots.last {
			return errors.New("the runner has ended a stage's input before its sources ended\nhint: cancel a job, and do not drain it")
		}
		if err := g.Feed(in.exchange, rows, progress, in.open == 0); err != nil {
			return err
		}
	}
	return nil
}

func (g *group) hasEnded() bool {
	return !slices.ContainsFunc(g.inboxes, func(in *inbox) bool { return in.open > 0 })
}

func (g *group) heldBytes() (total int) {
	for _, in := range g.inboxes {
		total += in.bytes
	}
	return total
}

func (g *group) size() int64 { return g.Bytes() + int64(g.heldBytes()) }

// alarm is when a key group must next be called, and the earliest slot of any output that it owes.
type alarm struct {
	isSet      bool
	fire, hold int64
}

// nextAlarm follows the completion of a slot. A timer does not tell how far the watermark has come, only
// that it has passed. So live input is taken slot by slot, lest rows wait for a time that is long in
// coming; input that ends is sure to reach any time, and is taken in larger steps.
func (g *group) nextAlarm(through int64) alarm {
	a := alarm{fire: g.slots.last, hold: g.slots.last}
	if due := g.Due(); due != plan.Forever {
		a.isSet, a.hold = true, g.slots.of(due)
	}
	type end struct {
		slot  int64
		bytes int
	}
	var ends []end
	for _, in := range g.inboxes {
		for _, p := range in.held {
			from, last := p.span(g.slots)
			a.isSet, a.hold, ends = true, min(a.hold, from), append(ends, end{last, len(p.data)})
		}
	}
	slices.SortFunc(ends, func(a, b end) int { return cmp.Compare(a.slot, b.slot) })
	for bytes := 0; len(ends) > 0 && bytes < g.job.FiringBytes; ends = ends[1:] {
		a.fire, bytes = ends[0].slot, bytes+ends[0].bytes
	}
	if g.stage.Live {
		a.fire = max(a.hold, through+1)
	}
	return a
}

// fold returns a new journal, or nil if the old one is to be kept. That is so until its used parcels
// outweigh what would replace them, so folding costs no more in all than the parcels did.
func (g *group) fold(through int64) (journal [][]byte) {
	const leastUsed = 1 << 20
	scope := checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)}
	if !g.job.FoldAlways && int64(g.used) < max(leastUsed, g.size()) || !g.Save(scope) {
		return nil
	}
	w := scope.Write("inboxes").Int(through)
	for _, in := range g.inboxes {
		w.Int(int64(in.open)).Int(in.progress)
		for _, p := range in.held {
			journal = append(journal, entry(parcelEntry, p.data))
		}
	}
	w.End()
	_ = scope.Snapshot.Records(func(record []byte) error {
		journal = append(journal, entry(snapshotEntry, numbered(len(journal), record)))
		return nil
	})
	g.used = 0
	return journal
}

// restoreInboxes drops the rows that a snapshot has already had.
func (g *group) restoreInboxes(r *checkpoint.Reader) {
	r.Next()
	through := r.Int()
	for _, in := range g.inboxes {
		in.take(through)
		in.open, in.progress = int(r.Int()), r.Int()
	}
}
