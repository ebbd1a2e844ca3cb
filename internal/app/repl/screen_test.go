//go:build unix

package repl_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/clipperhouse/displaywidth"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// screen is a terminal that knows the few sequences that the shell uses. It keeps the lines that
// have scrolled away, and like a real one it cannot move back up to them.
type screen struct {
	width, height int
	lines         [][]string // a wide character is followed by an empty cell
	wrapped       map[int]bool
	row, column   int
	raw           string // all that was written
	done          int    // how much of it has been acted on
	faults        []string
}

var sequence = regexp.MustCompile(`^\x1b\[(\??[0-9;]*)([@-~]?)`)

func (s *screen) write(data []byte) {
	s.raw += string(data)
	for s.done < len(s.raw) {
		rest := s.raw[s.done:]
		r, size := utf8.DecodeRuneInString(rest)
		match := sequence.FindStringSubmatch(rest)
		switch {
		case !utf8.FullRuneInString(rest) || rest == "\x1b" || match != nil && match[2] == "":
			return
		case match != nil:
			size = len(match[0])
			s.control(match[1], match[2])
		case r == '\r':
			s.column = 0
		case r == '\n':
			s.row++
		case r == '\b':
			s.column = max(s.column-1, 0)
		case diag.Escape(string(r)) != string(r):
			s.faults = append(s.faults, fmt.Sprintf("the control character %q", r))
		default:
			s.put(string(r))
		}
		for len(s.lines) <= s.row {
			s.lines = append(s.lines, nil)
		}
		s.done += size
	}
}

func (s *screen) put(character string) {
	width := displaywidth.String(character)
	if s.column+width > s.width {
		s.wrapped[s.row], s.row, s.column = true, s.row+1, 0
	}
	for len(s.lines) <= s.row {
		s.lines = append(s.lines, nil)
	}
	for len(s.lines[s.row]) < s.column+width {
		s.lines[s.row] = append(s.lines[s.row], " ")
	}
	copy(s.lines[s.row][s.column:], []string{character, ""}[:width])
	s.column += width
}

func (s *screen) control(argument, action string) {
	steps, _ := strconv.Atoi(argument)
	top := max(len(s.lines)-s.height, 0)
	switch action {
	case "A":
		s.row = max(s.row-steps, top)
	case "C":
		s.column += steps
	case "H":
		s.row, s.column = top, 0
	case "J", "K":
		for row := s.row; row < len(s.lines) && (action == "J" || row == s.row); row++ {
			if delete(s.wrapped, row); row == s.row {
				s.lines[row] = s.lines[row][:min(s.column, len(s.lines[row]))]
			} else {
				s.lines[row] = nil
			}
		}
	case "m", "h", "l":
	default:
		s.faults = append(s.faults, "the sequence "+argument+action)
	}
}

// text returns all lines, joining those that the terminal wrapped, with no space at their ends.
func (s *screen) text() string {
	var text strings.Builder
	for row, cells := range s.lines {
		if line := strings.Join(cells, ""); s.wrapped[row] {
			text.WriteString(line)
		} else {
			text.WriteString(strings.TrimRight(line, " ") + "\n")
		}
	}
	return strings.TrimRight(text.String(), "\n")
}
