package console

import (
	"io"

	"github.com/chzyer/readline"
)

// buffer is the text being edited. Readline holds it, and gives the keys their meaning: moving,
// killing and yanking, and recalling and searching the history.
//
// Left to read the terminal, readline works on goroutines of its own, which race with whatever is
// printed above the prompt, and it can draw only one line of text. So it gets no terminal. Its loop
// waits for each key in the hook meant for filtering them, and runs only while press waits for it.
type buffer struct {
	instance *readline.Instance
	keys     chan rune
	idle     chan struct{}

	text     []rune
	cursor   int
	replaced bool // text and cursor are newer than readline's
}

func newBuffer() (*buffer, error) {
	b := &buffer{keys: make(chan rune), idle: make(chan struct{}, 1)}
	nothing := func() error { return nil }
	var err error
	b.instance, err = readline.NewEx(&readline.Config{
		Stdin: io.NopCloser(b), Stdout: io.Discard, Stderr: io.Discard,
		FuncFilterInputRune: b.nextKey, Listener: b,
		HistoryLimit: historyLength + 1, HistorySearchFold: true, DisableAutoSaveHistory: true,
		FuncIsTerminal: func() bool { return false }, FuncMakeRaw: nothing, FuncExitRaw: nothing,
		FuncGetWidth: func() int { return defaultWidth }, FuncOnWidthChanged: func(func()) {},
	})
	if err != nil {
		return nil, err
	}
	b.instance.Terminal.KickRead()
	<-b.idle
	b.set(nil, 0) // The first key gives the history the entry that a search starts from.
	return b, nil
}

// Read gives readline a placeholder for each key, which nextKey replaces.
func (b *buffer) Read(p []byte) (int, error) { return copy(p, " "), nil }

func (b *buffer) nextKey(rune) (rune, bool) {
	b.idle <- struct{}{}
	return <-b.keys, true
}

// OnChange is called by readline after each key.
func (b *buffer) OnChange(text []rune, cursor int, _ rune) ([]rune, int, bool) {
	if b.replaced {
		b.replaced = false
		return append([]rune{}, b.text...), b.cursor, true
	}
	b.text, b.cursor = text, cursor
	return nil, 0, false
}

func (b *buffer) press(key rune) {
	b.keys <- key
	<-b.idle
}

// set replaces the text, and ends a search.
func (b *buffer) set(text []rune, cursor int) {
	b.text, b.cursor, b.replaced = text, cursor, true
	b.press(readline.CharLineEnd)
}

func (b *buffer) searching() bool { return b.instance.Operation.IsSearchMode() }

// remember adds an entry to the history, unless it is empty, and goes back to the history's end.
func (b *buffer) remember(entry string) {
	// Without a file these cannot fail. The first keeps a recalled entry from being saved instead.
	_ = b.instance.SaveHistory("")
	_ = b.instance.SaveHistory(entry)
}
