package repl

import (
	"context"
	"errors"
	"regexp"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/app/repl/internal/console"
	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/table"
)

// typed is the name of a script that was typed.
const typed = "input"

var typedPlace = regexp.MustCompile(`^(` + typed + `|` + ofSession + `):(1|\d+:\d+): `)

func (s *session) style() render.Style {
	dumb := s.terminal.Dumb
	return render.Style{Width: max(s.terminal.Width-1, 1), Colour: s.colour && !dumb, ASCII: dumb}
}

// show draws a frame, under the panel and the counts of floods.
func (s *session) show(frame console.Frame) {
	if s.terminal.Show(frame.Under(s.floodRows()).Under(s.panelRows())) != nil {
		s.leaving = true
	}
}

// print prints lines that are safe for a terminal.
func (s *session) print(lines ...string) {
	if len(lines) > 0 {
		s.heading = nil
		s.terminal.Print(lines...)
	}
}

// printText prints any text, as it is.
func (s *session) printText(text string) {
	for line := range strings.Lines(text) {
		s.print(console.Visible(strings.TrimRight(line, "\r\n")))
	}
}

// say prints the shell's own remark.
func (s *session) say(text string) { s.printWrapped(render.Faint, text) }

func (s *session) warn(text string) { s.complain(render.Yellow, "warning: ", text) }

// complain prints a message in the engine's layout: a cause, perhaps a line with a caret, and a
// hint. What was just typed needs no file and line before it.
func (s *session) complain(ink render.Ink, kind, message string) {
	lines, width := strings.Split(message, "\n"), s.style().Width
	lines[0] = typedPlace.ReplaceAllString(lines[0], "")
	s.printWrapped(ink, kind+lines[0])
	for lines = lines[1:]; len(lines) > 0; lines = lines[1:] {
		if len(lines) > 1 && strings.TrimLeft(lines[1], " ") == "^" {
			s.print(fitExcerpt(diag.Escape(lines[0]), lines[1], width)...)
			lines = lines[1:]
		} else {
			s.print(render.Wrap(console.Visible(lines[0]), width)...)
		}
	}
}

func (s *session) printWrapped(ink render.Ink, text string) {
	style := s.style()
	for _, line := range render.Wrap(text, style.Width) {
		s.print(style.Paint(ink, line))
	}
}

// printTable prints a whole table of the shell's own.
func (s *session) printTable(columns []table.Column, rows [][]string) {
	s.print(s.layOut(render.NewTable(columns), s.style(), rows)...)
}

func (s *session) layOut(t *render.Table, style render.Style, rows [][]string) []string {
	if s.records {
		return t.Records(style, rows)
	}
	return t.Lines(style, rows)
}

func (s *session) report(err error) {
	if errors.Is(err, context.Canceled) {
		s.say("Interrupted.")
	} else {
		s.complain(render.Red, "error: ", err.Error())
	}
}

// fitExcerpt cuts a line of a script so that it does not wrap, which would part it from its caret.
func fitExcerpt(line, caret string, width int) []string {
	if displaywidth.String(line) >= width {
		at, dropped := 0, 0
		for characters := displaywidth.StringGraphemes(line); len(caret)-dropped > max(width*2/3, 1) && characters.Next(); {
			at, dropped = at+len(characters.Value()), dropped+characters.Width()
		}
		if dropped > 0 {
			line, caret = "…"+line[at:], caret[dropped-1:]
		}
	}
	return []string{render.Cut(line, width), caret}
}
