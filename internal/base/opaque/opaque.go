// Package opaque lets a public type hold an internal one, which only this module can reach.
package opaque

// Box is what such a public type is defined as.
type Box[T any] struct{ inside T }

// Seal returns the public form of a value.
func Seal[B ~struct{ inside T }, T any](value T) B { return B{value} }

// Open undoes Seal.
func Open[B ~struct{ inside T }, T any](box B) T { return Box[T](box).inside }
