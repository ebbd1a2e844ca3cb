package vector

import (
	"slices"

	"github.com/streamsql/streamsql/internal/base/invariants"
	"github.com/streamsql/streamsql/internal/data/types"
)

// These run only under the build tag "invariants".

// Lend asserts that b may pass to operators whose progress has reached a time. It returns a digest for TakeBack.
func (b *Batch) Lend() (digest uint64) {
	b.assertShape()
	invariants.Assert(!slices.Contains(b.Weights, 0), "a row has the weight 0")
	for c := range b.Columns {
		b.Columns[c].assertCanonical()
	}
	return b.digest()
}

// TakeBack asserts that b is as it was lent.
func (b *Batch) TakeBack(digest uint64) {
	invariants.Assert(b.digest() == digest, "an operator changed a batch that it had borrowed")
}

// digest stands in for a copy, which would fail the tests that count allocations.
func (b *Batch) digest() (hash uint64) {
	for i, time := range b.Times {
		hash = mix(mix(hash, uint64(time)), uint64(b.Weight(i)))
		for c := range b.Columns {
			hash = HashValue(hash, b.Columns[c].At(i))
		}
	}
	return hash
}

// assertShape checks that each slice has an element for each row, or is empty where it may be.
func (b *Batch) assertShape() {
	rows := b.Len()
	fits := func(length int) bool { return length == 0 || length == rows }
	invariants.Assert(fits(len(b.Weights)) && fits(len(b.Origins)) && fits(len(b.Raw)), "a batch's weights, origins or records are not one for each row")
	for c := range b.Columns {
		v := &b.Columns[c]
		filled := len(v.Ints)
		if v.Kind.Layout() == types.AsString {
			filled = len(v.Texts)
		}
		invariants.Assert(filled == rows && fits(len(v.Ints)) && fits(len(v.Texts)) && fits(len(v.Nulls)), "a column has not one value for each row")
	}
}

// assertTakes checks that the rows of from can be appended to b.
func (b *Batch) assertTakes(from *Batch) {
	b.assertShape()
	for c := range b.Columns {
		invariants.Assert(b.Columns[c].Kind == from.Columns[c].Kind, "a column is given values of another kind")
	}
}

// assertCanonical checks that NULL has its one form. Equality and hashing read all of a value's fields.
func (v *Vector) assertCanonical() {
	for i, null := range v.Nulls {
		invariants.Assert(!null || v.At(i) == types.Value{Null: true}, "a NULL hides a value")
	}
}
