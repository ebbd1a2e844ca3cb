package plan

import "slices"

// Origin is a column of a stream or of a global table.
type Origin struct{ Relation, Column string }

// Origins returns the columns whose values one of n's is computed from. Those that only choose its rows are left out.
func (n *Node) Origins(c *Column) []Origin {
	t := tracer{definers: map[*Column][]*Node{}, seen: map[*Column]bool{}}
	n.Walk(func(below *Node) {
		for _, column := range below.Columns {
			if !slices.Contains(t.definers[column], below) {
				t.definers[column] = append(t.definers[column], below)
			}
		}
	})
	t.trace(c)
	return t.found
}

type tracer struct {
	definers map[*Column][]*Node // that give each column; a rule may have several compute one
	seen     map[*Column]bool
	found    []Origin
}

func (t *tracer) trace(columns ...*Column) {
	for _, c := range columns {
		if t.seen[c] {
			continue
		}
		t.seen[c] = true
		for _, n := range t.definers[c] {
			t.step(n, c)
		}
	}
}

func (t *tracer) note(origin Origin) {
	if !slices.Contains(t.found, origin) {
		t.found = append(t.found, origin)
	}
}

func (t *tracer) traceExprs(exprs ...*Expr) {
	for _, e := range exprs {
		e.Walk(func(part *Expr) {
			if part.Op == Ref {
				t.trace(part.Column)
			} else if part.Query != nil && part.Op != Exists {
				t.trace(part.Query.Columns...)
			}
		})
	}
}

// step follows a column one node down. What any other operator adds is taken to come from all that it reads.
func (t *tracer) step(n *Node, c *Column) {
	at := n.Columns.Index(c)
	isPassed := slices.ContainsFunc(n.Inputs, func(input *Node) bool { return input.Columns.Has(c) })
	own := n.Op
	if runs, ok := own.(*Runs); ok {
		own = runs.Each
	}
	switch op := own.(type) {
	case *Scan:
		t.note(Origin{op.Stream.Name, op.Stream.Fields[op.Fields[at]].Name})
	case *TableScan:
		if !isPassed {
			t.note(Origin{op.Table.Name, op.Table.Field(op.Fields[at]).Name})
		}
	case *Project:
		t.traceExprs(op.Items[at].Expr)
	case *Union:
		t.trace(Map(n.Inputs, func(input *Node) *Column { return input.Columns[at] })...)
	case *Window, *Burst, *Stamp, *ToStream, *Number: // Theirs tell of time.
	case interface{ calls() []BuiltIn }:
		if call := slices.IndexFunc(op.calls(), func(call BuiltIn) bool { return call.Result == c }); call >= 0 {
			t.trace(op.calls()[call].Args...)
		} else if invoke, ok := op.(*Invoke); ok && !isPassed {
			for _, user := range invoke.Users {
				if user.Results.Has(c) {
					t.trace(user.Args...)
				}
			}
		}
	default:
		for i := 0; !isPassed && i < len(n.Inputs); i++ {
			t.trace(n.Inputs[i].Columns...)
		}
		if !isPassed {
			t.traceExprs(n.Exprs()...)
		}
	}
}

func (g Grouping) calls() []BuiltIn { return g.Calls }
