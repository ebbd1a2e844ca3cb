package bind

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
)

func (b *binder) stream(d *ast.CreateStream) *plan.Stream { return b.streamAt(d, d.Name.Pos) }

// streamAt binds a stream together with all that feeds it, since that may decide its time.
func (b *binder) streamAt(d *ast.CreateStream, use diag.Pos) *plan.Stream {
	if stream := b.streams[d]; stream != nil {
		return stream
	}
	defer b.enter(d, use)()
	stream := &plan.Stream{
		Name: d.Name.Text, Pos: d.Name.Pos, TimeField: -1, Clock: plan.Clock{Type: types.Int},
		Changelog: d.Changelog, Sources: d.Sources, Target: d.Target, Inferred: d.Inferred, IsView: d.Materialized,
	}
	own, defining := b.scopeOf(b.names), (*relation)(nil)
	if d.As != nil {
		defining = own.query(d.As, columnTypes(d.Columns))
	}
	stream.Fields = declaredColumns(d.Name, d.Columns, defining)
	b.noteDoubts(d, d.Columns, defining)
	b.setCompletion(stream, d)
	setTime(stream, d)
	for _, key := range d.PrimaryKey {
		stream.PrimaryKey = append(stream.PrimaryKey, fieldNamed(stream.Fields, key))
	}
	var feeds []insertion
	record := stream.Record()
	if defining != nil {
		feed := func(s *scope, rows *relation) insertion {
			return s.feed(d, stream, s.arrange(rows, d.As.Pos, stream.Name, record, nil))
		}
		if own.isRelationView(d, defining) {
			asChangelog(stream)
			feed = func(s *scope, rows *relation) insertion { return s.changesOf(d, stream, rows) }
		}
		b.feeds[d] = own.revisable(feed(own, defining), func(s *scope) insertion { return feed(s, s.query(d.As, columnTypes(d.Columns))) })
		feeds = append(feeds, b.feeds[d])
	}
	inserts := b.insertsInto(d)
	for _, insert := range inserts {
		if d.Changelog {
			panic(diag.Errorf(insert.Target.Pos, "%s is a relation, which is read from its changelog", stream.Name).
				WithHint("declare it as a STREAM or a TABLE to insert into it"))
		}
		bare := &plan.Table{Name: stream.Name, Columns: record} // The word DEFAULT is NULL for it, which the stream then fills in.
		feed := func(s *scope) insertion {
			return s.feed(insert, stream, s.rowsWithDefaults(asWritten(insert, d, bare), bare))
		}
		s := b.scopeOf(b.names)
		s.atOnce = b.names.Now != nil && is[*ast.Values](insert.Query.Body)
		b.feeds[insert] = s.revisable(feed(s), feed)
		feeds = append(feeds, b.feeds[insert])
	}
	inheritTime(stream, d, feeds)
	setTolerances(stream, d)
	setRetention(stream, d)
	if !stream.Changelog {
		b.traceLineage(stream, d, feeds)
	}
	stream.Used = make([]bool, len(stream.Fields))
	b.streams[d] = stream
	b.script.Streams = append(b.script.Streams, stream)
	columns := b.shownColumns(stream, d)
	b.names.Note(d, func(e *schema.Entry) {
		e.Columns = columns
		e.Feeders, _ = plan.Split(inserts, func(insert *ast.Insert) bool { return b.feeds[insert].query != nil })
		if stream.TimeField >= 0 {
			e.Time = stream.Fields[stream.TimeField].Name
		}
	})
	for _, feed := range feeds {
		if !b.fresh[feed.source()] {
			b.add(feed)
		}
	}
	return stream
}

// insertsInto returns the continuous queries of earlier scripts that insert into a stream, and then
// all of this script's statements that do.
func (b *binder) insertsInto(d *ast.CreateStream) []*ast.Insert {
	entry := b.names.Entry(d)
	if entry.Declaration == nil || d.Materialized { // The former stands for a file.
		return nil
	}
	earlier, _ := plan.Split(entry.Feeders, func(insert *ast.Insert) bool { return !b.fresh[insert] })
	return append(earlier, b.feeders[d.Name.Key()]...)
}

func columnTypes(columns []ast.ColumnDef) []types.Type {
	return plan.Map(columns, func(c ast.ColumnDef) types.Type { return c.Type })
}

