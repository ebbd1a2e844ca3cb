package repl

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
)

var (
	queryWords     = []string{"SELECT", "WITH", "VALUES", "ISTREAM", "DSTREAM", "RSTREAM", "SUBSCRIBE"}
	statementWords = strings.Fields("ADVANCE AGGREGATE ALTER BACKUP BEGIN COMMIT COPY CREATE DELETE DROP INCLUDE INSERT LOAD ROLLBACK UPDATE")
	wordsOfNames   = []string{"FROM", "JOIN", "INTO", "UPDATE"} // after which a stream or a table is named
	beforeValues   = strings.Fields("SELECT WHERE HAVING BY ON AND OR , ( = < > + - /")
)

func isOneOf(t token, words []string) bool { return slices.ContainsFunc(words, t.is) }

// complete handles Tab: it adds what all the choices share, and lists them if that is nothing.
func (s *session) complete(before, after string) {
	if strings.TrimSpace(before[strings.LastIndexByte(before, '\n')+1:]) == "" && (before != "" || !s.gatherer.empty()) {
		s.editor.Set(before+"  ", after)
		return
	}
	ctx, cancel := context.WithTimeout(s.ctx, 2*patience)
	defer cancel()
	var c completer
	c.entries, _ = s.backend.entries(ctx) // If the server has gone, the next statement says so.
	for _, j := range s.jobs {
		c.queries = append(c.queries, strconv.Itoa(j.number))
	}
	typed, choices := c.choices(s.gatherer.text.String()+before, after)
	if len(choices) == 0 || len(typed) > len(before) {
		return
	}
	shared := sharedStart(choices)
	if len(choices) == 1 || len(shared) > len(typed) {
		s.editor.Set(before[:len(before)-len(typed)]+shared, after)
		return
	}
	const most = 120
	for i, choice := range choices {
		choices[i] = strings.TrimSpace(choice)
	}
	s.print(s.style().Grid(choices[:min(len(choices), most)])...)
	if len(choices) > most {
		s.say("… and " + render.Count(len(choices)-most, "other"))
	}
}

// sharedStart ignores case, and spells the start as the first choice does.
func sharedStart(choices []string) string {
	shared := choices[0]
	for _, choice := range choices {
		for !hasPrefixFold(choice, shared) {
			_, size := utf8.DecodeLastRuneInString(shared)
			shared = shared[:len(shared)-size]
		}
	}
	return shared
}

func hasPrefixFold(text, prefix string) bool {
	return len(text) >= len(prefix) && strings.EqualFold(text[:len(prefix)], prefix)
}

type completer struct {
	entries []catalog.Entry
	queries []string
}

