package types

import "unsafe"

// Arena makes strings without an allocation for each. Like all text in the engine, a string from
// an Arena never changes, and lives as long as anything refers to it. The zero Arena is ready.
type Arena struct {
	chunk []byte
}

// Keep returns a copy of text.
func (a *Arena) Keep(text []byte) string {
	const smallest, largest = 256, 32 << 10
	if len(text) > cap(a.chunk)-len(a.chunk) {
		if len(text) > largest/4 {
			return string(text)
		}
		a.chunk = make([]byte, 0, max(len(text), min(2*cap(a.chunk)+smallest, largest)))
	}
	start := len(a.chunk)
	a.chunk = append(a.chunk, text...)
	return View(a.chunk[start:])
}

// View returns b as a string without copying. The bytes must not change while the string is in use.
func View(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// Bytes returns the bytes of s without copying. They must not be changed.
func Bytes(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
