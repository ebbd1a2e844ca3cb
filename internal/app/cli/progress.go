package cli

import (
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"

	"github.com/streamsql/streamsql"
)

// progressBar keeps a line at the bottom of a terminal, and takes it away while anything else is
// written there. That is most of its code, and a library that draws bars would leave it to us.
type progressBar struct {
	terminal io.Writer
	width    func() int

	mutex   sync.Mutex
	shown   bool
	midLine bool // what was last written does not end its line, so the bar would overwrite it
}

const eraseLine = "\r\x1b[K"

// newProgressBar returns nil if a bar cannot be shown safely. That includes results that go into a
// pipe, since the program at its end may write to the same terminal.
func newProgressBar(stdout, stderr io.Writer) *progressBar {
	if !isTerminal(stderr) || os.Getenv("TERM") == "dumb" {
		return nil
	}
	if file, ok := stdout.(*os.File); ok {
		if info, err := file.Stat(); err != nil || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
			return nil
		}
	}
	return &progressBar{terminal: stderr, width: func() int {
		width, _, _ := term.GetSize(int(stderr.(*os.File).Fd()))
		return width
	}}
}

// show draws the bar for a run on files that has lasted long enough to need one.
func (b *progressBar) show(status streamsql.Status, elapsed time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if status.Done < 0 || elapsed < time.Second || b.midLine {
		b.erase()
		return
	}
	// The last column stays free, as some terminals wrap when it is filled.
	fmt.Fprint(b.terminal, "\r", progressLine(status, elapsed, b.width()-1), "\x1b[K")
	b.shown = true
}

func (b *progressBar) close() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.erase()
}

func (b *progressBar) erase() {
	if b.shown {
		fmt.Fprint(b.terminal, eraseLine)
		b.shown = false
	}
}

// above returns a writer to the bar's terminal whose text goes above the bar.
func (b *progressBar) above(w io.Writer) io.Writer { return aboveBar{b, w} }

type aboveBar struct {
	bar *progressBar
	w   io.Writer
}

func (a aboveBar) Write(text []byte) (int, error) {
	a.bar.mutex.Lock()
	defer a.bar.mutex.Unlock()
	if len(text) > 0 {
		a.bar.erase()
		a.bar.midLine = text[len(text)-1] != '\n'
	}
	return a.w.Write(text)
}

// progressLine fits the share, a bar, the rate and the time left into width columns.
func progressLine(status streamsql.Status, elapsed time.Duration, width int) string {
	const shortestBar, longestBar, textRoom = 5, 40, 50
	line := fmt.Sprintf("%3d%%", int(status.Done*100))
	if cells := min(width-textRoom, longestBar); cells >= shortestBar {
		filled := int(status.Done * float64(cells))
		line += " [" + strings.Repeat("#", filled) + strings.Repeat("-", cells-filled) + "]"
	}
	line += fmt.Sprintf(" %s rows, %s rows/s", rounded(float64(status.Read)), rounded(float64(status.Read-status.Resumed)/elapsed.Seconds()))
	if left := elapsed.Seconds() * (1 - status.Done) / status.Done; left < (1000 * time.Hour).Seconds() {
		line += fmt.Sprintf(", %v left", time.Duration(left+0.5)*time.Second)
	}
	return line[:max(min(len(line), width), 0)]
}

func rounded(n float64) string {
	if n < 1000 {
		return fmt.Sprintf("%.0f", n)
	}
	value, prefix := humanize.ComputeSI(n)
	return fmt.Sprintf("%.1f%s", value, prefix)
}
