package source

import (
	"cmp"
	"slices"
	"time"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// remembered is how many deleted keys, or else events, a change feed keeps to know a repeat by.
const remembered = 1 << 16

// changeFeed is the changelog of a relation that follows Debezium's events, which come at least once.
//
// With a key, each row has the position of its last change in its _op, and an event from before that
// is dropped. Where that is not known the event is applied, and the rest of the repeated run then
// brings the row up to date again. With no key, applying twice would count twice, and equal rows are
// in no order, so events are known by their IDs.
type changeFeed struct {
	*changelog
	recent    recent          // deleted keys or, with no key, the events' IDs
	truncated decode.Position // by the latest truncation
	removed   removal
	table     int64 // of the last event

	// These serve a relation with no key.
	forgotten decode.Position // just past the events that have left recent
	snapshot  decode.Position // of the last row that a snapshot gave
	run       int64           // moves on whenever a snapshot has ended or starts again

	row, old []types.Value
	single   *vector.Batch
	key      []byte
}

// removal is the row that the last record removed, if it did. The next may need its large values.
type removal struct {
	row      string
	op       byte
	position decode.Position
}

func newChangeFeed(c *changelog) *changeFeed {
	kinds := c.stream.Kinds
	return &changeFeed{changelog: c, row: make([]types.Value, len(kinds)), old: make([]types.Value, len(kinds)), single: vector.NewBatch(kinds)}
}

func (c *changeFeed) bytes() int64 { return c.changelog.bytes() + c.recent.bytes() }

func (c *changeFeed) Push(b *vector.Batch) {
	for i, op := range b.Columns[c.opColumn].Texts {
		e, previous := decode.ParseEvent(op), c.removed
		switch c.removed = (removal{}); {
		case !decode.IsEvent(op): // It is from a source in another format.
			c.apply(b, i)
		case e.Position.Precedes(c.truncated):
		case e.Op == 't' && e.Table != 0 && c.table != 0 && e.Table != c.table:
			c.reject(b, i, "this truncates another table than the one that the event before it changed", "give "+c.stream.Name+" the events of one table")
		case len(c.stream.PrimaryKey) == 0:
			c.applyOnce(&e, b, i, previous)
		case e.Op == 't':
			c.truncate(e.Position, b.Times[i])
		default:
			c.table = e.Table
			c.applyByKey(&e, b, i, previous)
		}
	}
}

func (c *changeFeed) applyByKey(e *decode.Event, b *vector.Batch, i int, previous removal) {
	c.key = append(c.key[:0], c.keyOf(b, i)...)
	id := c.keys.Find(c.key)
	last, wasDeleted := c.recent.find(c.key)
	if id >= 0 {
		last.position = c.positionOf(id)
	}
	isNull := func(column int) bool { return b.Columns[column].At(i).Null }
	switch {
	case e.Position.Precedes(last.position):
	case e.Op == 'd' && id < 0 && slices.ContainsFunc(c.keyColumns, isNull):
		c.reject(b, i, "this delete lacks the PRIMARY KEY of "+c.stream.Name+" in its before", "declare the table's own primary key, or give the table REPLICA IDENTITY FULL")
	case !e.Removes && len(e.Unchanged) == 0 && slices.ContainsFunc(c.keyColumns, isNull):
		c.reject(b, i, "this event has no value for the PRIMARY KEY of "+c.stream.Name, "name the key's columns as the table does")
	case e.Removes && (id >= 0 || e.Op == 'd'):
		if id >= 0 {
			c.take(e, id, b.Times[i])
		}
		if c.recent.set(c.key, trace{position: e.Position}); c.recent.keys.Len() > remembered {
			c.recent.dropOldest()
		}
	case e.Removes:
	case len(e.Unchanged) > 0 && wasDeleted && (e.Op == 'u' || e.ID == "") && !previous.leadsTo(e): // Only a repeat builds on a row that has gone.
	case id >= 0 && !previous.leadsTo(e):
		c.add(e, b, i, c.rows.Get(c.held[id].row))
	default:
		c.recent.remove(c.key)
		c.add(e, b, i, previous.rowFor(e))
	}
}

// leadsTo reports whether an event gives the removed row anew. A change of key comes as a delete and a create.
func (r removal) leadsTo(e *decode.Event) bool {
	return r.op == 'u' && e.Paired || r.op == 'd' && e.Op == 'c' && r.position == e.Position
}

func (r removal) rowFor(e *decode.Event) string {
	if !r.leadsTo(e) {
		return ""
	}
	return r.row
}

// applyOnce applies an event to a relation with no key.
func (c *changeFeed) applyOnce(e *decode.Event, b *vector.Batch, i int, previous removal) {
	const whole = "declare the table's key as PRIMARY KEY (…), or give the table REPLICA IDENTITY FULL"
	if c.isRepeat(e) {
		return
	}
	// The connector starts a snapshot afresh if it was stopped during one, or is told to.
	if e.Op == 'r' && e.Snapshot == decode.FirstOfSnapshot && e.Table == c.table && e.Position.Offset != c.snapshot.Offset {
		c.clear(decode.Position{}, b.Times[i])
	}
	if c.table = e.Table; e.Op == 'r' {
		c.snapshot = e.Position
	}
	if e.Op != 'r' || e.Snapshot == decode.LastOfSnapshot {
		c.run++
	}
	switch {
	case e.Op == 't':
		c.truncate(e.Position, b.Times[i])
	case e.Op == 'r' && e.Snapshot == decode.IncrementalSnapshot:
		c.reject(b, i, "an incremental snapshot gives rows again, and "+c.stream.Name+" has no key to know them by", "declare the table's key as PRIMARY KEY (…)")
	case e.Op == 'u' && !e.Removes && !e.Paired:
		c.reject(b, i, "this update has no before, and "+c.stream.Name+" has no key to find the old row by", whole)
	case e.Removes:
		if id := c.keys.Find(c.keyOf(b, i)); id >= 0 && len(e.Unchanged) == 0 {
			c.take(e, id, b.Times[i])
			return
		}
		bad := c.absent(b, i)
		bad.Err.Hint = whole + "; and start from a snapshot"
		c.Drop(bad)
	case e.Paired && !previous.leadsTo(e): // An update is bad as a whole.
	default:
		c.add(e, b, i, previous.rowFor(e))
	}
}

// isRepeat reports whether an event has come before, and remembers it if not.
func (c *changeFeed) isRepeat(e *decode.Event) bool {
	if e.ID == "" {
		return false
	}
	c.key = append(append(c.key[:0], e.ID...), byte(types.FromBool(e.Removes).N))
	earlier, seen := c.recent.find(c.key)
	if seen && e.Snapshot == decode.FirstOfSnapshot {
		c.run++
	}
	if seen && !c.isTwin(e, earlier) || e.Position.Precedes(c.forgotten) {
		return true
	}
	c.recent.set(c.key, trace{e.Position, e.Made, c.run})
	c.forget(e.Position)
	return false
}

// forget drops the oldest IDs. Offsets do not tell which of two transactions came first, so none goes
// before one that was committed later has come.
func (c *changeFeed) forget(now decode.Position) {
	for ; c.recent.keys.Len() > remembered; c.recent.dropOldest() {
		past := c.recent.oldest().position
		if past.Log != now.Log {
			continue
		}
		if past.Committed >= now.Committed {
			return
		}
		if past.Offset[2]++; past.Log == c.forgotten.Log {
			past.Committed = max(past.Committed, c.forgotten.Committed)
			if slices.Compare(past.Offset[:], c.forgotten.Offset[:]) < 0 {
				past.Offset = c.forgotten.Offset
			}
		}
		c.forgotten = past
	}
}

// isTwin reports whether an event with the ID of an earlier one is another row with the same values.
// The rows of a snapshot share a position, and so may those of PostgreSQL's COPY. The connector makes
// those within moments of each other, and a repeat only after it has been started again.
func (c *changeFeed) isTwin(e *decode.Event, earlier trace) bool {
	if e.Op == 'r' {
		return earlier.run == c.run && (e.Made == 0 || e.Made != earlier.made)
	}
	return e.Op == 'c' && e.Position.Offset[2] == decode.AnyRow && earlier.made < e.Made && e.Made-earlier.made < time.Second.Microseconds()
}

// add inserts the row of an event, with its unchanged values from an old row, which is empty if there is none.
func (c *changeFeed) add(e *decode.Event, b *vector.Batch, i int, old string) {
	b.Load(i, c.row)
	if len(e.Unchanged) > 0 {
		if old == "" {
			c.reject(b, i, "this leaves out the unchanged value of "+c.stream.Stream.Fields[e.Unchanged[0]].Name+", and "+c.stream.Name+" has no earlier row to take it from",
				"start from a snapshot, or give the table REPLICA IDENTITY FULL")
			return
		}
		state.DecodeRow(old, c.stream.Kinds, c.old)
		for _, field := range e.Unchanged {
			column := slices.Index(c.stream.Shape.Fields, field)
			c.row[column] = c.old[column]
		}
	}
	// A transaction that was open when a snapshot began comes after it, with a lower offset.
	c.row[c.opColumn].S = "+"
	if e.Op != 'r' && e.Position.Log != 0 {
		c.buffer = (&decode.Event{Position: e.Position}).Append(c.buffer[:0])
		c.row[c.opColumn].S = string(c.buffer)
	}
	c.single.Truncate(0)
	c.single.Append(c.row, b.Times[i], 1, b.Origin(i))
	c.single.SetLastRaw(b.RawAt(i))
	c.insert(c.single, 0)
}

func (c *changeFeed) positionOf(id int32) decode.Position {
	state.DecodeRow(c.rows.Get(c.held[id].row), c.stream.Kinds[:c.opColumn+1], c.old)
	return decode.ParseEvent(c.old[c.opColumn].S).Position
}

// take removes a copy of a row for an event.
func (c *changeFeed) take(e *decode.Event, id int32, time int64) {
	c.removed = removal{c.rows.Get(c.held[id].row), e.Op, e.Position}
	c.remove(id, time)
}

func (c *changeFeed) truncate(at decode.Position, time int64) {
	c.truncated = at
	c.clear(at, time)
}

// clear removes all rows but those from after a position, which another partition may have given early.
func (c *changeFeed) clear(at decode.Position, time int64) {
	ids := slices.DeleteFunc(slices.Collect(c.keys.All()), func(id int32) bool { return at.Precedes(c.positionOf(id)) })
	// Ids differ after a checkpoint, so they must not decide the order.
	slices.SortFunc(ids, func(a, b int32) int { return cmp.Compare(c.keys.Key(a), c.keys.Key(b)) })
	for _, id := range ids {
		for range c.held[id].copies {
			c.remove(id, time)
		}
	}
	if c.keys.Len() == 0 {
		c.keys, c.rows, c.held = state.Index{}, state.Heap{}, nil
	}
}

func (c *changeFeed) reject(b *vector.Batch, i int, cause, hint string) {
	c.Drop(&flow.BadRow{Time: b.Times[i], Origin: b.Origin(i), Raw: b.RawAt(i), Err: &diag.Error{Cause: cause, Hint: hint}})
}

// Save implements Stateful.
func (c *changeFeed) Save(to checkpoint.Scope) {
	c.changelog.Save(to)
	w := to.Write("numbers")
	for _, position := range []decode.Position{c.truncated, c.forgotten, c.snapshot, c.removed.position} {
		writePosition(w, position)
	}
	w.Int(c.table).Int(c.run).Int(int64(c.removed.op)).End()
	if c.removed.row != "" {
		flow.Change{Weight: 1, Row: c.removed.row}.Write(to.Write("removed"), "").End()
	}
	c.recent.save(to.Write("recent"))
}

// Restore implements Stateful.
func (c *changeFeed) Restore(from checkpoint.Scope) {
	c.changelog.Restore(from)
	if r := from.Read("numbers"); r.Next() {
		c.truncated, c.forgotten, c.snapshot, c.removed.position = readPosition(r), readPosition(r), readPosition(r), readPosition(r)
		c.table, c.run, c.removed.op = r.Int(), r.Int(), byte(r.Int())
	}
	if rows := c.stream.readFields(from.Read("removed"), len(c.stream.Kinds), false); rows.Len() > 0 {
		c.removed.row = string(state.AppendFrom(nil, rows.Columns, 0))
	}
	c.recent.restore(from.Read("recent"))
}
