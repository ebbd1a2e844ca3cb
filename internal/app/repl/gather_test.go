package repl

import (
	"slices"
	"strings"
	"testing"
)

func gather(text string) (finished []string, prompt string) {
	var g gatherer
	for line := range strings.SplitSeq(text, "\n") {
		finished = append(finished, g.add(line)...)
	}
	return finished, g.prompt()
}

func TestGathering(t *testing.T) {
	for _, c := range []struct {
		typed, prompt string
		want          []string
	}{
		{"-- a; b\n\n/* c; */ ;;", "sql> ", nil},
		{"SELECT 1; SHOW x;SELECT", "...> ", []string{"SELECT 1;", "SHOW x;"}},
		{"SELECT -- ;\n';''\n\\q', \"a;\" # ;\n;", "sql> ", []string{"SELECT -- ;\n';''\n\\q', \"a;\" # ;\n;"}},
		{"AGGREGATE a {\n I: { x; }\n y; }\n; b;", "sql> ", []string{"AGGREGATE a {\n I: { x; }\n y; }", "b;"}},
		{"a; 'b", "..'> ", []string{"a;"}},
		{"/* /* */ ;", "..*> ", nil},
		{"/* a\nb */ c;", "sql> ", []string{"c;"}},
		{"SELECT\n\\x\n1;", "sql> ", []string{`\x`, "SELECT\n1;"}},
		{"a; \\i it's;.sql", "sql> ", []string{"a;", `\i it's;.sql`}},
		{"\\watch SELECT *\nFROM s; b", "...> ", []string{"\\watch SELECT *\nFROM s;"}},
		{"\\watch SELECT\n* FROM s;", "sql> ", []string{"\\watch SELECT\n* FROM s;"}},
		{"SELECT v\nFROM s \\plot bar", "sql> ", []string{"\\plot bar\nSELECT v\nFROM s"}},
		{"\\watch 1\n\\watch s\n\\watch\n\\watch 'a.csv'", "sql> ", []string{`\watch 1`, `\watch s`, `\watch`, `\watch 'a.csv'`}},
		{".tables\nSELECT\n.5;\n .quit", "sql> ", []string{`\tables`, "SELECT\n.5;", `\quit`}},
		{"help\nSELECT\nexit\n;", "sql> ", []string{`\help`, "SELECT\nexit\n;"}},
	} {
		if got, prompt := gather(c.typed); !slices.Equal(got, c.want) || prompt != c.prompt {
			t.Errorf("%q gives %q and the prompt %q, want %q and %q", c.typed, got, prompt, c.want, c.prompt)
		}
	}
}
