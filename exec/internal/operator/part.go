package operator

import (
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Part is the operators of one stage of a distributed plan, which may be of several queries.
type Part struct {
	Outlets map[*plan.Node]*flow.Outlet
	queries []Running // each before those that it reads
}

// BuildPart connects a stage's nodes to the outlets that are given for some of them, and to its source.
func BuildPart(host Host, d *plan.Distributed, stage *plan.Stage, given map[*plan.Node]*flow.Outlet) Part {
	part, builders := Part{Outlets: given}, map[*plan.Query]*query{}
	for _, n := range stage.Nodes {
		owner := d.Owners[n]
		q := builders[owner]
		if q == nil {
			alone := *owner
			alone.Twins = nil
			q = newQuery(host, &alone)
			q.built, builders[owner] = given, q
			part.queries = slices.Insert(part.queries, 0, Running{Outlets: given, query: q})
		}
		if scan, ok := n.Op.(*plan.Scan); ok {
			q.inputs[scan.Stream] = host.Input(scan.Stream)
		}
		q.build(n)
	}
	for _, q := range builders {
		slices.Reverse(q.order)
	}
	return part
}

// Save writes the state of all operators, unless a bad row awaits judgement.
func (p Part) Save(to checkpoint.Scope) (saved bool) {
	if slices.ContainsFunc(p.queries, func(r Running) bool { return !r.Settled() }) {
		return false
	}
	for i, r := range p.queries {
		r.Save(to.In(fmt.Sprint("query#", i+1)))
	}
	return true
}

// Restore undoes Save. Resume must follow.
func (p Part) Restore(from checkpoint.Scope) {
	for i, r := range p.queries {
		r.Restore(from.In(fmt.Sprint("query#", i+1)), false)
	}
}

// Resume is Running.Resume.
func (p Part) Resume() {
	for _, r := range p.queries {
		r.Resume()
	}
}
