package diag

import "slices"

// Faults is those of one script, in the order in which they were found.
type Faults []*Error

// IsFull reports whether there are as many as anyone would read.
func (f Faults) IsFull() bool {
	const most = 20
	return len(f) >= most
}

// With adds a fault, unless it has been found before, as that of a declaration is by each statement that uses it.
func (f Faults) With(fault *Error) Faults {
	if slices.ContainsFunc(f, func(known *Error) bool { return known.Pos == fault.Pos }) {
		return f
	}
	return append(f, fault)
}

// First returns the first, with the others as its More.
func (f Faults) First() *Error {
	f[0].More = f[1:]
	return f[0]
}

// Public returns e and its More as the type that the public API gives them.
func Public[E error](e *Error, as func(Report) E) E {
	first := e.Report()
	for _, next := range e.More {
		first.More = append(first.More, as(next.Report()))
	}
	return as(first)
}
