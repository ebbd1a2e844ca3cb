package dataflow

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

// loader fills a job's tables, from their files and by the statements on tables.
type loader struct {
	*Job
	loads  map[*plan.Statement]func() (rows int)
	files  map[*plan.Table]tableRows // those that are streamed, until they are
	origin vector.Origin             // of the statement that is running
	record flow.BadRow               // where the row that a file last gave came from
}

// openTables opens the files that tables are read from, and returns a function that reads those of
// SOURCE. Those of LOAD wait for their statements.
func (l *loader) openTables() (load func()) {
	var loads []func() int
	l.files = map[*plan.Table]tableRows{}
	for _, table := range l.Script.Tables {
		switch read := l.TableReading(table); {
		case read.Used == nil || l.Recovery.Has(table):
		case table.Streamed:
			l.files[table] = l.openRows(table, read)
		default:
			loads = append(loads, l.openTable(table, read))
		}
	}
	l.loads = map[*plan.Statement]func() int{}
	for _, statement := range l.Script.Setup {
		if statement.Action == plan.Load && !l.Recovery.Ran(statement.Source) {
			l.loads[statement] = l.openTable(statement.Table, loadReading(statement))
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

func (l *loader) openRows(table *plan.Table, read Reading) tableRows {
	shape := source.NewShape(l.Env, &l.Stats, table.Columns, read.Used)
	var feeds []source.Feed
	for _, e := range read.Endpoints {
		feeds = append(feeds, plan.Map(l.OpenReaders(e, read.Schema, l.ReadSettings(), false), shape.Records)...)
	}
	return func(yield func([]types.Value) bool) {
		row := make([]types.Value, len(table.Columns))
		for _, feed := range feeds {
			for b, _, err := l.next(feed); !errors.Is(err, io.EOF); b, _, err = l.next(feed) {
				diag.Must(err)
				for i := range b.Len() {
					for column, field := range shape.Fields {
						row[field] = b.Columns[column].At(i)
					}
					l.record.Origin, l.record.Raw = b.Origin(i), b.RawAt(i)
					if l.Stats.Unused--; !yield(row) {
						return
					}
				}
				l.Env.Poll()
			}
		}
	}
}

func (l *loader) openTable(table *plan.Table, read Reading) (load func() int) {
	rows := l.openRows(table, read)
	return func() (count int) {
		for row := range rows {
			if err := l.Machine.Insert(table, row); err == nil {
				count++
			} else if bad := (&flow.BadRow{Origin: l.record.Origin, Raw: l.record.Raw, Err: err}); !l.Env.Reject(bad) {
				diag.Must(bad)
			}
		}
		return count
	}
}

// scanFile implements tables.Host.ScanFile.
func (l *loader) scanFile(table *plan.Table) tableRows {
	if table.Of.File != nil {
		return l.Provide(table)
	}
	rows, isOpen := l.files[table]
	if delete(l.files, table); !isOpen {
		rows = l.openRows(table, l.TableReading(table))
	}
	return rows
}

// setUp runs the statements on tables. A failure in one is a fault of the script, so it is never skipped.
func (l *loader) setUp() {
	compiler := l.Machine.Compiler()
	for _, statement := range l.Script.Setup {
		if l.Recovery.Ran(statement.Source) {
			continue
		}
		if statement.Action == plan.Load {
			count := l.loads[statement]()
			*compiler.Scope().Slot(l.Script.Code), l.Changed = types.FromBool(count == 0), l.Changed+int64(count)
			continue
		}
		if statement.Action == plan.Feed {
			l.origin = l.originOf(statement, l.origin)
		}
		if fault := l.Machine.Atomically(compiler.Statement(statement, l.Script.Code)); fault != nil {
			if len(fault.Context) > 1 {
				fault.Context = append(fault.Context, "called from the statement at "+statement.Source.Position().Place())
			}
			diag.Must(&flow.BadRow{Err: fault.Err, Context: fault.Context})
		}
		if l.Env.Work(1); statement.Table != nil {
			l.Changed += int64(l.Machine.Changed())
		}
	}
}

// originOf returns the origin that the rows of a statement count on from. One on the same line as the
// last goes on from that, so that no two rows share an origin.
func (l *loader) originOf(statement *plan.Statement, last vector.Origin) vector.Origin {
	file, line, _ := statement.Source.Location()
	if origin := l.Env.Origin(file, int64(line), flow.RecordedDialect(statement.Stream)); origin.File() != last.File() {
		return origin
	}
	return last
}

func (l *loader) emitFromSetup(statement *plan.Statement, row []types.Value) {
	switch in := l.Inputs[statement.Stream]; {
	case statement.Action == plan.Print:
		l.Outputs.print(nil, statement, row, 0)
	case statement.Action == plan.Advance && row[0].Null:
		diag.Must(diag.Errorf(statement.Source.Position(), "time cannot be advanced to NULL"))
	case l.Give != nil:
		l.Give(statement, row)
	case in == nil: // No query reads the stream.
	case statement.Action == plan.Feed:
		l.origin++
		in.Literals.Add(row, l.origin)
	default:
		in.Literals.Advance(row[0].N)
	}
}
