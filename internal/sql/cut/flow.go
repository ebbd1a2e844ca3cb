package cut

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// flow is the rows of an operator: the union of some branches, to which some steps are still to be applied.
type flow struct {
	branches []branch
	pending  []step // the first has state
}

// branch is a node in a stage.
type branch struct {
	node   *plan.Node
	stage  *plan.Stage
	key    []plan.Columns // for each column of the stage's key, those of the node that equal it
	tagged bool
}

// top returns a node that has the flow's columns.
func (f flow) top() *plan.Node {
	if len(f.pending) > 0 {
		return f.pending[len(f.pending)-1].Node
	}
	return f.branches[0].node
}

func (f flow) columns() plan.Columns { return f.top().Columns }

func (f flow) putOff(s step) flow { return flow{f.branches, append(slices.Clip(f.pending), s)} }

func (f flow) takeLast() (flow, step) {
	last := len(f.pending) - 1
	return flow{f.branches, f.pending[:last]}, f.pending[last]
}

// then adds a step with no state.
func (c *cutter) then(f flow, s step) flow {
	if len(f.pending) > 0 {
		return f.putOff(s)
	}
	return c.each(f.branches, s)
}

// each applies a step to every branch where it is.
func (c *cutter) each(branches []branch, s step) flow {
	return flow{branches: plan.Map(branches, func(b branch) branch { return c.apply(s, b) })}
}

// pick gives some columns of a flow the identities of those of s.
func (c *cutter) pick(f flow, s step, columns plan.Columns) flow {
	if slices.Equal(s.Columns, f.columns()) && slices.Equal(s.Columns, columns) {
		return f
	}
	items := make([]plan.Item, len(columns))
	for i, column := range columns {
		items[i] = plan.Item{Column: s.Columns[i], Expr: column.Ref()}
	}
	return c.then(f, s.other(&plan.Project{Items: items}, f.top()))
}

func (c *cutter) newStage(stage plan.Stage) *plan.Stage {
	stage.Number = len(c.Stages)
	c.Stages = append(c.Stages, &stage)
	return &stage
}

func (c *cutter) add(s step, stage *plan.Stage) branch {
	if c.Owners[s.Node] == nil {
		c.Owners[s.Node], stage.Nodes = s.query, append(stage.Nodes, s.Node)
		stage.Tables = stage.Tables || len(c.script.Tables) > 0 && mayReadTables(s.Node)
	}
	return branch{node: s.Node, stage: stage}
}

// apply runs a step on branches of one stage, which stand for its first inputs.
func (c *cutter) apply(s step, inputs ...branch) branch {
	nodes := plan.Map(inputs, func(b branch) *plan.Node { return b.node })
	b := c.add(step{s.With(append(nodes, s.Inputs[min(len(nodes), len(s.Inputs)):]...)...), s.query}, inputs[0].stage)
	b.tagged = inputs[0].tagged && isStateless(s.Node)
	for i := range inputs[0].key {
		b.key = append(b.key, above(s.Node, plan.Map(inputs, func(input branch) plan.Columns { return input.key[i] })))
	}
	return b
}

// need is what an operator asks of an input.
type need struct {
	key     plan.Columns // rows that agree on it must meet; with none, all must
	whole   bool         // a part of the key will not do, since another input must be split alike
	ordered bool         // those that meet must be in their order of arrival
}

// approach is an input on its way to an operator: some branches, the key that they must meet by, and
// the steps that then follow.
type approach struct {
	branches []branch
	key      plan.Columns
	after    []step
	query    *plan.Query
	// The key groups of a stage end at different instants, after their own last rows. Only an exchange tells all the latest.
	needsEnd bool
}

// approach leaves as many of a flow's pending steps as it can for the stage that has the need.
func (c *cutter) approach(f flow, query *plan.Query, n need) approach {
	if len(f.pending) == 0 {
		return approach{branches: f.branches, key: n.key, query: query}
	}
	rest, last := f.takeLast()
	key := below(last.Node, n.key)
	lost := len(key) < len(n.key) && (n.whole || len(key) == 0)
	// Work that many key groups could share is not left to one, unless its order is wanted.
	if wasted := len(n.key) == 0 && !n.ordered && last.Arrival && len(last.Partitioning().Key) > 0; lost || wasted {
		return approach{branches: c.settle(f, n.ordered), key: n.key, query: query}
	}
	return c.approachStep(rest, last, need{key, n.whole, n.ordered})
}

