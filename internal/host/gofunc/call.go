package gofunc

import (
	"reflect"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/govalue"
)

// call is a Function at one place in a script.
type call struct {
	*Function
	pos     diag.Pos
	args    []types.Type
	returns types.Type
}

// newCall fits f to the types that Params gave. A DECIMAL result gets the scale of a quotient.
func (f *Function) newCall(args []types.Type, pos diag.Pos) *call {
	c := &call{f, pos, args, f.result}
	if c.returns.Kind == types.KindDecimal {
		c.returns.Scale = types.QuotientScale
		for _, arg := range args {
			c.returns.Scale = max(c.returns.Scale, arg.Scale)
		}
	}
	return c
}

func (c *call) String() string {
	if c.IsAggregate() {
		return "the Go aggregate " + c.Name
	}
	return "the Go function " + c.Name
}

// contain is deferred around the host's code. A panic there may have left its state in any shape,
// so it is no bad row to skip, but ends the query.
func (c *call) contain() {
	if thrown := recover(); thrown != nil {
		panic(diag.Abort{Err: diag.Panicked(c.pos, c.String(), thrown)})
	}
}

// passesOver reports whether a row has a NULL that its parameter cannot hold.
func (c *call) passesOver(args []types.Value) bool {
	for i := range args {
		if args[i].Null && !c.param(i).nullable {
			return true
		}
	}
	return false
}

// pass stores argument i where into points.
func (c *call) pass(into any, i int, v types.Value) error {
	if err := govalue.Scan(into, c.args[i], v); err != nil {
		return diag.Errorf(diag.Pos{}, "argument %d of %s: %s", i+1, c.Name, diag.At(diag.Pos{}, err).Cause)
	}
	return nil
}

// variables returns a new variable for each argument, as a pointer to it.
func (c *call) variables() []reflect.Value {
	pointers := make([]reflect.Value, len(c.args))
	for i := range pointers {
		pointers[i] = reflect.New(c.param(i).goType)
	}
	return pointers
}

// finish converts what the host's code returned.
func (c *call) finish(result any, failure error) (v types.Value, err error) {
	switch {
	case failure != nil:
		return v, diag.Errorf(diag.Pos{}, "%s: %v", c.Name, failure)
	case c.returns.Kind == types.KindDecimal:
		var own types.Type
		own, v, err = govalue.Constant(result)
		if !v.Null {
			v = decimal.Rescale(v, own.Scale, c.returns.Scale)
		}
	default:
		v, err = govalue.From(result, c.returns)
	}
	if err != nil {
		return v, diag.Errorf(diag.Pos{}, "the result of %s: %s", c.Name, diag.At(diag.Pos{}, err).Cause)
	}
	return v, nil
}