// declaredColumns returns the columns of a declaration, taking what is left out from its query.
func declaredColumns(owner ast.Name, defs []ast.ColumnDef, query *relation) []types.Column {
	switch {
	case query == nil && len(defs) == 0:
		panic(diag.Errorf(owner.Pos, "%s has no columns", owner.Text).WithHint("list them, as in %s (name TYPE, …), or give it a source to infer them from", owner.Text))
	case len(defs) == 0:
		defs = plan.Map(query.fields, func(f field) ast.ColumnDef {
			return ast.ColumnDef{Name: ast.Name{Pos: owner.Pos, Text: f.name, Quoted: true}}
		})
	}
	checkDistinct(plan.Map(defs, func(def ast.ColumnDef) ast.Name { return def.Name }))
	columns := make([]types.Column, len(defs))
	for i, def := range defs {
		columns[i] = types.Column{Name: def.Name.Text, Type: def.Type}
		if def.Type != types.Unknown {
			continue
		}
		if query == nil {
			panic(diag.Errorf(def.Name.Pos, "the column %s needs a type", def.Name.Text))
		}
		checkWidth(owner.Pos, owner.Text, len(defs), len(query.fields))
		columns[i].Type = cmp.Or(query.fields[i].column().Type, types.Text)
	}
	return columns
}

// checkDistinct lets two names differ only in case if one of them is quoted.
func checkDistinct(names []ast.Name) {
	spelled, unquoted := map[string]bool{}, map[string]bool{}
	for _, name := range names {
		if spelled[name.Text] || !name.Quoted && unquoted[name.Key()] {
			panic(diag.Duplicate.Errorf(name.Pos, "the name %s is given twice", diag.Excerpt(name.Text)).WithHint("rename one of them"))
		}
		spelled[name.Text], unquoted[name.Key()] = true, unquoted[name.Key()] || !name.Quoted
	}
}

// findField returns the column that is spelled as the name is, or else the first that differs only in case, or -1.
func findField(columns []types.Column, name ast.Name) int {
	if at := slices.IndexFunc(columns, func(c types.Column) bool { return c.Name == name.Text }); at >= 0 {
		return at
	}
	return slices.IndexFunc(columns, func(c types.Column) bool { return sameName(c.Name, name.Text) })
}

func fieldNamed(columns []types.Column, name ast.Name) int {
	at := findField(columns, name)
	if at < 0 {
		panic(unknown("column", name, plan.Map(columns, func(c types.Column) string { return c.Name })))
	}
	return at
}

// setTime applies a stream's ORDER BY, adding the fields that are not columns.
func setTime(stream *plan.Stream, d *ast.CreateStream) {
	order := d.Order
	if d.Changelog {
		if order.Internal {
			panic(diag.Errorf(order.Pos, "a relation needs the time of each change").WithHint("write ORDER BY field INT, or ORDER BY field TIMESTAMP"))
		}
		stream.Fields, stream.FirstShown = slices.Insert(stream.Fields, 0, types.Column{Name: "_op", Type: types.Text}), 1
	}
	switch {
	case order == nil:
		return
	case order.Internal:
		stream.Timing, stream.Clock = plan.ByWallClock, plan.Clock{Type: types.Timestamp, Tick: 1}
		if order.Name.Text != "" {
			if findField(stream.Fields, order.Name) >= 0 {
				panic(diag.Duplicate.Errorf(order.Name.Pos, "%s is already a column", order.Name.Text).WithHint("give the clock another name"))
			}
			stream.TimeField = len(stream.Fields)
			stream.Fields = append(stream.Fields, types.Column{Name: order.Name.Text, Type: types.Timestamp})
		}
		return
	case findField(stream.Fields, order.Name) < 0 && (order.Field != types.Unknown || d.Changelog):
		stream.Fields = slices.Insert(stream.Fields, 0, types.Column{Name: order.Name.Text, Type: cmp.Or(order.Field, types.Int)})
		stream.FirstShown++
	}
	stream.Timing, stream.TimeField = plan.ByField, fieldNamed(stream.Fields, order.Name)
	switch t := stream.Fields[stream.TimeField].Type; {
	case order.Field != types.Unknown && order.Field != t:
		panic(diag.WrongType.Errorf(order.Name.Pos, "%s is declared as %s, not %s", order.Name.Text, t, order.Field))
	case t == types.Int:
		unit := cmp.Or(order.Unit, order.InferredUnit)
		stream.Clock.Tick, stream.LacksUnit = cmp.Or(unit, ast.Second).Microseconds(), unit == ast.NoUnit
	case t != types.Timestamp:
		panic(diag.WrongType.Errorf(order.Name.Pos, "a stream's time must be a TIMESTAMP or an INT, and %s is %s", order.Name.Text, t).
			WithHint("declare it as TIMESTAMP, with the option time_format if it is spelled in another way"))
	case order.Unit != ast.NoUnit:
		panic(diag.Errorf(order.Name.Pos, "a TIMESTAMP takes no unit").WithHint("to read numbers as timestamps, set the option time_format = 'epoch_ms' or the like"))
	default:
		stream.Clock = plan.Clock{Type: t, Tick: 1}
	}
}

