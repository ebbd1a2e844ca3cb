package planview

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
)

type jsonQuery struct {
	Text      string         `json:"text"`
	Columns   []jsonColumn   `json:"columns"`
	Changes   bool           `json:"changes"`
	Bounded   bool           `json:"bounded"`
	Operators []jsonOperator `json:"operators"`
}

type jsonColumn struct {
	Name string       `json:"name"`
	Type catalog.Type `json:"type"`
}

type jsonOperator struct {
	ID      int     `json:"id"`
	Kind    string  `json:"kind"`
	Text    string  `json:"text"`
	Inputs  []int   `json:"inputs"`
	Keeps   string  `json:"keeps,omitempty"`
	Bounded bool    `json:"bounded"`
	Rows    *int64  `json:"rows,omitempty"`
	Seconds float64 `json:"seconds,omitempty"`
	Memory  int64   `json:"state_bytes,omitempty"`
	Disk    int64   `json:"disk_bytes,omitempty"`
}

// asJSON lists operators instead of nesting them, since one may have several readers.
func asJSON(queries []Query) string {
	all := []jsonQuery{}
	for _, q := range queries {
		query := jsonQuery{Text: diag.Redact(q.Plan.Text()), Columns: []jsonColumn{}, Changes: q.Plan.Changes(), Bounded: q.Plan.Bounded()}
		for _, column := range q.Plan.Columns() {
			query.Columns = append(query.Columns, jsonColumn{column.Name, column.Type})
		}
		nodes, places := q.operators()
		for id, node := range nodes {
			operator := jsonOperator{ID: id, Kind: node.Kind(), Text: node.String(), Inputs: []int{}}
			operator.Keeps, operator.Bounded = node.State()
			for _, input := range node.Inputs() {
				operator.Inputs = append(operator.Inputs, places[input])
			}
			if status, measured := q.Measured[node]; measured {
				operator.Rows, operator.Seconds = &status.Rows, status.Time.Seconds()
				operator.Memory, operator.Disk = status.StateBytes, status.SpilledBytes
			}
			query.Operators = append(query.Operators, operator)
		}
		all = append(all, query)
	}
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(map[string][]jsonQuery{"queries": all}) // Neither these types nor the builder can fail.
	return safeForTerminal(out.String())
}

// safeForTerminal escapes the control characters that JSON itself allows in a string.
func safeForTerminal(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r != '\n' && diag.Escape(string(r)) != string(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}
