// Package nested lays out the values of ARRAY, ROW, MAP and JSON.
//
// Such a value is one string, in the S of a types.Value: its items, one after another. The items of an ARRAY are its elements,
// those of a ROW its fields, and those of a MAP each key and then its value, in the order of the keys. Equal values have equal strings,
// and the strings sort as PostgreSQL sorts the values: item by item, with NULL last and a prefix first. So the rest of the engine
// treats them as it does text. Checkpoints hold these strings, so the layout must not change.
package nested

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// MaxSize bounds a value that is put together, so that doubling it cannot exhaust memory.
const MaxSize = 16 << 20

// TooLarge returns the error for a value beyond MaxSize.
func TooLarge() *diag.Error {
	return diag.Errorf(diag.Pos{}, "the nested value would be larger than %d MiB", MaxSize>>20)
}

// An item starts with a tag, so it can be passed over without its type. A nested item is not escaped, so taking it out copies nothing.
const (
	end      = 0x01 // of a text or a nested item; it sorts before any tag, and any byte of text
	tagOpen  = 0x02
	tagText  = 0x03
	tagBelow = 0x04 // a DECIMAL below any INT: its length and its magnitude, inverted
	tagZero  = 0x18 // plus the number of bytes of an integer; for a negative one, less that and 1
	tagAbove = 0x30
	tagNull  = 0xff

	escape = 0x02 // in text, stands before the bytes 0 to 2, which are raised by 2
)

// Append appends an item.
func Append(buf []byte, kind types.Kind, v types.Value) []byte {
	switch {
	case v.Null:
		return append(buf, tagNull)
	case kind.IsNested():
		return Close(append(Open(buf), v.S...))
	case kind.Layout() == types.AsString:
		return appendText(buf, v.S)
	case kind.Layout() == types.AsFloat:
		return appendInt(buf, types.FloatOrder(v.N))
	case v.S == "":
		return appendInt(buf, v.N)
	}
	start := len(buf)
	buf = append(binary.BigEndian.AppendUint32(append(buf, tagAbove), uint32(len(v.S))), v.S...)
	if v.N < 0 {
		buf[start] = tagBelow
		flip(buf[start+1:])
	}
	return buf
}

// Open starts a nested item, whose own items are appended next.
func Open(buf []byte) []byte { return append(buf, tagOpen) }

// Close ends what Open has started.
func Close(buf []byte) []byte { return append(buf, end) }

func appendText(buf []byte, text string) []byte {
	buf = append(buf, tagText)
	copied := 0
	for i := range len(text) {
		if text[i] <= escape {
			buf, copied = append(append(buf, text[copied:i]...), escape, text[i]+2), i+1
		}
	}
	return append(append(buf, text[copied:]...), end)
}

var unescaper = strings.NewReplacer("\x02\x02", "\x00", "\x02\x03", "\x01", "\x02\x04", "\x02")

func appendInt(buf []byte, n int64) []byte {
	width := (bits.Len64(uint64(n^n>>63)) + 7) / 8
	buf = append(buf, byte(tagZero+(width^int(n>>63))))
	for ; width > 0; width-- {
		buf = append(buf, byte(n>>(8*(width-1))))
	}
	return buf
}

func flip(b []byte) []byte {
	for i, c := range b {
		b[i] = ^c
	}
	return b
}

// measure returns the length of the first item of s, and how many nested items it is deep.
func measure(s string) (length, depth int) {
	for open := 0; ; {
		tag := s[length]
		switch length++; tag {
		case tagNull:
		case tagOpen:
			open++
			depth = max(depth, open)
		case end:
			open--
		case tagText:
			length += strings.IndexByte(s[length:], end) + 1
		case tagAbove:
			length += 4 + int(binary.BigEndian.Uint32(types.Bytes(s[length:])))
		case tagBelow:
			length += 4 + int(^binary.BigEndian.Uint32(types.Bytes(s[length:])))
		default:
			length += max(int(tag)-tagZero, tagZero-1-int(tag))
		}
		if open == 0 {
			return length, depth
		}
	}
}

// Cut returns the first item of s as it is laid out, and the others. Items of one type compare as their values do.
func Cut(s string) (item, rest string) {
	length, _ := measure(s)
	return s[:length], s[length:]
}

// Next returns the value of the first item of s, and the other items.
func Next(s string, kind types.Kind) (types.Value, string) {
	item, rest := Cut(s)
	return Value(item, kind), rest
}

// IsNull reports whether an item is NULL.
func IsNull(item string) bool { return item[0] == tagNull }

// Value returns the value of one item.
func Value(item string, kind types.Kind) types.Value {
	switch item[0] {
	case tagNull:
		return types.Null()
	case tagOpen:
		return types.Value{S: item[1 : len(item)-1]}
	case tagText:
		text := item[1 : len(item)-1]
		if strings.IndexByte(text, escape) >= 0 {
			text = unescaper.Replace(text)
		}
		return types.Value{S: text}
	case tagAbove:
		return types.Value{N: 1, S: item[5:]}
	case tagBelow:
		return types.Value{N: -1, S: string(flip([]byte(item[5:])))}
	}
	n := (int64(item[0]) - tagZero) >> 63
	for i := 1; i < len(item); i++ {
		n = n<<8 | int64(item[i])
	}
	if kind.Layout() == types.AsFloat {
		n = types.FloatOrder(n)
	}
	return types.Value{N: n}
}

// Items yields the items of s as they are laid out.
func Items(s string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest := s; rest != ""; {
			var item string
			if item, rest = Cut(rest); !yield(item) {
				return
			}
		}
	}
}

// Pairs yields the items of s two at a time, as a MAP has them.
func Pairs(s string) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		for rest := s; rest != ""; {
			key, after := Cut(rest)
			var value string
			if value, rest = Cut(after); !yield(key, value) {
				return
			}
		}
	}
}

// Len returns the number of items in s.
func Len(s string) (n int64) {
	for range Items(s) {
		n++
	}
	return n
}

// Skip returns s without its first n items, or without all that it has.
func Skip(s string, n int64) string {
	for ; n > 0 && s != ""; n-- {
		_, s = Cut(s)
	}
	return s
}

// At returns the item at a position from 0, or NULL if there is none.
func At(s string, position int64, kind types.Kind) types.Value {
	if s = Skip(s, position); s == "" || position < 0 {
		return types.Null()
	}
	value, _ := Next(s, kind)
	return value
}

// SortMap makes a MAP, in place, of the keys and values that buf has from start on. It drops the
// entries whose key is NULL, and of those with one key it keeps the last.
func SortMap(buf []byte, start int) []byte { return sortPairs(buf, start, strings.Compare) }

func sortPairs(buf []byte, start int, compare func(a, b string) int) []byte {
	sorted, last := true, ""
	for key := range Pairs(types.View(buf[start:])) {
		sorted, last = sorted && !IsNull(key) && (last == "" || compare(last, key) < 0), key
	}
	if sorted {
		return buf
	}
	var pairs [][2]string
	for key, value := range Pairs(string(buf[start:])) {
		pairs = append(pairs, [2]string{key, value})
	}
	slices.SortStableFunc(pairs, func(a, b [2]string) int { return compare(a[0], b[0]) })
	buf = buf[:start]
	for i, pair := range pairs {
		if !IsNull(pair[0]) && (i+1 == len(pairs) || pairs[i+1][0] != pair[0]) {
			buf = append(append(buf, pair[0]...), pair[1]...)
		}
	}
	return buf
}
