package uda

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/tables"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/eval"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

const declarations = `
CREATE STREAM s (at INT, k INT, v INT) ORDER BY at SOURCE 's.csv';
CREATE TABLE log (v INT, note TEXT);
AGGREGATE logged (x INT) : INT {
  INITIALIZE: ITERATE: {
    INSERT INTO log VALUES (x, 'seen');
    INSERT INTO RETURN SELECT CAST(OID AS INT) FROM log;
    DELETE FROM log WHERE v > 2 OR v < x;
  }
};
AGGREGATE numbered (x INT) : INT {
  TABLE t (v INT);
  INITIALIZE: ITERATE: { INSERT INTO t VALUES (x); }
  TERMINATE: { INSERT INTO RETURN SELECT CAST(OID AS INT) + x FROM t WHERE v = x; }
};
AGGREGATE nested (x INT) : INT {
  TABLE t (v INT);
  INITIALIZE: ITERATE: {
    INSERT INTO t VALUES (x);
    INSERT INTO RETURN SELECT numbered(v) FROM t;
    DELETE FROM t WHERE v >= x;
  }
};
WINDOW AGGREGATE lowest (x INT) : INT {
  TABLE inwindow (c INT);
  INITIALIZE: ITERATE: { DELETE FROM inwindow WHERE c > x; INSERT INTO RETURN VALUES (oldest().c); }
  EXPIRE: { INSERT INTO RETURN VALUES (100 / x); }
  TERMINATE: { INSERT INTO RETURN SELECT c FROM inwindow; }
};`

// rig runs the one operator of a query that has Groups or Frames, and notes all that it gives.
type rig struct {
	script  *plan.Script
	node    *plan.Node
	machine tables.Machine
	in      []types.Value
	groups  tables.Groups
	frames  tables.Frames
	count   int32 // of groups
	output  []string
}

func newRig(t *testing.T, query string) *rig {
	statements, err := parser.Parse(parser.Script{Text: declarations + query}, parser.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	planned, err := planner.Build(catalog.New(), statements, planner.Options{})
	if err != nil {
		t.Fatal(err)
	}
	g := &rig{script: opaque.Open(*planned)}
	g.script.Queries[0].Root.Walk(func(n *plan.Node) {
		switch n.Op.(type) {
		case *plan.Invoke, *plan.Over:
			g.node = n
		}
	})
	g.start(new(checkpoint.Saved))
	return g
}

func (g *rig) start(saved *checkpoint.Saved) {
	from := checkpoint.Scope{Saved: saved}
	g.machine = New(tables.Host{Poll: func() {}, Undo: true, Writes: true, MaxRecursion: 10})
	g.machine.RestoreTable(g.script.Tables[0], from)
	g.machine.Restore(from)
	c := g.machine.Compiler()
	g.in = c.Scope().Row(g.node.Input().Columns)
	out := c.Scope().Slots(g.node.Columns)
	note := func() bool {
		g.output = append(g.output, eval.Describe(g.node.Columns, out.AppendTo(nil)))
		return true
	}
	if _, isOver := g.node.Op.(*plan.Over); isOver {
		g.frames = c.Frames(g.node, note)
		g.frames.Restore(from, func(string) bool { return true })
		return
	}
	g.groups, g.count = c.Groups(g.node, note), 0
	g.groups.Restore(from, func(string) bool { return true }, func(_ int32, r *checkpoint.Reader) { g.count += int32(r.Int()) })
}

func (g *rig) restart(t *testing.T) {
	to, saved := checkpoint.Scope{Snapshot: new(checkpoint.Snapshot)}, new(checkpoint.Saved)
	g.machine.SaveTable(g.script.Tables[0], to)
	g.machine.Save(to)
	if g.frames != nil {
		g.frames.Save(to)
	} else {
		g.groups.Save(to, func(_ int32, w *checkpoint.Writer) { w.Int(1) })
	}
	if err := to.Snapshot.Blocks(func(name string, data []byte, _ int) error {
		saved.Add(name, slices.Clone(data))
		return nil
	}); err != nil {
		t.Fatal(err)
	}
	g.start(saved)
}

func (g *rig) try(row []types.Value, work func()) bool {
	copy(g.in, row)
	fault := g.machine.Atomically(work)
	if fault != nil {
		g.output = append(g.output, fault.Err.Cause)
		g.machine.Atomically(g.frames.Forget)
	}
	return fault == nil
}

// run feeds the same rows each time, and calls pause between all transactions.
func (g *rig) run(pause func()) []string {
	random := rand.New(rand.NewPCG(1, 2))
	for time := range int64(40) {
		var admitted [][]types.Value
		for range random.IntN(4) {
			row := plan.Map(g.node.Input().Columns, func(*plan.Column) types.Value { return types.Value{N: random.Int64N(5)} })
			if g.frames == nil {
				g.try(row, func() {
					group, _ := g.groups.Feed()
					g.count = max(g.count, group+1)
				})
			} else if g.try(row, func() { g.frames.Admit(time) }) {
				admitted = append(admitted, row)
			}
			pause()
		}
		for _, row := range admitted {
			g.try(row, func() { g.frames.Answer(time) })
			pause()
		}
	}
	for group := range g.count {
		g.try(nil, func() { g.groups.Finish(group) })
	}
	if g.frames != nil {
		g.try(nil, g.frames.Finish)
	}
	return g.output
}

func TestRestartsChangeNothing(t *testing.T) {
	queries := []string{
		"SELECT k, numbered(v), count(DISTINCT v) FROM s GROUP BY k",
		"SELECT k, nested(v), sum(v) FROM s GROUP BY k",
		"SELECT logged(v) FROM s",
		"SELECT lag(v, 2) OVER (PARTITION BY k), max(v) OVER (ROWS 3 PRECEDING) FROM s",
	}
	for _, call := range []string{"sum", "last_value", "numbered", "lowest"} {
		for _, frame := range []string{"ROWS 2 PRECEDING", "ROWS 3 PRECEDING SLIDE 2", "RANGE 4 PRECEDING", "ROWS UNBOUNDED PRECEDING"} {
			queries = append(queries, fmt.Sprintf("SELECT %s(v) OVER (PARTITION BY k ORDER BY at %s) FROM s", call, frame))
		}
	}
	for _, query := range queries {
		want, restarted := newRig(t, query).run(func() {}), newRig(t, query)
		if got := restarted.run(func() { restarted.restart(t) }); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s:\n got %q\nwant %q", query, got, want)
		}
	}
}
