package diag

import (
	"cmp"
	"slices"
)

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

// First returns the first, from which Next leads to the others.
func (f Faults) First() *Error {
	for i := 1; i < len(f); i++ {
		f[i-1].Next = f[i]
	}
	return f[0]
}

// Public returns e and those after it as the type that the public API gives them. Those with no code get the usual one.
func Public[E error](e *Error, usual Code, as func(Report) E) E {
	report := e.Report()
	report.Code = string(cmp.Or(e.Code, usual))
	if e.Next != nil {
		report.Next = Public(e.Next, usual, as)
	}
	return as(report)
}
