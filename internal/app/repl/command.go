package repl

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/planview"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// command is something that was typed: SQL for the engine, or words of the shell's own.
type command interface{ run(*session) error }

// subject is what a command is about. At most one field is set.
type subject struct {
	sql   string
	name  string // of a stream, a table or the like
	file  string // in quotes
	query int    // the number of a running query
}

var (
	shellWords   = []string{"SHOW", "DESCRIBE", "SUMMARIZE", "STOP", "EXPLAIN"}
	commandNames = []string{`\d`, `\help`, `\i`, `\plot`, `\quit`, `\rows`, `\watch`, `\x`}
	showWords    = []string{"STREAMS", "TABLES", "VIEWS", "AGGREGATES", "FUNCTIONS", "QUERIES"}
	shownKinds   = map[string][]catalog.Kind{
		"STREAMS": {catalog.Stream, catalog.Relation}, "TABLES": {catalog.Table}, "VIEWS": {catalog.View, catalog.MaterializedView},
		"AGGREGATES": {catalog.Aggregate}, "FUNCTIONS": {catalog.Function},
	}
)

// parseCommand reads one statement or one command. It leaves SQL for the engine to check.
func parseCommand(text string) (parsed command, err error) {
	r := &reader{file: &diag.File{Name: typed, Text: text}, tok: tokenAt(text, 0)}
	switch {
	case r.accept(`\`):
		parsed = r.backslashed()
	case r.accept("SHOW"):
		parsed = r.show()
	case r.accept("DESCRIBE") || r.accept("DESC"):
		parsed = describe{r.subject("a name or a query")}
	case r.accept("SUMMARIZE"):
		parsed = summary{r.subject("a name or a query")}
	case r.accept("STOP"):
		parsed = r.stop()
	case r.accept("EXPLAIN"):
		parsed = r.explain()
	default:
		return execute{text}, nil
	}
	if !r.atEnd() {
		r.expected("nothing more", "")
	}
	if r.fault != nil {
		return nil, r.fault
	}
	return parsed, nil
}

// reader reads the words of a command. It keeps the first fault, and then reads on in vain.
type reader struct {
	file  *diag.File
	tok   token
	fault *diag.Error
}

func (r *reader) take() token {
	taken := r.tok
	r.tok = tokenAt(r.file.Text, taken.end())
	return taken
}

func (r *reader) accept(word string) bool { return r.tok.is(word) && r.take().text != "" }

func (r *reader) atEnd() bool { return endsCommand(r.file.Text, r.tok) }

func endsCommand(text string, t token) bool {
	return t.text == "" || t.text == ";" && tokenAt(text, t.end()).text == ""
}

// rest takes all the text that is left.
func (r *reader) rest() string {
	text := r.file.Text[r.tok.offset:]
	r.tok = token{offset: len(r.file.Text)}
	return text
}

func (r *reader) expected(what, hint string) {
	if r.fault == nil {
		r.fault = diag.Errorf(diag.Pos{File: r.file, Offset: r.tok.offset}, "expected %s", what).WithHint("%s", hint)
	}
}

// oneOf takes one of some words, and returns it as they spell it.
func (r *reader) oneOf(words []string) string {
	at := slices.IndexFunc(words, r.tok.is)
	if at < 0 {
		last := len(words) - 1
		r.expected(strings.Join(words[:last], ", ")+" or "+words[last], diag.DidYouMean(r.tok.text, words))
		return ""
	}
	r.take()
	return words[at]
}

func (r *reader) number(what, hint string) int {
	n, err := strconv.Atoi(r.tok.text)
	if err != nil || n < 1 {
		r.expected(what, hint)
	}
	r.take()
	return n
}

func (r *reader) queryNumber() int {
	return r.number("the number of a query", "SHOW QUERIES; lists them")
}

func (r *reader) subject(what string) subject {
	if dot := tokenAt(r.file.Text, r.tok.end()); dot.is(".") && r.accept("public") {
		r.take()
	} else if dot.is(".") && r.tok.is("sys") {
		return subject{sql: "SELECT * FROM " + r.rest()}
	}
	alone := endsCommand(r.file.Text, tokenAt(r.file.Text, r.tok.end()))
	switch {
	case r.atEnd():
		r.expected(what, "")
		return subject{}
	case !alone || r.tok.is("SELECT") || r.tok.is("("):
		return subject{sql: r.rest()}
	case r.tok.name() != "":
		return subject{name: r.take().name()}
	case r.tok.text[0] == '\'' && !r.tok.open:
		return subject{file: r.take().text}
	}
	return subject{query: r.queryNumber()}
}

func (r *reader) show() command {
	if r.accept("MATERIALIZED") {
		if !r.accept("VIEWS") {
			r.expected("VIEWS", "")
		}
		return showEntries{"materialized views", []catalog.Kind{catalog.MaterializedView}}
	}
	word := r.oneOf(showWords)
	if word == "QUERIES" {
		return showQueries{}
	}
	return showEntries{strings.ToLower(word), shownKinds[word]}
}

func (r *reader) stop() command {
	if r.accept("ALL") {
		return stop{}
	}
	r.accept("QUERY")
	return stop{r.queryNumber()}
}

// explain reads "[ANALYZE] [(option, …)] subject", where an option is ANALYZE or FORMAT with its word.
func (r *reader) explain() command {
	e := explain{analyze: r.accept("ANALYZE"), form: planview.Text}
	if next := tokenAt(r.file.Text, r.tok.end()); (next.is("FORMAT") || next.is("ANALYZE")) && r.accept("(") {
		for more := true; more; more = r.accept(",") {
			if r.oneOf([]string{"ANALYZE", "FORMAT"}) == "FORMAT" {
				e.form = planview.Form(strings.ToLower(r.oneOf([]string{"TEXT", "MERMAID", "JSON"})))
			} else {
				e.analyze = true
			}
		}
		if !r.accept(")") {
			r.expected("')'", "")
		}
	}
	if r.tok.is("FORMAT") {
		r.expected("a query", "the format goes in parentheses: EXPLAIN (FORMAT JSON) SELECT …")
	}
	e.subject = r.subject("a query, or the number of one")
	return e
}

func (r *reader) backslashed() command {
	name := r.take()
	switch strings.ToLower(name.text) {
	case "q", "quit", "exit":
		return quit{}
	case "?", "h", "help":
		r.rest()
		return help{}
	case "i":
		return r.include(name.end())
	case "x":
		return toggleRecords{}
	case "rows":
		return setRows{r.number("the number of rows to show", `for example, \rows 200`)}
	case "d":
		if r.atEnd() {
			return showEntries{what: "declarations"}
		}
		return describe{r.subject("a name")}
	case "watch":
		return r.watch(asTable)
	case "plot":
		switch {
		case r.accept("line"):
			return r.watch(asLines)
		case r.accept("bar"):
			return r.watch(asBars)
		}
		return r.watch(asChart)
	}
	// Any two short commands are only a slip apart, so a guess must start with the same letter.
	given := `\` + strings.ToLower(name.text)
	alike := slices.DeleteFunc(slices.Clone(commandNames), func(known string) bool { return !strings.HasPrefix(given, known[:2]) })
	hint := cmp.Or(diag.DidYouMean(given, alike), `\help lists the commands`)
	r.fault = diag.Errorf(diag.Pos{}, `there is no command \%s`, diag.Excerpt(name.text)).WithHint("%s", hint)
	return nil
}

// include reads a path, which needs quotes only to keep spaces at its ends.
func (r *reader) include(offset int) command {
	path := strings.TrimSpace(strings.TrimSuffix(r.file.Text[offset:], ";"))
	if t := tokenAt(path, 0); t.text == path && strings.IndexAny(path, `'"`) == 0 && !t.open {
		path = t.unquoted()
	}
	if path == "" {
		r.expected("the path of a script", "")
	}
	r.rest()
	return include{path}
}

func (r *reader) watch(as view) command {
	if r.atEnd() {
		return watch{view: as}
	}
	return watch{as, r.subject("a query")}
}
