package console

import (
	"bytes"
	"strings"
	"unicode/utf8"

	"github.com/chzyer/readline"
)

// Key is a key that was pressed, or a run of text that was typed or pasted.
type Key struct {
	Code rune   // one of readline's codes, or zero for text
	Text string // in which a line ends with \n
}

// The keys that the Editor leaves to its caller.
const (
	Enter       = readline.CharEnter
	Tab         = readline.CharTab
	Interrupt   = readline.CharInterrupt
	EndOfInput  = readline.CharDelete // Ctrl-D
	ClearScreen = readline.CharCtrlL
	Suspend     = readline.CharCtrlZ
)

// deleteKey has no code of its own in readline, where it would end the input on an empty line.
const deleteKey = readline.MetaTranspose - 1

const (
	escape               = "\x1b"
	pasteStart, pasteEnd = "\x1b[200~", "\x1b[201~"
)

// escapedKeys gives the meaning of what follows an escape character. Other sequences are ignored.
var escapedKeys = map[string]rune{
	"[A": readline.CharPrev, "OA": readline.CharPrev,
	"[B": readline.CharNext, "OB": readline.CharNext,
	"[C": readline.CharForward, "OC": readline.CharForward,
	"[D": readline.CharBackward, "OD": readline.CharBackward,
	"[H": readline.CharLineStart, "OH": readline.CharLineStart, "[1~": readline.CharLineStart, "[7~": readline.CharLineStart,
	"[F": readline.CharLineEnd, "OF": readline.CharLineEnd, "[4~": readline.CharLineEnd, "[8~": readline.CharLineEnd,
	"f": readline.MetaForward, "[1;5C": readline.MetaForward, "[1;3C": readline.MetaForward,
	"b": readline.MetaBackward, "[1;5D": readline.MetaBackward, "[1;3D": readline.MetaBackward,
	"d": readline.MetaDelete, "\x7f": readline.MetaBackspace, "[3~": deleteKey,
}

// decoder turns a terminal's bytes into keys, however they are divided among reads.
type decoder struct {
	rest    []byte // the start of a key that is not yet whole
	pasting bool
	afterCR bool
}

func (d *decoder) decode(data []byte) (keys []Key) {
	d.rest = append(d.rest, data...)
	for len(d.rest) > 0 {
		key, size := d.next()
		if size == 0 {
			break
		}
		d.afterCR, d.rest = d.rest[size-1] == '\r', d.rest[size:]
		if key != (Key{}) {
			keys = append(keys, key)
		}
	}
	return keys
}

// next returns the first key and its length, which is zero if more of it is still to come.
func (d *decoder) next() (Key, int) {
	switch first := d.rest[0]; {
	case first == '\n' && d.afterCR:
		return Key{}, 1
	case d.pasting:
		return d.pasted()
	case first == escape[0]:
		size := sequenceLength(d.rest)
		d.pasting = string(d.rest[:size]) == pasteStart
		return Key{Code: escapedKeys[string(d.rest[min(1, size):size])]}, size
	case first == '\n':
		return Key{Code: Enter}, 1
	case first == '\t' && bytes.ContainsAny(d.rest, "\r\n"):
		return Key{Text: "\t"}, 1 // Nobody types so fast: this terminal does not mark what is pasted.
	case isControl(rune(first)):
		return Key{Code: rune(first)}, 1
	}
	size := bytes.IndexFunc(d.rest, isControl)
	if size < 0 {
		size = wholeRunes(d.rest)
	}
	return Key{Text: string(d.rest[:size])}, size
}

// pasted waits for the end of a paste. Ctrl-C ends it too, in case the terminal never does.
func (d *decoder) pasted() (Key, int) {
	const largestPiece = 1 << 20
	end, marker := bytes.Index(d.rest, []byte(pasteEnd)), len(pasteEnd)
	if end < 0 {
		end, marker = bytes.IndexByte(d.rest, Interrupt), 1
		if end >= 0 {
			d.pasting = false
			return Key{Code: Interrupt}, end + marker
		}
		if len(d.rest) < largestPiece {
			return Key{}, 0
		}
		end, marker = wholeRunes(d.rest[:len(d.rest)-len(pasteEnd)]), 0
	}
	d.pasting = marker == 0
	return Key{Text: strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(d.rest[:end]))}, end + marker
}

// sequenceLength measures the escape sequence that data starts with, or returns 0 if it is not whole.
// A control character is never part of one, so a stray Esc cannot swallow Enter or Ctrl-C.
func sequenceLength(data []byte) int {
	for at := 1; at < len(data); at++ {
		switch b := data[at]; {
		case b < ' ' || b >= utf8.RuneSelf:
			return at
		case at == 1 && (b == '[' || b == 'O'):
		case at == 1 || b >= '@':
			return at + 1
		}
	}
	return 0
}

func isControl(r rune) bool { return r < ' ' || r == readline.CharBackspace }

// wholeRunes returns the length of data without a character that is cut off at its end.
func wholeRunes(data []byte) int {
	for at := len(data) - 1; at >= max(0, len(data)-utf8.UTFMax); at-- {
		if utf8.RuneStart(data[at]) && !utf8.FullRune(data[at:]) {
			return at
		}
	}
	return len(data)
}