// setTolerances applies LATENESS, and the options that say what disorder to bear: max_jump, idle_timeout
// and the format debezium.
func setTolerances(stream *plan.Stream, d *ast.CreateStream) {
	length := func(duration *ast.Duration, name string, least int64) int64 {
		if stream.Timing != plan.ByField {
			panic(diag.Errorf(duration.Pos, "%s needs a stream whose rows carry their time", name).WithHint("add ORDER BY with a column"))
		}
		if duration.Unbounded && duration == d.Lateness {
			return plan.Forever
		}
		return ticksOf(duration, stream, name, least)
	}
	if d.Lateness != nil {
		stream.Lateness, stream.HasLateness = length(d.Lateness, "LATENESS", 0), true
	}
	for _, source := range d.Sources {
		for _, option := range source.Options {
			switch name := option.Name.Key(); {
			case name == "format":
				stream.Debezium = stream.Debezium || stream.Changelog && strings.EqualFold(option.Value, "debezium")
			case name != plan.MaxJumpOption && name != plan.IdleTimeoutOption:
			case option.Duration == nil:
				panic(diag.Errorf(option.Name.Pos, "%s takes a duration", name).WithHint("write, say, %s = 1 MINUTE", name))
			case name == plan.MaxJumpOption:
				stream.MaxJump = length(option.Duration, name, 1)
			case stream.Lateness == plan.Forever:
				panic(diag.Errorf(option.Name.Pos, "%s moves time before the input has ended, which LATENESS UNBOUNDED rules out", name).WithHint("remove one of them"))
			default:
				const longest = 1 << 52 // microseconds that still fit a time.Duration
				wait := *option.Duration
				if wait.Unit == ast.NoUnit {
					wait.Count, wait.Unit = min(wait.Count, longest/1_000_000), ast.Second
				}
				stream.MeetsUnit = true
				stream.IdleTimeout = time.Duration(min(ticks(&wait, plan.Clock{Type: types.Timestamp, Tick: 1}, name, 1), longest)) * time.Microsecond
			}
		}
	}
}

// inheritTime gives a stream with no ORDER BY the time of the queries that feed it, if any do.
func inheritTime(stream *plan.Stream, d *ast.CreateStream, feeds []insertion) {
	queries, statements := plan.Split(feeds, func(feed insertion) bool { return feed.query != nil })
	if d.Order != nil || len(queries) == 0 {
		return
	}
	first := queries[0].query
	if len(statements) > 0 || len(d.Sources) > 0 {
		panic(diag.Errorf(first.Source.Position(), "%s takes its time from this query, but also has rows that carry no time", stream.Name).
			WithHint("declare it with ORDER BY a column"))
	}
	stream.Timing, stream.Clock = plan.ByFeeders, first.Clock
	for _, feed := range queries {
		if feed.query.Clock != first.Clock {
			panic(diag.Errorf(feed.query.Source.Position(), "%s is fed by a query timed by %s and by one timed by %s", stream.Name, first.Clock, feed.query.Clock).
				WithHint("declare it with ORDER BY a column"))
		}
	}
}

// feed sends rows that have a stream's columns into it.
func (s *scope) feed(source ast.Statement, stream *plan.Stream, rows *plan.Node) insertion {
	if rows = completed(stream, rows); rows.Timeless {
		return insertion{statement: &plan.Statement{Source: source, Action: plan.Feed, Query: rows, Stream: stream}}
	}
	query := s.continuous(source, rows, stream.Fields[:len(rows.Columns)])
	query.Stream = stream
	return insertion{query: query}
}

// copyOut returns the query that writes a stream to its sink.
func (s *scope) copyOut(d *ast.CreateStream) *plan.Query {
	rows := s.scan(d, d.Name)
	query := s.continuous(d, s.toOutput(rows), rows.header())
	query.Sink = d.Name.Key()
	return query
}

// takesValues reports whether a stream gets its rows from INSERT … VALUES: in this script or, where
// others may follow, in any.
func (b *binder) takesValues(d *ast.CreateStream) bool {
	inserts := b.insertsInto(d)
	return !b.names.Once && d.Sources == nil && d.As == nil && !d.Changelog && inserts == nil || slices.ContainsFunc(inserts, func(insert *ast.Insert) bool {
		b.stream(d)
		return b.feeds[insert].statement != nil
	})
}

const advanceHint = "ADVANCE is for a stream that has ORDER BY a column and gets its rows from INSERT … VALUES"

