package streamsql

import "github.com/streamsql/streamsql/internal/host/gofunc"

// Function is Go code that SQL can call, from Scalar or Aggregate. It takes effect in
// Options.Functions, and Run or Open reports what is wrong with it.
//
// The code is called only while rows flow, never while a script is planned, and on any goroutine.
// It must give the same result for the same arguments, since it is called again when a row leaves a
// window, and it must not call the Engine that is running it. An error that it returns makes a bad row.
// A panic ends the query, whatever Options.OnError says.
type Function struct{ inner *gofunc.Function }

// Scalar returns the SQL function that calls fn, which must be safe for many goroutines.
//
// Each parameter of fn is an integer, a float, a string, a bool, a time.Time, a time.Duration, a
// decimal.Decimal, a pointer to one of those, or any; the last may be variadic. A NULL argument gives
// NULL without a call, unless its parameter is a pointer or any. The result has one of those types
// except any, and an error may follow it.
func Scalar(name string, fn any) Function { return Function{gofunc.Scalar(name, fn)} }

// Accumulator computes an aggregate for one group. Its methods are never called at the same time, but
// those of two Accumulators may be.
//
// In and Out are types that Scalar allows. For several arguments, In is a struct with a field for
// each, in order. A row is passed over if it has a NULL that In cannot hold.
//
// Rows come in their order of arrival, or that of the call's ORDER BY. Where rows also leave, as in a
// sliding window, the engine keeps them and gives those that remain to a new Accumulator. To save that
// work, one that does not depend on order can have the further method Remove(In), which undoes an Add.
//
// Where the engine keeps no rows, a run with checkpoints needs the Accumulator to be an
// encoding.BinaryMarshaler and an encoding.BinaryUnmarshaler.
type Accumulator[In, Out any] interface {
	Add(In)
	// Result may be called after any Add, and must leave the Accumulator fit for more. It is not
	// called for a group with no rows, whose result is NULL.
	Result() (Out, error)
}

// Aggregate returns the SQL aggregate whose groups each get an Accumulator from create, which must be
// safe for many goroutines. It works wherever a built-in aggregate does.
func Aggregate[A Accumulator[In, Out], In, Out any](name string, create func() A) Function {
	return Function{gofunc.Aggregate(name, create)}
}

func functionSet(functions []Function) (gofunc.Set, error) {
	inner := make([]*gofunc.Function, len(functions))
	for i, f := range functions {
		inner[i] = f.inner
	}
	return gofunc.NewSet(inner)
}
