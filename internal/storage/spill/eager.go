//go:build spill

package spill

// Eager has all state spill often, even where no files are allowed.
const Eager = true
