package diag

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

// marked returns the place of the | in a script, from which it is removed.
func marked(script string) Pos {
	return Pos{&File{Name: "q.sql", Text: strings.Replace(script, "|", "", 1)}, strings.Index(script, "|")}
}

func TestErrorText(t *testing.T) {
	long := strings.Repeat("x", 70)
	for script, want := range map[string]string{
		"|":                      "q.sql:1:1: bad\n  \n  ^",
		"select|":                "q.sql:1:7: bad\n  select\n        ^",
		"one\r\nt|wo\r\nthree":   "q.sql:2:2: bad\n  two\n   ^",
		"é\t|x":                  "q.sql:1:3: bad\n  é x\n    ^",
		"\x1b|x":                 "q.sql:1:2: bad\n  \\x1bx\n      ^",
		"a" + long + "|b" + long: "q.sql:1:72: bad\n  …" + long + "b" + long[1:] + "…\n  " + strings.Repeat(" ", 71) + "^",
	} {
		if got := Errorf(marked(script), "bad").Error(); got != want {
			t.Errorf("in %q: got\n%s\nwant\n%s", script, got, want)
		}
	}
	if got := Errorf(Pos{}, "a%sb", "\n").WithHint("try %s", "\a").Error(); got != "a\\nb\nhint: try \\a" {
		t.Errorf("with no place: got %q", got)
	}
}

func TestAt(t *testing.T) {
	here, there := marked("|ab"), marked("a|b")
	unplaced := Errorf(Pos{}, "cause").WithHint("mend")
	for _, test := range []struct {
		err  error
		want Error
	}{
		{errors.New("plain"), Error{Pos: here, Cause: "plain"}},
		{unplaced, Error{Pos: here, Cause: "cause", Hint: "mend"}},
		{Errorf(there, "placed"), Error{Pos: there, Cause: "placed"}},
		{fmt.Errorf("outer: %w", Errorf(Pos{}, "inner")), Error{Pos: here, Cause: "outer: inner"}},
	} {
		if got := At(here, test.err); *got != test.want {
			t.Errorf("got %#v, want %#v", *got, test.want)
		}
	}
	if unplaced.Pos.Place() != "" {
		t.Error("At changed its argument")
	}
}

func TestEscape(t *testing.T) {
	for text, want := range map[string]string{
		`plain é 語 ' \`:  `plain é 語 ' \`,
		"\x1b[2J\r\n":    `\x1b[2J\r\n`,
		"\u009b\x7f":     `\u009b\x7f`,
		"a\u202eb\u2028": `a\u202eb\u2028`,
		"\xff\ufffd":     `\xff` + "\ufffd",
	} {
		if got := Escape(text); got != want || Escape(got) != got {
			t.Errorf("Escape(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestQuote(t *testing.T) {
	full := strings.Repeat("é", 80)
	for text, want := range map[string]string{"": "''", "a\n": `'a\n'`, full: "'" + full + "'", full + "x": "'" + full + "…'"} {
		if got := Quote(text); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestDidYouMean(t *testing.T) {
	candidates := []string{"a", "Price", "prices", "auction", "round", "ts", "größe", "date_part", "", strings.Repeat("y", 100)}
	for name, want := range map[string]string{
		"pirce": "did you mean Price?", "PRICESS": "did you mean prices?", "acton": "did you mean auction?",
		"A": "did you mean a?", "tss": "did you mean ts?", "grüße": "did you mean größe?", "price": "did you mean Price?",
		"soundex": "", "place": "", "id": "", "tz": "", "date_add": "", "round": "",
		"": "", "b": "", "seller": "", strings.Repeat("y", 99): "",
	} {
		if got := DidYouMean(name, candidates); got != want {
			t.Errorf("for %q: got %q, want %q", name, got, want)
		}
	}
}
