package cut

import (
	"slices"

	"github.com/streamsql/streamsql/internal/sql/plan"
)

// keyed runs a step of one input where rows meet by its own key.
func (c *cutter) keyed(s step, input flow) flow {
	return flow{branches: c.meet(c.approachStep(input, s, need{key: s.Partitioning().Key}))}
}

// alone runs a step on one key.
func (c *cutter) alone(s step, ordered bool, inputs ...flow) flow {
	met := c.meet(plan.Map(inputs, func(f flow) approach { return c.approach(f, s.query, need{ordered: ordered}) })...)
	return flow{branches: []branch{c.apply(s, met...)}}
}

// join runs a step of two inputs where rows meet by its pairs of keys.
func (c *cutter) join(s step, p plan.Partitioning) flow {
	// A key that is computed gets a column for the length of the exchange.
	sides := make([]approach, 2)
	for side := range sides {
		var key plan.Columns
		var computed []plan.Item
		for _, k := range p.Pairs {
			if e := k.Sides[side]; e.Op == plan.Ref {
				key = append(key, e.Column)
			} else {
				computed = append(computed, plan.Item{Column: &plan.Column{Name: "key", Type: e.Type}, Expr: e})
				key = append(key, computed[len(computed)-1].Column)
			}
		}
		input, wanted := c.input(s, side), need{key: key, whole: true, ordered: p.Order == plan.NeedsOrder}
		if len(computed) == 0 {
			sides[side] = c.approach(input, s.query, wanted)
			continue
		}
		extended := step{input.top().Extend(computed...), s.query}
		sides[side] = c.approach(c.then(input, extended), s.query, wanted)
		sides[side].after = append(sides[side].after, step{extended.Select(input.columns()), s.query})
	}
	return flow{branches: []branch{c.apply(s, c.meet(sides...)...)}}
}

var eachInstant = plan.Grid{Size: 1, Slide: 1}

// inHalves sends each group's partial result for each interval of a grid, in place of its rows, if it can.
func (c *cutter) inHalves(s step, g plan.Grouping, grid plan.Grid, merging func(plan.Grouping) plan.Op) flow {
	input := c.input(s, 0)
	partial, merge, ok := g.Halves()
	if !ok || len(input.pending) > 0 || meetingPlace([]approach{{branches: input.branches, key: g.Keys}}) != nil {
		return c.keyed(s, input)
	}
	panes := s.other(&plan.Pane{Grouping: partial, Grid: grid, Partial: true}, s.Input())
	return c.keyed(s.other(merging(merge), panes.Node), c.each(input.branches, panes))
}

// thinned leaves of an input whose values do not matter one row for each interval of a grid that has any.
func (c *cutter) thinned(s step, input flow, grid plan.Grid) flow {
	if stage := input.branches[0].stage; !input.top().InsertOnly() || len(input.pending) > 0 || stage.Source == nil && !stage.Split {
		return input
	}
	return c.each(input.branches, s.other(&plan.Pane{Grid: grid, Partial: true}, input.top()))
}

func (c *cutter) ticks(s step, grid plan.Grid) flow {
	panes := eachInstant
	if grid.Tumbles() {
		panes = grid
	} else if !grid.OnCalendar() && grid.Size > grid.Slide {
		panes = grid.Panes()
	}
	return c.alone(s, false, c.thinned(s, c.input(s, 0), panes))
}

func (c *cutter) snapshot(s step) flow {
	inputs := []flow{c.input(s, 0)}
	for i := 1; i < len(s.Inputs); i++ {
		inputs = append(inputs, c.thinned(s, c.input(s, i), eachInstant))
	}
	return c.alone(s, false, inputs...)
}

// start learns the query's first instant from the first row of each sender.
func (c *cutter) start(s step) flow {
	firsts := plan.Map(s.query.Inputs, func(stream *plan.Stream) flow {
		rows := c.place(scanOf(s, stream, nil))
		return c.each(c.settle(rows, false), s.other(&plan.Limit{Count: 1}, rows.top()))
	})
	return c.alone(s, false, c.union(s, false, firsts))
}

// sequenced places a step whose results are in the order of the rows that caused them. If those rows
// can be numbered, the key groups' results can be merged again. Those that come from a group's end cannot.
func (c *cutter) sequenced(s step, p plan.Partitioning) flow {
	input := c.input(s, 0)
	if p.AtEnd || len(input.pending) > 0 || slices.ContainsFunc(input.branches, func(b branch) bool { return b.stage.Split }) {
		return input.putOff(s)
	}
	rows := approach{branches: input.branches, key: p.Key, query: s.query}
	b := c.apply(s, c.exchange(rows, c.newStageFor(rows, true), true))
	b.tagged = true
	return flow{branches: []branch{b}}
}
