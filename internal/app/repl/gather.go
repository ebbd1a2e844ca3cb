package repl

import (
	"strings"

	"github.com/streamsql/streamsql/parser"
)

// gatherer makes statements and commands out of lines.
type gatherer struct {
	text    strings.Builder // from the start of the unfinished statement
	scanned int             // how much of it has been looked at
}

// add takes a line, and returns what it finishes. A statement ends as in a script, and a command at the
// end of its line. Only \watch and \plot hold SQL: it follows them, or is the unfinished statement.
func (g *gatherer) add(line string) (finished []string) {
	if word := strings.ToLower(strings.Trim(line, "; \t")); g.empty() && (word == "help" || word == "exit" || word == "quit") {
		line = `\` + word
	} else if g.empty() && strings.HasPrefix(word, ".") {
		// No SQL starts so, and one who is used to SQLite's commands would type no semicolon.
		line = strings.Replace(line, ".", `\`, 1)
	}
	open := g.text.String()[g.scanned:]
	if g.text.WriteString(line + "\n"); open != "" && !strings.Contains(line, open[:1]) { // The quote or comment is still open.
		return nil
	}
	text := g.text.String()
	start, t := tokenAt(text, 0).offset, tokenAt(text, g.scanned)
	for ; t.text != "" && !t.open; t = tokenAt(text, t.end()) {
		switch {
		case t.text == `\`:
			words := strings.TrimSpace(text[t.offset:])
			parsed, _ := parseCommand(words)
			view, isView := parsed.(watch)
			if isView && view.sql != "" && t.offset == start {
				continue
			}
			if text = text[:t.offset]; isView && view.subject == (subject{}) {
				words, start = strings.TrimSpace(strings.TrimSuffix(words, ";")+"\n"+text[start:]), len(text)
			}
			finished, t = append(finished, words), token{offset: len(text)}
		case (t.text == ";" || t.text == "}") && parser.Complete(text[start:t.end()]):
			if t.offset > start || t.text == "}" {
				finished = append(finished, text[start:t.end()])
			}
			start = tokenAt(text, t.end()).offset
		}
	}
	if rest := text[start:]; len(rest) < g.text.Len() {
		g.drop()
		g.text.WriteString(rest)
	}
	g.scanned = t.offset - start
	return finished
}

func (g *gatherer) empty() bool { return g.text.Len() == 0 }

func (g *gatherer) drop() { *g = gatherer{} }

// prompt shows whether a statement is unfinished, and what quote or comment is open in it.
func (g *gatherer) prompt() string {
	switch open := g.text.String()[g.scanned:]; {
	case g.empty():
		return firstPrompt
	case open == "":
		return nextPrompt
	default:
		return ".." + strings.Replace(open[:1], "/", "*", 1) + "> "
	}
}

const firstPrompt, nextPrompt = "sql> ", "...> "