// approachStep returns the approach of a step's input, with the step after it.
func (c *cutter) approachStep(input flow, s step, n need) approach {
	if _, shrinks := s.Op.(*plan.Leaders); shrinks && !n.ordered {
		input = c.each(c.settle(input, false), s)
	}
	p := s.Partitioning()
	n.ordered = p.Order == plan.NeedsOrder || p.Order == plan.KeepsOrder && n.ordered
	needsEnd := p.AtEnd && len(n.key) > 0
	if needsEnd {
		input = flow{branches: c.settle(input, n.ordered)}
	}
	a := c.approach(input, s.query, n)
	a.needsEnd = a.needsEnd || needsEnd
	a.after = append(a.after, s)
	return a
}

// settle gives a flow's pending steps stages, by whichever keys suit them.
func (c *cutter) settle(f flow, ordered bool) []branch {
	if len(f.pending) == 0 {
		return f.branches
	}
	rest, last := f.takeLast()
	if isStateless(last.Node) {
		return c.each(c.settle(rest, ordered), last).branches
	}
	n := need{key: last.Partitioning().Key, ordered: ordered && last.Arrival}
	if n.ordered {
		n.key = nil
	}
	return c.meet(c.approachStep(rest, last, n))
}

// meet brings inputs to one stage, unless they are in one that suits already.
func (c *cutter) meet(inputs ...approach) []branch {
	stage := meetingPlace(inputs)
	if stage == nil {
		stage = c.newStageFor(inputs[0], len(inputs[0].key) > 0)
	}
	met := plan.Map(inputs, func(a approach) branch {
		if len(a.branches) == 1 && a.branches[0].stage == stage {
			return a.branches[0]
		}
		if !stage.Split {
			a.key = nil
		}
		return c.exchange(a, stage, false)
	})
	for i, input := range inputs {
		for _, s := range input.after {
			met[i] = c.apply(s, met[i])
		}
	}
	return met
}

// meetingPlace returns the stage of some of the inputs if all can meet there, or else nil. Only the
// latest can take the others, since a stage sends only to later ones.
func meetingPlace(inputs []approach) *plan.Stage {
	all := func(test func(approach) bool) bool {
		return !slices.ContainsFunc(inputs, func(a approach) bool { return !test(a) })
	}
	first := inputs[0]
	stage := first.branches[0].stage
	for _, a := range inputs {
		for _, b := range a.branches {
			if b.stage.Number > stage.Number {
				stage = b.stage
			}
		}
	}
	isThere := func(b branch) bool { return b.stage == stage }
	switch {
	case stage.Source != nil || !all(func(a approach) bool { return len(a.branches) == 1 || !slices.ContainsFunc(a.branches, isThere) }):
		return nil
	case !stage.Split && (len(first.key) == 0 || all(approach.isSmall)):
		return stage
	case !stage.Split || len(stage.Key) == 0 || !all(func(a approach) bool { return isThere(a.branches[0]) && !a.needsEnd }):
		return nil
	}
	for column := range stage.Key {
		found := false
		for place := range first.key {
			found = found || all(func(a approach) bool { return a.branches[0].key[column].Has(a.key[place]) })
		}
		if !found {
			return nil
		}
	}
	return stage
}

// isSmall reports whether an input is bounded and has been on one key, so that splitting it would gain nothing.
func (a approach) isSmall() bool {
	top := a.branches[0].node
	if len(a.after) > 0 {
		top = a.after[len(a.after)-1].Node
	}
	return top.Bounded && a.hasOneSender()
}

func (a approach) hasOneSender() bool {
	return len(a.branches) == 1 && a.branches[0].stage.Source == nil && !a.branches[0].stage.Split
}

func (c *cutter) newStageFor(first approach, split bool) *plan.Stage {
	return c.newStage(plan.Stage{Clock: first.branches[0].stage.Clock, Split: split, Key: first.key})
}

// exchange sends an input to a stage, and leaves out the steps after it.
func (c *cutter) exchange(a approach, stage *plan.Stage, numbered bool) branch {
	pos := a.query.Source.Position()
	op := &plan.Exchange{Key: a.key, Numbered: numbered, Single: a.hasOneSender(), From: plan.Map(a.branches, func(b branch) int { return b.stage.Number })}
	node := plan.New(pos, op, plan.Map(a.branches, func(b branch) *plan.Node { return b.node })...)
	for i, from := range a.branches {
		if from.stage.Clock != stage.Clock {
			panic(diag.Errorf(pos, "Beam cannot run a sink whose rows are timed both by %s and by %s", stage.Clock, from.stage.Clock).
				WithHint("give this query a stream with its own TARGET"))
		}
		link := &plan.Link{Number: len(c.Links), From: from.stage, To: stage, Exchange: node, Input: i, Tagged: from.tagged}
		c.Links, stage.Receives, from.stage.Sends = append(c.Links, link), append(stage.Receives, link), append(from.stage.Sends, link)
	}
	b := c.add(step{node, a.query}, stage)
	b.key = plan.Map(a.key, func(column *plan.Column) plan.Columns { return plan.Columns{column} })
	return b
}
