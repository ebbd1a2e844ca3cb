package plan

import (
	"fmt"
	"strconv"
)

// Step is an operator that has state, as a checkpoint knows it. Its lists hold fingerprints.
type Step struct {
	Name    string // its layout and the id of its clause, as in pane#2
	Meaning string // two steps that agree in it hold the same, except for which of the following they have

	Inputs  [][]string // the columns of each input
	Results []string   // its calls, or the columns that a stream operator shows
	// Fallible has what is computed for it from rows that may be retracted, and may fail. A row that was
	// skipped for that must be skipped again when it leaves.
	Fallible []string

	Node *Node // nil in a checkpoint
}

// Steps returns the steps among some nodes of a query, in their order.
func (m *Meanings) Steps(nodes []*Node) (steps []Step) {
	counts := map[string]int{}
	for _, n := range nodes {
		layout := n.StateKind()
		if layout == "" {
			continue
		}
		found := m.of(n, nil)
		step, parts := Step{Name: fmt.Sprint(layout, "#", n.Clause), Results: found.results, Node: n}, []string{layout, found.state}
		if counts[step.Name]++; counts[step.Name] > 1 {
			step.Name += fmt.Sprint(".", counts[step.Name])
		}
		for _, input := range n.Inputs {
			// What an operator may forget depends on how rows leave.
			step.Inputs, parts = append(step.Inputs, m.Columns(input, input.Columns)), append(parts, strconv.Itoa(int(input.Removal)))
		}
		step.Meaning, step.Fallible = Digest(parts...), fallibleOf(Map(n.Inputs, func(input *Node) *meaning { return m.of(input, nil) }))
		steps = append(steps, step)
	}
	return steps
}

// CallText spells one of the calls in the Results of n's step, for a message.
func (n *Node) CallText(call int) string {
	if over, ok := n.Op.(*Over); ok {
		return over.Calls[call].Results[0].Name
	}
	return n.Op.(interface{ call(int) BuiltIn }).call(call).spelling(new(printer))
}

func (g Grouping) call(at int) BuiltIn { return g.Calls[at] }