// choices returns the end of before that is being completed, and what may replace it.
func (c completer) choices(before, after string) (typed string, choices []string) {
	if path, found := strings.CutPrefix(strings.TrimLeft(before, " "), `\i `); found && !strings.Contains(path, "'") {
		return paths(strings.TrimLeft(path, " "), "")
	}
	tokens := tokensOf(before)
	for i := len(tokens) - 1; i >= 0; i-- {
		if tokens[i].is(";") {
			tokens = tokens[i+1:]
			break
		}
	}
	if n := len(tokens); n > 0 {
		last := tokens[n-1]
		switch {
		case last.open && last.text[0] == '\'':
			return paths(last.text[1:], "'")
		case last.end() == len(before) && (last.open || lengthWhile(last.text, inWord) > 0):
			typed, tokens = last.text, tokens[:n-1]
		}
	}
	if n := len(tokens); n > 0 && tokens[n-1].is(`\`) {
		typed = `\` + typed
	}
	keywords, names := c.candidates(tokens, tokensOf(before+after), typed)
	for _, name := range names {
		if hasPrefixFold(name, typed) || hasPrefixFold(strings.TrimPrefix(name, `"`), strings.TrimPrefix(typed, `"`)) {
			choices = append(choices, name)
		}
	}
	for _, keyword := range keywords {
		if typed != "" && typed == strings.ToLower(typed) {
			keyword = strings.ToLower(keyword)
		}
		isName := slices.ContainsFunc(choices, func(name string) bool { return strings.EqualFold(name, keyword) })
		if hasPrefixFold(keyword, typed) && !isName {
			choices = append(choices, keyword+" ")
		}
	}
	slices.Sort(choices)
	return typed, slices.Compact(choices)
}

// candidates returns what may follow some tokens of a statement, all of whose tokens are also given.
func (c completer) candidates(tokens, all []token, typed string) (keywords, names []string) {
	if len(tokens) == 0 {
		return slices.Concat(queryWords, statementWords, shellWords), nil
	}
	last, second := tokens[len(tokens)-1], len(tokens) == 1
	afterCommand := len(tokens) == 2 && tokens[0].is(`\`)
	switch {
	case last.is(`\`):
		return commandNames, nil
	case second && last.is("SHOW"):
		return append([]string{"MATERIALIZED VIEWS"}, showWords...), nil
	case second && last.is("SUBSCRIBE"):
		return queryWords[:1], c.names(collections...)
	case len(tokens) == 2 && tokens[0].is("ALTER"):
		return nil, c.names(catalog.Stream)
	case len(tokens) == 3 && tokens[0].is("DROP") && tokens[1].is("MATERIALIZED"):
		return nil, c.names(catalog.MaterializedView)
	case len(tokens) == 2 && tokens[0].is("DROP") && last.is("MATERIALIZED"):
		return []string{"VIEW"}, nil
	case last.is(".") && len(tokens) > 1 && tokens[len(tokens)-2].is("sys"):
		return nil, slices.Sorted(maps.Keys(schema.System))
	case second && last.is("STOP"):
		return []string{"ALL"}, c.queries
	case second && last.is("EXPLAIN"):
		return append([]string{"ANALYZE"}, queryWords...), c.queries
	case second && last.is("ADVANCE"):
		return []string{"TO"}, c.names(catalog.Stream, catalog.Relation)
	case last.is("FORMAT") && tokens[0].is("EXPLAIN"):
		return []string{"TEXT", "MERMAID", "JSON"}, nil
	case second && (last.is("DESCRIBE") || last.is("SUMMARIZE")) || afterCommand && last.is("d") || len(tokens) == 2 && tokens[0].is("DROP"):
		return nil, c.names()
	case afterCommand:
		return queryWords[:1], c.names(collections...)
	case isOneOf(last, wordsOfNames):
		return nil, c.names(collections...)
	case last.is(".") && len(tokens) > 1:
		if columns := c.columns(tokens[len(tokens)-2:]); columns != nil {
			return nil, columns
		}
		return nil, c.columns(all) // It is an alias.
	}
	if names = c.columns(all); names == nil {
		names = c.columns(nil)
	}
	fits := func(name string) bool { return hasPrefixFold(name, typed) }
	if typed == "" || isOneOf(last, beforeValues) && slices.ContainsFunc(names, fits) {
		return nil, names
	}
	return append(parser.Keywords(), "ANALYZE", "FORMAT"), append(names, c.names()...)
}

var collections = []catalog.Kind{catalog.Stream, catalog.Relation, catalog.Table, catalog.View, catalog.MaterializedView}

// names returns those of some kinds, or of all.
func (c completer) names(kinds ...catalog.Kind) (names []string) {
	for _, entry := range c.entries {
		if kinds == nil || slices.Contains(kinds, entry.Kind) {
			names = append(names, quoteName(entry.Name))
		}
	}
	return names
}

// columns returns those of the streams and tables that the tokens name, or without tokens, of all.
func (c completer) columns(tokens []token) (names []string) {
	for _, entry := range c.entries {
		named := slices.ContainsFunc(tokens, func(t token) bool { return strings.EqualFold(t.name(), entry.Name) })
		if slices.Contains(collections, entry.Kind) && (named || tokens == nil) {
			for _, column := range entry.Columns {
				names = append(names, quoteName(column.Name))
			}
		}
	}
	for i := 2; i < len(tokens); i++ {
		if tokens[i-2].is("sys") {
			for _, column := range schema.System[strings.ToLower(tokens[i].name())] {
				names = append(names, column.Name)
			}
		}
	}
	return names
}

// paths completes the last part of a path. A file's name is followed by the closing quote, if any.
func paths(path, quote string) (typed string, choices []string) {
	folder, typed := filepath.Split(path)
	files, _ := os.ReadDir(filepath.Join(expandHome(folder), "."))
	for _, file := range files {
		name := file.Name()
		if !strings.HasPrefix(name, typed) || typed == "" && name[0] == '.' || strings.ContainsAny(name, "\r\n") {
			continue
		}
		name = strings.ReplaceAll(name, "'", "'"+quote)
		if file.IsDir() {
			choices = append(choices, name+string(filepath.Separator))
		} else {
			choices = append(choices, name+quote)
		}
	}
	return typed, choices
}
