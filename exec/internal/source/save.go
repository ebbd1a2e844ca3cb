package source

import (
	"fmt"
	"iter"
	"math"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Stateful is a part of a stream's way in whose state a checkpoint holds. It can gain state without a new format:
// a part that a checkpoint lacks has no rows, and Reader.Ints and Reader.More let a row end early.
type Stateful interface {
	Save(to checkpoint.Scope)
	Restore(from checkpoint.Scope)
}

type namedState struct {
	Stateful
	name string
}

// AddState has the stream save and restore something, under its kind and its number among those of that kind.
func (s *Stream) AddState(kind string, k Stateful) {
	if s.kinds == nil {
		s.kinds = map[string]int{}
	}
	s.kinds[kind]++
	s.states = append(s.states, namedState{k, fmt.Sprint(kind, "#", s.kinds[kind])})
}

// Save writes all that is held on the stream's way in.
func (s *Stream) Save(to checkpoint.Scope) {
	s.SaveFields(to)
	if s.Endless || s.Unordered {
		to.Write("lateness").Bool(s.Unordered).Int(s.learned).Int(s.newest).End()
	}
	for _, k := range s.states {
		k.Save(to.In(k.name))
	}
}

// SaveFields is Save without the stateful parts, whose rows it tells the columns of.
func (s *Stream) SaveFields(to checkpoint.Scope) {
	to.Write("numbers").Bool(s.jumpedLast).Int(s.LacksThrough).End()
	w := to.Write("fields")
	for _, field := range s.Shape.Fields {
		w.Text(s.FieldMeaning(field)).Bool(slices.Contains(s.Lacking, field)).End()
	}
}

// Restore undoes Save, and reports whether the stream was being read at all. The queries may need other
// fields by now.
func (s *Stream) Restore(from checkpoint.Scope) (wasRead bool) {
	if !s.RestoreFields(from) {
		return false
	}
	if r := from.Read("lateness"); r.Next() {
		wasUnordered := r.Bool()
		if s.learned, s.newest = r.Int(), r.Int(); wasUnordered {
			s.LatestHeld = s.newest // A query that is new has missed some rows up to there.
		}
	}
	for _, k := range s.states {
		k.Restore(from.In(k.name))
		if t, ok := k.Stateful.(*Tracker); ok && s.kinds["timeline"] == 0 {
			t.adopt(from.In("timeline#1"))
		}
	}
	return true
}

// WasUnordered reports whether the stream that was saved in a scope was.
func WasUnordered(from checkpoint.Scope) bool {
	r := from.Read("lateness")
	return r.Next() && r.Bool()
}

// RestoreFields undoes SaveFields.
func (s *Stream) RestoreFields(from checkpoint.Scope) (wasRead bool) {
	r := from.Read("numbers")
	if s.LatestHeld = plan.MinTime; !r.Next() {
		return false
	}
	s.jumpedLast, s.LacksThrough = r.Bool(), plan.MinTime
	r.Ints(&s.LacksThrough)
	for r := from.Read("fields"); r.Next(); {
		s.savedFields = append(s.savedFields, savedField{r.Text(), r.More() && r.Bool()})
	}
	return true
}

type savedField struct {
	meaning string
	lacked  bool // the rows up to LacksThrough have NULL in its place
}

// ReadRows returns the saved rows of a part, which are on their way to the queries, with the given number
// of the stream's columns. A field that was not saved is NULL, and is noted in Lacking.
func (s *Stream) ReadRows(r *checkpoint.Reader, width int) *vector.Batch {
	b := s.readFields(r, width, true)
	for _, time := range b.Times {
		s.LatestHeld = max(s.LatestHeld, time)
	}
	return b
}

// readFields is ReadRows for any rows. The times of those that are not timed say nothing of how far the stream has come.
func (s *Stream) readFields(r *checkpoint.Reader, width int, timed bool) *vector.Batch {
	places := plan.Map(s.Shape.Fields[:width], func(field int) int {
		meaning := s.FieldMeaning(field)
		return slices.IndexFunc(s.savedFields, func(saved savedField) bool { return saved.meaning == meaning })
	})
	b := flow.ReadBatch(r.Changed(func(r *checkpoint.Reader, w *checkpoint.Writer) {
		r.Pick(w.Encoded(r.Encoded(flow.ChangeHead)), places)
	}), s.Kinds[:width])
	if b.Len() == 0 {
		return b
	}
	first, last := slices.Min(b.Times), slices.Max(b.Times)
	if !timed {
		last = plan.Forever
	}
	for c, field := range s.Shape.Fields[:width] {
		if places[c] < 0 {
			s.LacksThrough = max(s.LacksThrough, last)
		}
		if lacks := places[c] < 0 || s.savedFields[places[c]].lacked && first <= s.LacksThrough; lacks && !slices.Contains(s.Lacking, field) {
			s.Lacking = append(s.Lacking, field)
		}
	}
	return b
}

func (t *timeline) Save(to checkpoint.Scope) {
	to.Write("numbers").Int(t.largest).Int(t.progress).Int(int64(t.file.number)).Int(t.file.largest).End()
	t.held.save(to, "held")
	if t.jumped.Len() > 0 {
		t.jumped.Times[0] = t.jumped.Columns[t.timeColumn()].Ints[0]
		flow.WriteBatch(to.Write("jumped"), t.jumped, 0)
	}
}

func (t *timeline) Restore(from checkpoint.Scope) {
	for r := from.Read("held"); r.HasRows(); { // All may not fit in memory.
		t.held.putAll(t.ReadRows(r.NextBlock(), len(t.Kinds)))
	}
	t.jumped = t.readFields(from.Read("jumped"), len(t.Kinds), false)
	t.HasUntimed = t.HasUntimed || t.jumped.Len() > 0
	if r := from.Read("numbers"); r.Next() {
		file := int64(t.file.number)
		r.Ints(&t.largest, &t.progress, &file, &t.file.largest)
		t.file.number, t.newest = int(file), max(t.newest, t.largest)
	}
}

// Marks is how far the partitions of one endpoint have been read.
type Marks struct {
	Resumable bool // its partitions come back after a crash
	all       []*connector.Mark
	moved     bool

	Listener func([]connector.Mark) error // see connector.Settings.WhenStored; may be nil
}

// ReadMarks returns the marks that were saved in a part, if any were.
func ReadMarks(r *checkpoint.Reader) *Marks {
	m := &Marks{}
	for r.Next() {
		m.all = append(m.all, &connector.Mark{Number: int(r.Int()), Name: r.Text(), Position: r.Text()})
	}
	return m
}

// Save writes the marks.
func (m *Marks) Save(w *checkpoint.Writer) {
	m.moved = false
	for _, mark := range m.all {
		w.Int(int64(mark.Number)).Text(mark.Name).Text(mark.Position).End()
	}
}

// HaveMoved reports whether a mark has changed since they were saved.
func (m *Marks) HaveMoved() bool { return m.moved }

// List returns the marks.
func (m *Marks) List() []connector.Mark {
	return plan.Map(m.all, func(mark *connector.Mark) connector.Mark { return *mark })
}

func (m *Marks) find(p connector.Partition) *connector.Mark {
	if at := slices.IndexFunc(m.all, func(mark *connector.Mark) bool { return mark.Number == p.Number && mark.Name == p.Name }); at >= 0 {
		return m.all[at]
	}
	return nil
}

// marker returns the function that moves a partition's mark. It has none until it gives a position.
func (m *Marks) marker(p connector.Partition) func(position string) {
	var mark *connector.Mark
	move := func(position string) {
		if position == "" {
			return
		}
		if mark == nil {
			if mark = m.find(p); mark == nil {
				mark = &connector.Mark{Number: p.Number, Name: p.Name}
				m.all = append(m.all, mark)
			}
		}
		m.moved, mark.Position = m.moved || position != mark.Position, position
	}
	if p.Position != "" && m.find(p) == nil {
		move(p.Position)
	}
	return move
}

// allFeeds is saved as the number left of a chain that is at its last, and whose earlier ones may grow.
const allFeeds = math.MaxInt32

// Save implements Stateful.
func (c *Chain) Save(to checkpoint.Scope) {
	left, leading := len(c.feeds), true
	if c.pausesAtEnd() {
		left = allFeeds
	}
	if len(c.feeds) > 0 {
		if first, ok := c.feeds[0].(*link); ok {
			leading = first.leading
		}
	}
	to.Write("numbers").Int(int64(left)).Bool(leading).Int(c.before.time).Int(c.current.time).End()
	for name, e := range c.endings() {
		w := to.Write(name)
		for row, count := range e.rows.All() {
			flow.Change{Time: e.time, Weight: count, Row: row}.Write(w, "").End()
		}
	}
}

func (c *Chain) endings() iter.Seq2[string, *ending] {
	return func(yield func(string, *ending) bool) {
		_ = yield("before", &c.before) && yield("current", &c.current) && yield("ahead", &c.ahead)
	}
}

// Restore implements Stateful.
func (c *Chain) Restore(from checkpoint.Scope) {
	r := from.Read("numbers")
	r.Next()
	left, reading := int(r.Int()), 0
	if c.feeds = c.feeds[max(0, len(c.feeds)-left):]; left == allFeeds {
		reading = len(c.feeds) - 1
	}
	if leading := r.Bool(); len(c.feeds) > 0 {
		if l, ok := c.feeds[reading].(*link); ok {
			l.leading = leading
		}
	}
	c.before.time, c.current.time = r.Int(), r.Int()
	for name, e := range c.endings() {
		rows := c.readFields(from.Read(name), len(c.record.Kinds), false)
		for i := range rows.Len() {
			e.time = rows.Times[i]
			e.rows.Add(c.encode(rows, i), rows.Weight(i))
		}
	}
}

// Save implements Stateful.
func (t *Tracker) Save(to checkpoint.Scope) {
	to.Write("numbers").Int(t.progress).End()
	w := to.Write("partitions")
	for i, p := range t.partitions {
		w.Int(int64(p.Number)).Text(p.Name).Bool(p.ended).Bool(p.isPastOverlap()).End()
		own := to.In(fmt.Sprint("partition#", i+1))
		p.timeline.Save(own)
		p.port.Save(own, "waiting")
		p.saveDoubted(own)
	}
}

func (p *partition) saveDoubted(to checkpoint.Scope) {
	if p.doubted.Len() > 0 {
		flow.WriteBatch(to.Write("ahead"), p.doubted, 0)
	}
}

func (t *Tracker) restoreDoubted(p *partition, from checkpoint.Scope) {
	p.doubted = t.readFields(from.Read("ahead"), len(t.chain.record.Kinds), false)
	t.doubts.rows, t.HasUntimed = t.doubts.rows+p.doubted.Len(), t.HasUntimed || p.doubted.Len() > 0
}

func (p *partition) isPastOverlap() bool {
	if records, ok := p.records.(*link); ok {
		return !records.leading
	}
	return p.pastOverlap
}

// Restore implements Stateful. A partition waits for its reader to join again, unless none can.
func (t *Tracker) Restore(from checkpoint.Scope) {
	if r := from.Read("numbers"); r.Next() {
		r.Ints(&t.progress)
	}
	for r := from.Read("partitions"); r.Next(); {
		p := t.addPartition(len(t.partitions))
		p.Number, p.Name = int(r.Int()), r.Text()
		p.ended, p.pastOverlap = r.Bool() || !t.marks.Resumable, r.Bool()
		p.idle = p.ended
		own := from.In(fmt.Sprint("partition#", len(t.partitions)))
		p.timeline.Restore(own)
		p.port.Refill(t.ReadRows(own.Read("waiting"), len(t.Kinds)))
		t.restoreDoubted(p, own)
		t.HasUntimed = t.HasUntimed || t.Unordered && p.port.Waiting() > 0
	}
	t.restored = true
}

// adopt takes over the timeline of a source that had only one partition, if it had.
func (t *Tracker) adopt(from checkpoint.Scope) {
	if from.Read("numbers").Next() {
		p := t.addPartition(0)
		p.timeline.Restore(from)
		p.ended, p.idle, t.progress = true, true, p.timeline.progress
	}
}

// Save implements Stateful.
func (l *Literals) Save(to checkpoint.Scope) {
	w := to.Write("parts")
	for i, part := range l.parts {
		w.Int(part.progress).End()
		flow.WriteBatch(to.Write(fmt.Sprint("rows", i+1)), part.rows, part.next)
	}
}

// Restore implements Stateful.
func (l *Literals) Restore(from checkpoint.Scope) {
	for r := from.Read("parts"); r.Next(); {
		rows := l.stream.readFields(from.Read(fmt.Sprint("rows", len(l.parts)+1)), len(l.Kinds), false)
		l.parts, l.stream.HasUntimed = append(l.parts, literalPart{rows: rows, progress: r.Int()}), true
	}
}

func (c *changelog) Save(to checkpoint.Scope) {
	w := to.Write("rows")
	for key := range c.keys.All() {
		flow.Change{Weight: c.held[key].copies, Row: c.rows.Get(c.held[key].row)}.Write(w, "").End()
	}
}

func (c *changelog) Restore(from checkpoint.Scope) {
	rows := c.stream.ReadRows(from.Read("rows"), len(c.stream.Kinds))
	c.Muted(func() {
		for i := range rows.Len() {
			key := c.insert(rows, i)
			c.held[key].copies = rows.Weight(i)
		}
	})
}

func (r *retimer) Save(to checkpoint.Scope) {
	if r.timeline.Save(to); r.guard != nil {
		r.guard.partitions[0].saveDoubted(to)
	}
	r.Outlet.Save(to.Write("outlet")).End()
}

func (r *retimer) Restore(from checkpoint.Scope) {
	if r.timeline.Restore(from); r.guard != nil {
		r.guard.restoreDoubted(r.guard.partitions[0], from)
	}
	if saved := from.Read("outlet"); saved.Next() {
		r.Outlet.Restore(saved)
		r.timeline.Restored = append(r.timeline.Restored, r.Outlet)
	}
}
