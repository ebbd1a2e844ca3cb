package planner

import (
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Plan is a checked script. It never changes, so goroutines may share it.
type Plan opaque.Box[*plan.Script]

// Explain describes the operators and their state, for people. Its wording may change.
func (p *Plan) Explain() string { return opaque.Open(*p).Explain() }

// Warnings returns messages on what will run, but perhaps not as meant.
func (p *Plan) Warnings() []string { return opaque.Open(*p).Warnings() }

// Parameters returns $1, $2 and so on of a script that was parsed as Unbound, each with the type that its first use asks for, or else TEXT.
func (p *Plan) Parameters() []catalog.Column {
	var all []types.Column
	for i, wanted := range opaque.Open(*p).Parameters {
		if all = append(all, types.Column{Name: "$" + strconv.Itoa(i+1), Type: *wanted}); *wanted == types.Unknown {
			all[i].Type = types.Text
		}
	}
	return types.Describe[catalog.Column](all)
}

// Queries returns the queries in the order in which they start: the results on tables, and then the
// continuous queries. Among those are the ones from earlier scripts that feed a stream which this one reads.
func (p *Plan) Queries() []*Query {
	script := opaque.Open(*p)
	prints, _ := plan.Split(script.Setup, func(s *plan.Statement) bool { return s.Action == plan.Print })
	return plan.Map(slices.Concat(plan.Map(prints, (*plan.Statement).AsQuery), script.Queries), func(q *plan.Query) *Query {
		return new(opaque.Seal[Query](q))
	})
}

// Query is the plan of one query.
type Query opaque.Box[*plan.Query]

// Text returns the statement that the query comes from.
func (q *Query) Text() string { return opaque.Open(*q).Source.Text() }

// Columns returns the columns of the query's output. A relation's changes start with _op, which is + or -.
func (q *Query) Columns() []catalog.Column {
	return types.Describe[catalog.Column](opaque.Open(*q).Output)
}

// Changes reports whether the query gives the changes of a relation, and not a stream.
func (q *Query) Changes() bool { return opaque.Open(*q).GivesChanges() }

// Bounded reports whether the query's state stays bounded, however long its input runs. The rows of a
// window count as bounded, and the number of distinct keys does not.
func (q *Query) Bounded() bool { return opaque.Open(*q).Bounded() }

// Root returns the operator that gives the output.
func (q *Query) Root() Node {
	query := opaque.Open(*q)
	return opaque.Seal[Node](plan.Place{Query: query, Node: query.Root})
}

// Node is an operator of a query. Nodes compare with ==, and one that several others read is the same
// Node for each. Which operators a query gets may change from release to release, as may their descriptions.
type Node opaque.Box[plan.Place]

// Kind returns the operator's name, such as "Scan", "Filter" or "Join".
func (n Node) Kind() string { return opaque.Open(n).Node.Name() }

// String returns the operator with its settings, on one line.
func (n Node) String() string { return opaque.Open(n).String() }

// Inputs returns the operators that it reads, followed by the plans of its subqueries.
func (n Node) Inputs() []Node { return plan.Map(opaque.Open(n).Inputs(), opaque.Seal[Node]) }

// Columns returns the columns that it gives.
func (n Node) Columns() []catalog.Column {
	return types.Describe[catalog.Column](plan.Map(opaque.Open(n).Node.Columns, func(c *plan.Column) types.Column {
		return types.Column{Name: c.Name, Type: c.Type}
	}))
}

// InsertOnly reports whether it never takes a row back.
func (n Node) InsertOnly() bool { return opaque.Open(n).Node.InsertOnly() }

// State says in words what it keeps between instants, if anything, and whether that is bounded.
func (n Node) State() (kept string, bounded bool) { return opaque.Open(n).Node.State() }
