package exec

import (
	"errors"
	"io"
	"iter"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// openTables opens the files that tables are read from, and returns a function that reads those of
// SOURCE. Those of LOAD wait for their statements.
func (r *run) openTables() (load func()) {
	var loads []func() int
	r.files = map[*plan.Table]tableRows{}
	for _, table := range r.script.Tables {
		switch read := r.tableReading(table); {
		case read.used == nil || r.isRestored(table):
		case table.Streamed:
			r.files[table] = r.openRows(table, read)
		default:
			loads = append(loads, r.openTable(table, read))
		}
	}
	r.loads = map[*plan.Statement]func() int{}
	for _, statement := range r.script.Setup {
		if statement.Action == plan.Load && !r.meaning.isOld(statement.Source) {
			r.loads[statement] = r.openTable(statement.Table, loadReading(statement))
		}
	}
	return func() {
		for _, load := range loads {
			load()
		}
	}
}

// tableRows yields the records of a table's source, each with a value for every column that is used.
// A row is valid until the next.
type tableRows = iter.Seq[[]types.Value]

func (r *run) openRows(table *plan.Table, read reading) tableRows {
	shape := source.NewShape(r.env, &r.stats, table.Columns, read.used)
	var feeds []source.Feed
	for _, e := range read.endpoints {
		feeds = append(feeds, plan.Map(r.openReaders(e, read.schema, r.readSettings(), false), shape.Records)...)
	}
	return func(yield func([]types.Value) bool) {
		row := make([]types.Value, len(table.Columns))
		for _, feed := range feeds {
			for b, _, err := feed.Next(); !errors.Is(err, io.EOF); b, _, err = feed.Next() {
				must(err)
				for i := range b.Len() {
					for column, field := range shape.Fields {
						row[field] = b.Columns[column].At(i)
					}
					if !yield(row) {
						return
					}
				}
				r.env.Poll()
			}
		}
	}
}

func (r *run) openTable(table *plan.Table, read reading) (load func() int) {
	rows := r.openRows(table, read)
	return func() (count int) {
		for row := range rows {
			r.machine.Insert(table, row)
			count++
		}
		return count
	}
}

// scanFile implements tables.Host.ScanFile.
func (r *run) scanFile(table *plan.Table) tableRows {
	rows, isOpen := r.files[table]
	if delete(r.files, table); !isOpen {
		rows = r.openRows(table, r.tableReading(table))
	}
	return rows
}

// setUp runs the statements on tables. A failure in one is a fault of the script, so it is never skipped.
func (r *run) setUp() {
	compiler := r.machine.Compiler()
	for _, statement := range r.script.Setup {
		if r.meaning.isOld(statement.Source) {
			continue
		}
		if statement.Action == plan.Load {
			*compiler.Scope().Slot(r.script.Code) = types.FromBool(r.loads[statement]() == 0)
			continue
		}
		if statement.Action == plan.Feed {
			r.origin = r.originOf(statement, r.origin)
		}
		if fault := r.machine.Atomically(compiler.Statement(statement, r.script.Code)); fault != nil {
			if len(fault.Context) > 1 {
				fault.Context = append(fault.Context, "called from the statement at "+statement.Source.Position().Place())
			}
			must(&flow.BadRow{Err: fault.Err, Context: fault.Context})
		}
		r.env.Work(1)
	}
}

// originOf returns the origin that the rows of a statement count on from. One on the same line as the
// last goes on from that, so that no two rows share an origin.
func (r *run) originOf(statement *plan.Statement, last vector.Origin) vector.Origin {
	file, line, _ := statement.Source.Location()
	if origin := r.env.Origin(file, int64(line)); origin.File() != last.File() {
		return origin
	}
	return last
}

func (r *run) emitFromSetup(statement *plan.Statement, row []types.Value) {
	switch in := r.inputs[statement.Stream]; {
	case statement.Action == plan.Print:
		r.outputs.print(nil, statement, row, 0)
	case statement.Action == plan.Advance && row[0].Null:
		must(diag.Errorf(statement.Source.Position(), "time cannot be advanced to NULL"))
	case r.give != nil:
		r.give(statement, row)
	case in == nil: // No query reads the stream.
	case statement.Action == plan.Feed:
		r.origin++
		in.literals.Add(row, r.origin)
	default:
		in.literals.Advance(row[0].N)
	}
}
