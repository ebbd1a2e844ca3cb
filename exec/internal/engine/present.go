package engine

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/history"
	"github.com/streamsql/streamsql/uda"
)

// present is what a setup reads of the engine's own, all at one cut: views, histories, and the schema sys.
//
// Views and tables are read in place, so that a look-up finds an index, and meanwhile no one can change them. A read that
// takes longer than a copy would is begun again on one.
type present struct {
	*setup
	hubs      map[*plan.Table]*source.Hub
	rows      map[*plan.Table]tables.Rows
	histories map[*plan.Table]*recalled
	locked    []*source.View
	cuts      []func() // each stops a Hub.KeepCuts
	since     time.Time
	isCopied  bool
	copies    []tables.Rows
}

// recalled is the rows of a stream's history.
type recalled struct {
	cursor   *history.Cursor
	accepted *vector.Batch
	fields   []types.Column
}

// errSlow ends an attempt that is to be made again on copies.
var errSlow = errors.New("the read is slow")

// find returns the hubs that the snapshots are of, and fills those of the schema sys.
func (p *present) find() (hubs []*source.Hub) {
	if len(p.Snapshots) == 0 {
		return nil
	}
	p.hubs, p.rows = map[*plan.Table]*source.Hub{}, map[*plan.Table]tables.Rows{}
	var system *system
	for _, table := range p.Snapshots {
		if table.IsSystem {
			if system == nil {
				system = p.newSystem(p.ctx)
			}
			p.rows[table] = system.table(table)
			continue
		}
		hub := p.hubAt(table.Of)
		if hub == nil && p.engine.Names() != p.turn.names {
			diag.Must(errStale)
		} else if hub == nil {
			diag.Must(diag.Errorf(table.Pos, "%s is read here before it is declared", table.Name).WithHint("put its declaration first"))
		}
		if p.hubs[table], hubs = hub, append(hubs, hub); hub.View == nil {
			p.cuts = append(p.cuts, hub.KeepCuts())
		}
	}
	return hubs
}

// take returns the rows for a job that is about to run. It releases the hold, unless the job has rows for held streams.
func (p *present) take(j *dataflow.Job, hold *dataflow.Hold) map[*plan.Table]tables.Rows {
	if p.isCopied {
		return p.rows
	}
	// Locks are taken in one order.
	for _, table := range slices.SortedFunc(maps.Keys(p.hubs), byName) {
		p.open(table, p.hubs[table])
	}
	if !p.givesStreams() {
		hold.Release()
	}
	if len(p.locked) > 0 && !p.canRepeat() {
		p.copyViews()
	}
	for table := range p.histories {
		if !table.Streamed {
			p.load(j, table)
		}
	}
	p.since = time.Now()
	return p.rows
}

func byName(a, b *plan.Table) int { return cmp.Compare(a.Name, b.Name) }

