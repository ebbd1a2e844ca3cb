package console

import (
	"slices"
	"strings"

	"github.com/chzyer/readline"
	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Editor edits the text at the prompt, which has several lines when it is pasted or recalled.
type Editor struct {
	buffer   *buffer
	sought   []rune // in a search of the history
	browsing bool   // the last key recalled an entry
}

// NewEditor returns an editor that can recall the entries, of which the last is the newest.
// Its goroutines last as long as the process.
func NewEditor(history []string) (*Editor, error) {
	b, err := newBuffer()
	if err != nil {
		return nil, err
	}
	for _, entry := range history {
		b.remember(entry)
	}
	return &Editor{buffer: b}, nil
}

// Text returns what stands before the cursor and after it.
func (e *Editor) Text() (before, after string) {
	return string(e.buffer.text[:e.buffer.cursor]), string(e.buffer.text[e.buffer.cursor:])
}

// Set replaces the text, and puts the cursor between its two parts.
func (e *Editor) Set(before, after string) {
	head := []rune(before)
	e.buffer.set(append(head, []rune(after)...), len(head))
}

// Take returns the text and starts afresh.
func (e *Editor) Take() string {
	text := string(e.buffer.text)
	e.buffer.set(nil, 0)
	e.buffer.remember("")
	return text
}

// Remember makes an entry the first to be recalled.
func (e *Editor) Remember(entry string) { e.buffer.remember(entry) }

// Press edits the text. It ignores a key that has no meaning.
func (e *Editor) Press(key Key) {
	b, browsing := e.buffer, e.browsing
	e.browsing = false
	if !b.searching() {
		e.sought = nil
	}
	switch key.Code {
	case 0:
		e.insert(key.Text)
	case readline.CharPrev, readline.CharNext:
		if browsing || b.searching() || !e.changeLine(key.Code == readline.CharPrev) {
			b.press(key.Code)
			e.browsing = true
		}
	case deleteKey, EndOfInput:
		if len(b.text) > 0 {
			b.press(readline.CharDelete)
		}
	case readline.CharTranspose:
		if len(b.text) > 1 { // Readline would leave the cursor beyond a lone character.
			b.press(key.Code)
		}
	case readline.CharBackspace, readline.CharCtrlH:
		e.sought = e.sought[:max(len(e.sought)-1, 0)]
		b.press(key.Code)
	case readline.CharLineStart, readline.CharLineEnd:
		start, end := e.lineAround(b.cursor)
		if key.Code == readline.CharLineEnd {
			start = end
		}
		b.set(b.text, start)
	case readline.CharForward, readline.CharBackward, readline.MetaForward, readline.MetaBackward,
		readline.MetaDelete, readline.MetaBackspace, readline.CharCtrlW, readline.CharCtrlU, readline.CharKill,
		readline.CharCtrlY, readline.CharBckSearch, readline.CharBell:
		b.press(key.Code)
	}
}

func (e *Editor) insert(text string) {
	if !e.buffer.searching() {
		before, after := e.Text()
		e.Set(before+text, after)
		return
	}
	const longestSearch = 200
	for _, r := range text {
		if !isControl(r) && len(e.sought) < longestSearch {
			e.sought = append(e.sought, r)
			e.buffer.press(r)
		}
	}
}

// lineAround returns the bounds of the line of the text that a place is on.
func (e *Editor) lineAround(at int) (start, end int) {
	text := e.buffer.text
	for start = at; start > 0 && text[start-1] != '\n'; {
		start--
	}
	if length := slices.Index(text[at:], '\n'); length >= 0 {
		return start, at + length
	}
	return start, len(text)
}

// changeLine moves the cursor to the line above or below, if there is one.
func (e *Editor) changeLine(up bool) bool {
	b := e.buffer
	start, end := e.lineAround(b.cursor)
	column, next := b.cursor-start, end+1
	if up {
		next = start - 1
	}
	if next < 0 || next > len(b.text) {
		return false
	}
	start, end = e.lineAround(next)
	b.set(b.text, min(start+column, end))
	return true
}

// Frame lays the text out in rows narrower than width. Lines after the first start with more.
func (e *Editor) Frame(prompt, more string, width int) Frame {
	if e.buffer.searching() {
		prompt = "(search '" + string(e.sought) + "') "
		if !strings.Contains(strings.ToLower(string(e.buffer.text)), strings.ToLower(string(e.sought))) {
			prompt = "(failed " + prompt[1:]
		}
	}
	var frame Frame
	var row strings.Builder
	column := 0
	endRow := func() {
		frame.Rows, column = append(frame.Rows, row.String()), 0
		row.Reset()
	}
	write := func(text string) {
		for characters := displaywidth.StringGraphemes(Visible(text)); characters.Next(); {
			cells := characters.Width()
			if column > 0 && column+cells >= width {
				endRow()
			}
			row.WriteString(characters.Value())
			column += cells
		}
	}
	before, after := e.Text()
	write(prompt)
	for part, text := range []string{before, after} {
		for i, line := range strings.Split(text, "\n") {
			if i > 0 {
				endRow()
				write(more)
			}
			write(line)
		}
		if part == 0 {
			frame.CursorRow, frame.CursorColumn = len(frame.Rows), column
		}
	}
	endRow()
	return frame
}

// Visible returns a line of input as it is shown.
func Visible(line string) string { return diag.Escape(strings.ReplaceAll(line, "\t", "    ")) }
