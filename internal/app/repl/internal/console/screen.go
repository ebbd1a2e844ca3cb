package console

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
)

// Frame is what stands at the foot of the screen and is redrawn in place. Each row must be
// narrower than the screen, as some terminals wrap when the last column is filled.
type Frame struct {
	Rows                    []string
	CursorRow, CursorColumn int
}

// Under returns the frame with more rows above it.
func (f Frame) Under(rows []string) Frame {
	return Frame{slices.Concat(rows, f.Rows), f.CursorRow + len(rows), f.CursorColumn}
}

// cropped keeps some rows around the cursor. Those that scrolled off the screen could not be erased.
func (f Frame) cropped(height int) Frame {
	first := max(0, min(f.CursorRow-height/2, len(f.Rows)-height))
	return Frame{f.Rows[first:min(first+height, len(f.Rows))], f.CursorRow - first, f.CursorColumn}
}

// Screen prints lines above a Frame.
type Screen struct {
	Width, Height int
	// Dumb means that the terminal has no escape sequences, so only the cursor's row of a frame is shown.
	Dumb bool

	out     io.Writer
	printed strings.Builder // since the last Show
	shown   Frame
}

// Print adds lines, which appear at the next Show. They must be safe for a terminal.
func (s *Screen) Print(lines ...string) {
	for _, line := range lines {
		s.printed.WriteString(line + "\r\n")
	}
}

// Clear empties the screen at the next Show.
func (s *Screen) Clear() {
	if !s.Dumb {
		s.printed.WriteString("\x1b[H\x1b[2J")
	}
}

// Show replaces the last frame by the lines printed since and a new frame. It does so in one
// write, so that nothing flickers.
func (s *Screen) Show(frame Frame) error {
	if s.Dumb {
		frame = frame.cropped(1)
	} else {
		frame = frame.cropped(s.Height)
	}
	old := s.shown
	if s.printed.Len() == 0 && slices.Equal(frame.Rows, old.Rows) && frame.CursorRow == old.CursorRow && frame.CursorColumn == old.CursorColumn {
		return nil
	}
	text := s.erasure() + s.printed.String() + strings.Join(frame.Rows, "\r\n") + s.placement(frame)
	s.shown = frame
	s.printed.Reset()
	_, err := io.WriteString(s.out, text)
	return err
}

// erasure removes the frame that is shown. If the screen has become narrower since, the terminal
// has wrapped its rows.
func (s *Screen) erasure() string {
	switch {
	case len(s.shown.Rows) == 0:
		return ""
	case s.Dumb:
		return "\r" + strings.Repeat(" ", min(cells(s.shown.Rows[0]), s.Width-1)) + "\r"
	}
	up := s.shown.CursorColumn / s.Width
	for _, row := range s.shown.Rows[:s.shown.CursorRow] {
		up += 1 + max(cells(row)-1, 0)/s.Width
	}
	// Erasing down from the top left corner would make tmux copy the screen into its history.
	return "\r" + move(up, 'A') + "\x1b[K \x1b[J\r"
}

// placement takes the cursor from the end of a frame to its place.
func (s *Screen) placement(frame Frame) string {
	switch last := len(frame.Rows) - 1; {
	case last < 0:
		return ""
	case s.Dumb:
		return strings.Repeat("\b", cells(frame.Rows[0])-frame.CursorColumn)
	default:
		return "\r" + move(last-frame.CursorRow, 'A') + move(frame.CursorColumn, 'C')
	}
}

func move(steps int, direction byte) string {
	if steps == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%d%c", steps, direction)
}

// cells measures a row, in which colours take no room.
func cells(row string) int { return displaywidth.Options{ControlSequences: true}.String(row) }
