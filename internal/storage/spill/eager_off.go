//go:build !spill

package spill

// Eager is set by the build tag spill, which is for tests.
const Eager = false
