// Package planview writes plans for other programs to read, and for people with what was measured.
package planview

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/planner"
)

// Form is a way to write a plan.
type Form string

// The forms.
const (
	Text    Form = "text"
	Mermaid Form = "mermaid"
	JSON    Form = "json"
)

// Query is the plan of a query, and what its operators did if it has run.
type Query struct {
	Plan     *planner.Query
	Measured map[planner.Node]streamsql.OperatorStatus
}

// Plan writes a plan. Only the text has more than its queries.
func (f Form) Plan(plan *planner.Plan) string {
	if f == Text {
		return plan.Explain()
	}
	var queries []Query
	for _, query := range plan.Queries() {
		queries = append(queries, Query{Plan: query})
	}
	return f.Queries(queries...)
}

// Queries writes queries as JSON or, in any other form, as a Mermaid diagram.
func (f Form) Queries(queries ...Query) string {
	if f == JSON {
		return asJSON(queries)
	}
	return asMermaid(queries)
}

// operators lists a query's operators from its root down, each once, and gives the place of each.
func (q Query) operators() (nodes []planner.Node, places map[planner.Node]int) {
	places = map[planner.Node]int{}
	q.walk(func(node planner.Node, _ int, again bool) {
		if !again {
			places[node], nodes = len(nodes), append(nodes, node)
		}
	})
	return nodes, places
}

// walk visits each operator before its inputs. It does not go into one that it meets again.
func (q Query) walk(visit func(node planner.Node, depth int, again bool)) {
	seen := map[planner.Node]bool{}
	var descend func(planner.Node, int)
	descend = func(node planner.Node, depth int) {
		if visit(node, depth, seen[node]); seen[node] {
			return
		}
		seen[node] = true
		for _, input := range node.Inputs() {
			descend(input, depth+1)
		}
	}
	descend(q.Plan.Root(), 0)
}

// Line is an operator in a Tree. Its figures are empty if it was not measured.
type Line struct{ Rows, Time, Memory, Disk, Text string }

// Tree returns a line for each operator, indented under the one that reads it.
func (q Query) Tree() (lines []Line) {
	const deepest = 100 // keeps the text of a very deep plan from growing with the square
	q.walk(func(node planner.Node, depth int, again bool) {
		line := Line{Text: strings.Repeat("  ", min(depth, deepest)) + node.String()}
		if status, measured := q.Measured[node]; again {
			line.Text += "  -- shared with the one above"
		} else if measured {
			line.Rows, line.Time = strconv.FormatInt(status.Rows, 10), milliseconds(status.Time)
			line.Memory, line.Disk = size(status.StateBytes), size(status.SpilledBytes)
		}
		lines = append(lines, line)
	})
	return lines
}

func size(bytes int64) string {
	if bytes == 0 {
		return ""
	}
	return memory.Size(bytes).String()
}

// milliseconds returns nothing for an operator that was not timed.
func milliseconds(d time.Duration) string {
	if d == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f ms", d.Seconds()*1000)
}
