// Package state holds what operators remember.
//
// A row is kept as bytes that compare as the row does, so hashing, equality and sorting need no
// types, and the collector has no pointers to follow. Containers hand out small integer ids, which
// operators use to index slices of their own. Each container's zero value is ready, and reports
// its size through Bytes. A string that a container returns stays valid for good.
package state

import (
	"encoding/binary"
	"math/bits"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// Each value starts with a tag. An integer's tag also gives its length. Checkpoints hold these
// encodings, so none may change.
const (
	tagNullFirst   = 0x00
	tagText        = 0x01
	tagBigNegative = 0x02
	tagCountedText = 0x03        // its length follows, which spares a search for its end but does not sort
	tagMinusOne    = tagZero - 1 // less the number of bytes, for a negative integer
	tagZero        = 0x18        // plus the number of bytes, for any other
	tagBigPositive = 0x30
	tagNull        = 0xff

	textEnd     = "\x00\x01"
	escapedZero = "\x00\xff"
)

// AppendValue encodes v. Encodings of one type sort ascending with NULL last, and none is a
// prefix of another.
func AppendValue(buf []byte, kind types.Kind, v types.Value) []byte {
	switch {
	case v.Null:
		return append(buf, tagNull)
	case kind.Layout() == types.AsString:
		if strings.IndexByte(v.S, 0) >= 0 {
			v.S = strings.ReplaceAll(v.S, "\x00", escapedZero)
		}
		return append(append(append(buf, tagText), v.S...), textEnd...)
	case v.S != "":
		return appendBig(buf, v)
	case kind.Layout() == types.AsFloat:
		v.N = types.FloatOrder(v.N)
	}
	return AppendInt(buf, v.N)
}

// AppendInt encodes an INT.
func AppendInt(buf []byte, n int64) []byte {
	tag, size := tagOf(n)
	end := len(buf) + 1 + size
	return binary.BigEndian.AppendUint64(append(buf, byte(tag)), uint64(n)<<(64-8*size))[:end]
}

// tagOf returns the tag of an INT, and the number of bytes that follow it.
func tagOf(n int64) (tag, size int) {
	size = (bits.Len64(uint64(n^n>>63)) + 7) >> 3
	return tagZero + (size ^ int(n>>63)), size
}

func appendBig(buf []byte, v types.Value) []byte {
	start := len(buf)
	buf = append(binary.BigEndian.AppendUint32(append(buf, tagBigPositive), uint32(len(v.S))), v.S...)
	if v.N < 0 {
		invert(buf[start:])
		buf[start] = tagBigNegative
	}
	return buf
}

func invert(b []byte) {
	for i := range b {
		b[i] = ^b[i]
	}
}

// DecodeValue returns the value at the start of s, and the rest of s.
func DecodeValue(s string, kind types.Kind) (types.Value, string) {
	switch s[0] {
	case tagNull:
		return types.Null(), s[1:]
	case tagText:
		end := strings.IndexByte(s, 0)
		if s[end+1] == textEnd[1] {
			return types.Value{S: s[1:end]}, s[end+len(textEnd):]
		}
		text, rest, _ := strings.Cut(s[1:], textEnd)
		return types.Value{S: strings.ReplaceAll(text, escapedZero, "\x00")}, rest
	case tagCountedText:
		size, rest := DecodeInt(s[1:])
		return types.Value{S: rest[:size]}, rest[size:]
	case tagBigNegative, tagBigPositive:
		return decodeBig(s)
	}
	n, rest := DecodeInt(s)
	if kind.Layout() == types.AsFloat {
		n = types.FloatOrder(n)
	}
	return types.Value{N: n}, rest
}

// StartsNull reports whether the value at the start of s is NULL.
func StartsNull(s string) bool { return s[0] == tagNull }

// DecodeInt returns the INT at the start of s, and the rest of s.
func DecodeInt(s string) (int64, string) {
	n, size := int64(0), int(s[0])-tagZero
	if size < 0 {
		n, size = -1, tagMinusOne-int(s[0])
	}
	if len(s) > 8 { // One load gets all of its bytes.
		word := binary.BigEndian.Uint64(types.Bytes(s[1:9]))
		return n<<(8*uint(size)) | int64(word>>(64-8*uint(size))), s[1+size:]
	}
	for i := 1; i <= size; i++ {
		n = n<<8 | int64(s[i])
	}
	return n, s[1+size:]
}

func decodeBig(s string) (types.Value, string) {
	size := binary.BigEndian.Uint32([]byte(s[1:5]))
	if s[0] == tagBigPositive {
		return types.Value{N: 1, S: s[5 : 5+size]}, s[5+size:]
	}
	magnitude := []byte(s[5 : 5+^size])
	invert(magnitude)
	return types.Value{N: -1, S: string(magnitude)}, s[5+^size:]
}

// Direction is how one key sorts. The zero Direction is ascending with NULL last.
type Direction struct {
	Descending, NullsFirst bool
}

// Compare orders two values of one type.
func (d Direction) Compare(kind types.Kind, a, b types.Value) int {
	reverse := d.Descending
	if a.Null || b.Null {
		reverse = d.NullsFirst
	}
	if reverse {
		a, b = b, a
	}
	return types.Compare(kind, a, b)
}

// Append encodes v so that it sorts in this direction. The result cannot be decoded.
func (d Direction) Append(buf []byte, kind types.Kind, v types.Value) []byte {
	if v.Null && d.NullsFirst {
		return append(buf, tagNullFirst)
	}
	start := len(buf)
	buf = AppendValue(buf, kind, v)
	if d.Descending && !v.Null {
		invert(buf[start:])
	}
	return buf
}

// Seal ends an entry made of a sort key, which is its first keySize bytes, and a payload.
func Seal(entry []byte, keySize int) []byte {
	return binary.BigEndian.AppendUint32(entry, uint32(keySize))
}

// Unseal splits a sealed entry.
func Unseal(entry string) (key, payload string) {
	end := len(entry) - 4
	keySize := binary.BigEndian.Uint32([]byte(entry[end:]))
	return entry[:keySize], entry[keySize:end]
}

// AppendRow encodes one value of row for each kind.
func AppendRow(buf []byte, kinds []types.Kind, row []types.Value) []byte {
	for i, kind := range kinds {
		buf = AppendValue(buf, kind, row[i])
	}
	return buf
}

// DecodeRow decodes one value into row for each kind, and returns the rest of s.
func DecodeRow(s string, kinds []types.Kind, row []types.Value) string {
	for i, kind := range kinds {
		row[i], s = DecodeValue(s, kind)
	}
	return s
}

// PackValue is AppendValue for a value that need not sort. Equal values still have equal encodings.
func PackValue(buf []byte, kind types.Kind, v types.Value) []byte {
	if kind.Layout() == types.AsString && !v.Null {
		return append(AppendInt(append(buf, tagCountedText), int64(len(v.S))), v.S...)
	}
	return AppendValue(buf, kind, v)
}

// AppendFrom encodes row i of the columns, as PackValue does.
func AppendFrom(buf []byte, columns []vector.Vector, i int) []byte {
	for c := range columns {
		if v := &columns[c]; len(v.Nulls) == 0 && v.Kind.SortsAsInt() {
			buf = AppendInt(buf, v.Ints[i])
		} else {
			buf = PackValue(buf, v.Kind, v.At(i))
		}
	}
	return buf
}

// DecodeInto appends one value to each column, and returns the rest of s.
func DecodeInto(s string, columns []vector.Vector) string {
	for c := range columns {
		switch v := &columns[c]; {
		case len(v.Nulls) > 0 || s[0] == tagNull || v.Kind.Layout() == types.AsFloat || v.Kind.Layout() == types.AsBig:
			var value types.Value
			value, s = DecodeValue(s, v.Kind)
			v.Append(value)
		case v.Kind.Layout() == types.AsString:
			var value types.Value
			value, s = DecodeValue(s, v.Kind)
			v.Texts = append(v.Texts, value.S)
		default:
			var n int64
			n, s = DecodeInt(s)
			v.Ints = append(v.Ints, n)
		}
	}
	return s
}
