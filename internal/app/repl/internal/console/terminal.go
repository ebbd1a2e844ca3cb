// Package console is the shell's terminal: its keys, the editor at the prompt and its history, and
// a screen that prints above what is being typed. It knows nothing of SQL. One goroutine uses it all.
package console

import (
	"cmp"
	"errors"
	"io"
	"os"
	"os/signal"

	"golang.org/x/term"
)

// The size of a terminal that does not tell its own.
const defaultWidth, defaultHeight = 80, 24

// Terminal is a terminal in raw mode.
type Terminal struct {
	Screen
	// Keys gives the keys of each read, and is closed when the terminal goes away.
	Keys <-chan []Key
	// Resized tells when to call Measure.
	Resized chan os.Signal

	in, out *os.File
	cooked  *term.State
}

// Open takes over a terminal. It reads keys for as long as the process lasts.
func Open(in, out *os.File, dumb bool) (*Terminal, error) {
	keys := make(chan []Key, 64)
	t := &Terminal{Screen: Screen{Dumb: dumb, out: out}, Keys: keys, Resized: make(chan os.Signal, 1), in: in, out: out}
	if err := t.takeOver(); err != nil {
		return nil, err
	}
	notifyOfResizing(t.Resized)
	go readKeys(in, keys)
	return t, nil
}

func readKeys(in io.Reader, keys chan<- []Key) {
	defer close(keys)
	var d decoder
	data := make([]byte, 64<<10)
	for {
		n, err := in.Read(data)
		if decoded := d.decode(data[:n]); len(decoded) > 0 {
			keys <- decoded
		}
		if err != nil {
			return
		}
	}
}

// Measure updates the screen's size.
func (t *Terminal) Measure() {
	width, height, _ := term.GetSize(int(t.out.Fd()))
	t.Width, t.Height = cmp.Or(max(width, 0), defaultWidth), cmp.Or(max(height, 0), defaultHeight)
}

// Suspend stops the process, as Ctrl-Z does in other programs, and returns when it is continued.
func (t *Terminal) Suspend() error {
	return errors.Join(t.handBack(), stopProcess(), t.takeOver())
}

// Close prints what is left to print, and leaves the terminal as it was found.
func (t *Terminal) Close() error {
	signal.Stop(t.Resized)
	return t.handBack()
}

func (t *Terminal) takeOver() (err error) {
	if t.cooked, err = term.MakeRaw(int(t.in.Fd())); err != nil {
		return err
	}
	t.Measure()
	return t.markPastes("h")
}

func (t *Terminal) handBack() error {
	return errors.Join(t.Show(Frame{}), t.markPastes("l"), term.Restore(int(t.in.Fd()), t.cooked))
}

// markPastes turns bracketed paste on, with "h", or off, with "l".
func (t *Terminal) markPastes(setting string) error {
	if t.Dumb {
		return nil
	}
	_, err := t.out.WriteString("\x1b[?2004" + setting)
	return err
}
