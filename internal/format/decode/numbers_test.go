package decode

import (
	"strconv"
	"testing"

	"pgregory.net/rapid"
)

func TestReadIntsMatchesStrconv(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		before := rapid.SliceOfN(rapid.Byte(), 0, 12).Draw(t, "before")
		for _, cell := range rapid.SliceOf(rapid.StringMatching(`[0-9]{0,10}[-+/:ÿ]?[0-9]{0,10}`)).Draw(t, "cells") {
			want, err := strconv.ParseInt(cell, 10, 64)
			var got [1]int64
			ok := readInts(got[:], []Span{{int32(len(before)), int32(len(before) + len(cell))}}, append(before, cell...)) == 1
			if ok != (err == nil) || ok && got[0] != want {
				t.Fatalf("%q gave %d, %v", cell, got, ok)
			}
		}
	})
}
