package planview

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// asMermaid draws a flowchart with a box around each query, in which rows flow downward.
func asMermaid(queries []Query) string {
	var out strings.Builder
	out.WriteString("flowchart TD\n")
	for i, q := range queries {
		nodes, places := q.operators()
		fmt.Fprintf(&out, "  subgraph q%d [\"Query %[1]d\"]\n", i+1)
		for n, node := range nodes {
			label := mermaidText(node.String())
			if kept, bounded := node.State(); !bounded {
				label += "<br>keeps " + mermaidText(kept) + ", WITHOUT BOUND"
			}
			if status, measured := q.Measured[node]; measured {
				label += strings.TrimSuffix(fmt.Sprintf("<br>rows %d, %s", status.Rows, milliseconds(status.Time)), ", ")
			}
			fmt.Fprintf(&out, "    q%dn%d[\"%s\"]\n", i+1, n, label)
		}
		for n, node := range nodes {
			for _, input := range node.Inputs() {
				fmt.Fprintf(&out, "    q%dn%d --> q%[1]dn%[3]d\n", i+1, places[input], n)
			}
		}
		out.WriteString("  end\n")
	}
	return out.String()
}

// actedOn are phrases of plain characters that start a link or a statement, even inside a label.
var actedOn = []string{"](", "www.", "direction "}

// mermaidText writes as an entity each character that Mermaid, HTML or Markdown might act on.
// An underscore between two letters means nothing to any of them.
func mermaidText(text string) string {
	var out strings.Builder
	runes := []rune(diag.Escape(text))
	alphanumeric := func(at int) bool {
		return at >= 0 && at < len(runes) && (unicode.IsLetter(runes[at]) || unicode.IsDigit(runes[at]))
	}
	for at, r := range runes {
		plain := alphanumeric(at) || strings.ContainsRune(" ,.()[]=+-/'", r) || r == '_' && alphanumeric(at-1) && alphanumeric(at+1)
		completes := func(phrase string) bool {
			return strings.HasSuffix(out.String(), phrase[:len(phrase)-1]) && r == rune(phrase[len(phrase)-1])
		}
		if plain && !slices.ContainsFunc(actedOn, completes) {
			out.WriteRune(r)
		} else {
			fmt.Fprintf(&out, "#%d;", r)
		}
	}
	return out.String()
}