func (b *binder) advance(d *ast.Advance) {
	var streams []*plan.Stream
	for _, entry := range b.names.Entries() {
		stream, ok := entry.Declaration.(*ast.CreateStream)
		if ok && (sameName(stream.Name.Text, d.Stream.Text) || d.Stream.Text == "" && b.takesValues(stream) && b.stream(stream).Timing == plan.ByField) {
			streams = append(streams, b.stream(stream))
		}
	}
	if !b.names.Once && d.Stream.Text == "" {
		// Streams with both kinds of time may have been declared, and the value says which are meant.
		byNumber := b.scopeOf(b.names).expr(d.To).Type.IsNumber()
		if suited, _ := plan.Split(streams, func(s *plan.Stream) bool { return s.Clock.Type.IsNumber() == byNumber }); suited != nil {
			streams = suited
		} else if streams == nil {
			panic(diag.Errorf(d.Pos, "there is no stream to advance").WithHint(advanceHint))
		}
	}
	if len(streams) == 0 && d.Stream.Text != "" {
		panic(unknown("stream", d.Stream, b.names.Names(schema.Relations)))
	}
	for _, stream := range streams {
		if stream.Timing != plan.ByField || len(stream.Sources) > 0 {
			panic(diag.Errorf(d.Pos, "%s cannot be advanced", stream.Name).WithHint(advanceHint))
		}
		to := b.scopeOf(b.names).values(&ast.Values{Pos: d.Pos, Rows: [][]ast.Expr{{d.To}}}, []types.Type{stream.Clock.Type})
		b.add(insertion{statement: &plan.Statement{Source: d, Action: plan.Advance, Stream: stream, Query: to.node}})
	}
}

// ticksOf is ticks for a duration in the time of a stream.
func ticksOf(d *ast.Duration, stream *plan.Stream, clause string, least int64) int64 {
	stream.MeetsUnit = stream.MeetsUnit || d.Unit != ast.NoUnit
	return ticks(d, stream.Clock, clause, least)
}

// spreadUnits marks the streams that share their time with one that meets a unit: those that a query
// reads along with it, and those that it takes its time from.
func spreadUnits(script *plan.Script) {
	sharers := map[*plan.Stream][]*plan.Stream{}
	for _, query := range script.Queries {
		var first *plan.Stream
		query.Root.Walk(func(n *plan.Node) {
			if scan, ok := n.Op.(*plan.Scan); ok {
				first = cmp.Or(first, scan.Stream)
				sharers[first], sharers[scan.Stream] = append(sharers[first], scan.Stream), append(sharers[scan.Stream], first)
			}
		})
		if fed := query.Stream; first != nil && fed != nil && fed.Timing == plan.ByFeeders {
			sharers[fed] = append(sharers[fed], first)
		}
	}
	marked, _ := plan.Split(script.Streams, func(s *plan.Stream) bool { return s.MeetsUnit })
	for ; len(marked) > 0; marked = marked[1:] {
		for _, stream := range sharers[marked[0]] {
			if !stream.MeetsUnit {
				stream.MeetsUnit, marked = true, append(marked, stream)
			}
		}
	}
}

// ticks returns the length of a duration, which must be at least least.
func ticks(d *ast.Duration, clock plan.Clock, clause string, least int64) int64 {
	length := d.Count
	switch {
	case d.Unbounded:
		panic(diag.Errorf(d.Pos, "%s cannot be UNBOUNDED", clause))
	case d.Unit == ast.Month:
		panic(diag.Errorf(d.Pos, "%s cannot be in months, since they differ in length", clause).WithHint("give %s in DAYS", clause))
	case d.Unit == ast.NoUnit && clock.Type == types.Timestamp && d.Count != 0:
		panic(diag.Errorf(d.Pos, "%s needs a unit, because time here is a TIMESTAMP", clause).WithHint("write, say, %d SECONDS", d.Count))
	case d.Unit == ast.NoUnit:
	case clock.Tick == 0:
		panic(diag.Errorf(d.Pos, "%s has a unit, but time here is the row's number", clause).WithHint("declare the stream with ORDER BY its time column"))
	case d.Count*d.Unit.Microseconds()%clock.Tick != 0:
		panic(diag.Errorf(d.Pos, "%s is not a whole number of ticks: time here is %s", clause, clock).
			WithHint("declare the stream with ORDER BY column MILLISECONDS or MICROSECONDS if that is its unit"))
	default:
		length = d.Count * d.Unit.Microseconds() / clock.Tick
	}
	return within(d.Pos, length, clause, least)
}

// rowCount returns a duration that must be a plain count, at least least.
func rowCount(d *ast.Duration, clause string, least int64) int64 {
	if d.Unbounded || d.Unit != ast.NoUnit {
		panic(diag.Errorf(d.Pos, "%s takes a number of rows here", clause).WithHint("use RANGE for a length of time"))
	}
	return within(d.Pos, d.Count, clause, least)
}

func within(pos diag.Pos, n int64, clause string, least int64) int64 {
	if n < least {
		panic(diag.Errorf(pos, "%s must be %s", clause, map[int64]string{0: "zero or more", 1: "more than zero"}[least]))
	}
	if n > plan.MaxInstant {
		panic(diag.Errorf(pos, "%s is too large", clause))
	}
	return n
}