func (p *present) open(table *plan.Table, hub *source.Hub) {
	if v := hub.View; v != nil && !slices.Contains(p.locked, v) {
		v.Lock()
		p.locked = append(p.locked, v)
	}
	if _, err := hub.Failure(); p.hubAt(table.Of) != hub || !slices.Equal(hub.Bound().Shown(), table.Columns) {
		diag.Must(errStale)
	} else if err != nil && hub.View != nil {
		diag.Must(diag.LosesState.Errorf(table.Pos, "%s cannot be read: %s", table.Name, firstLine(err)).
			WithHint("sys.queries has the whole error; mend the cause, and start it again with CREATE OR REPLACE"))
	}
	if hub.View != nil {
		p.rows[table] = hub.View.Rows
		return
	}
	if p.histories == nil {
		p.histories = map[*plan.Table]*recalled{}
	}
	p.histories[table] = new(recalled)
	p.histories[table].cursor, p.histories[table].accepted, p.histories[table].fields = hub.History()
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

// load reads a history that a statement goes through more than once.
func (p *present) load(j *dataflow.Job, table *plan.Table) {
	rows := uda.NewRows(nil, table.Columns)
	j.Env.TrackStore("the history of "+table.Name, "name it once, and first in FROM", rows.Bytes)
	for row := range p.provide(table) {
		if rows.Add(row); rows.Len()%(1<<14) == 0 {
			j.Env.Poll()
		}
	}
	p.rows[table] = rows
}

// provide yields the rows of a history, or of a transaction.
func (p *present) provide(table *plan.Table) iter.Seq[[]types.Value] {
	return func(yield func([]types.Value) bool) {
		row := make([]types.Value, len(table.Columns))
		for b := range p.batches(table) {
			for i := range b.Len() {
				if b.Load(i, row); !yield(row) {
					return
				}
			}
			diag.Must(context.Cause(p.ctx))
		}
	}
}

func (p *present) batches(table *plan.Table) iter.Seq[*vector.Batch] {
	h := p.histories[table]
	if h == nil {
		return slices.Values(p.provided[table])
	}
	stream := p.hubs[table].Bound()
	shown := func(b *vector.Batch, fields []types.Column) *vector.Batch {
		return &vector.Batch{Columns: source.Fit(b, fields, stream).Columns[stream.FirstShown:][:len(table.Columns)], Times: b.Times}
	}
	return func(yield func(*vector.Batch) bool) {
		for h.cursor != nil && !h.cursor.IsDone() {
			rows, fields, _, err := h.cursor.Next()
			if diag.Must(err); !yield(shown(rows, fields)) {
				return
			}
		}
		yield(shown(h.accepted, h.fields))
	}
}

// canRepeat reports whether an attempt leaves no trace.
func (p *present) canRepeat() bool {
	_, others := plan.Split(p.script.Setup, func(s *plan.Statement) bool { return isRead(s) && plan.CopyTarget(s.Source) == nil })
	return others == nil && len(p.script.Tables) == 0 && p.histories == nil && len(p.script.Prints) == len(p.script.Setup)
}

// checkPatience aborts a read that has kept others waiting for long, once it has what it needs to go on alone. What has spilled takes too long to copy.
func (p *present) checkPatience(j *dataflow.Job) {
	const patience, toCopyRow = 10 * time.Millisecond, 100 * time.Nanosecond
	if p.isCopied || p.since.IsZero() || time.Since(p.since) < patience || len(p.locked)+len(p.script.Earlier) == 0 || !p.canRepeat() {
		return
	}
	count, spilled := 0, int64(0)
	for _, v := range p.locked {
		count, spilled = count+v.Rows.Len(), spilled+v.Rows.DiskBytes()
	}
	for _, table := range p.script.Earlier {
		rows := j.Machine.Rows(table)
		count, spilled = count+rows.Len(), spilled+rows.DiskBytes()
	}
	if spilled > 0 || time.Since(p.since) < time.Duration(count)*toCopyRow {
		return
	}
	if p.copyViews(); p.rows == nil {
		p.rows = map[*plan.Table]tables.Rows{}
	}
	for _, table := range p.script.Earlier {
		p.rows[table] = p.copyOf(j.Machine.Rows(table))
	}
	p.isCopied = true
	diag.Must(errSlow)
}

func (p *present) copyOf(rows tables.Rows) tables.Rows {
	p.copies = append(p.copies, rows.Copy())
	return p.copies[len(p.copies)-1]
}

func (p *present) copyViews() {
	for _, v := range p.locked {
		copied := p.copyOf(v.Rows)
		for table, rows := range p.rows {
			if rows == v.Rows {
				p.rows[table] = copied
			}
		}
	}
	p.unlock()
}

func (p *present) unlock() {
	for _, v := range p.locked {
		v.Unlock()
	}
	p.locked = nil
}

func (p *present) close() {
	for _, rows := range p.copies {
		rows.Close()
	}
	for _, stop := range p.cuts {
		stop()
	}
	for _, h := range p.histories {
		if h.cursor != nil {
			h.cursor.Close()
		}
	}
}
