package gofunc

import (
	"reflect"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar"
)

// Scalar returns the function that calls fn. NewSet reports what is wrong with it.
func Scalar(name string, fn any) *Function {
	f := &Function{Name: strings.ToLower(name), fn: reflect.ValueOf(fn)}
	if f.fn.Kind() != reflect.Func || f.fn.IsNil() {
		f.refuse("it must be a func that is not nil, but is %T", fn)
		return f
	}
	t := f.fn.Type()
	f.variadic = t.IsVariadic()
	for i := range t.NumIn() {
		if f.variadic && i == t.NumIn()-1 {
			f.addParam(t.In(i).Elem())
		} else {
			f.addParam(t.In(i))
		}
	}
	if t.NumOut() == 1 || t.NumOut() == 2 && t.Out(1) == reflect.TypeFor[error]() {
		f.setResult(t.Out(0))
	} else {
		f.refuse("it must return a value, or a value and an error")
	}
	return f
}

// Scalar returns a scalar function for the call at pos, whose arguments have the types that Params gave.
func (f *Function) Scalar(params []types.Type, pos diag.Pos) *scalar.Function {
	c := f.newCall(params, pos)
	return &scalar.Function{Name: f.Name, Params: params, Result: c.returns, Lax: true, New: func() scalar.Func {
		invoke := c.direct()
		if invoke == nil {
			invoke = c.reflected()
		}
		return func(args []types.Value) (types.Value, error) {
			if c.passesOver(args) {
				return types.Null(), nil
			}
			defer c.contain()
			return invoke(args)
		}
	}}
}

func (c *call) reflected() scalar.Func {
	pointers := c.variables()
	in := make([]reflect.Value, len(pointers))
	for i, pointer := range pointers {
		in[i] = pointer.Elem()
	}
	return func(args []types.Value) (types.Value, error) {
		for i, pointer := range pointers {
			if err := c.pass(pointer.Interface(), i, args[i]); err != nil {
				return types.Value{}, err
			}
		}
		out := c.fn.Call(in)
		var failure error
		if len(out) == 2 {
			failure, _ = reflect.TypeAssert[error](out[1])
		}
		return c.finish(out[0].Interface(), failure)
	}
}

// direct calls the commonest signatures without reflection, which costs more than most of them do.
// It returns nil for the others.
func (c *call) direct() scalar.Func {
	switch fn := c.fn.Interface().(type) {
	case func(int64) int64:
		return func(args []types.Value) (types.Value, error) { return types.Value{N: fn(args[0].N)}, nil }
	case func(int64) bool:
		return func(args []types.Value) (types.Value, error) { return types.FromBool(fn(args[0].N)), nil }
	case func(float64) float64:
		return func(args []types.Value) (types.Value, error) { return types.FromFloat(fn(args[0].Float())), nil }
	case func(float64, float64) float64:
		return func(args []types.Value) (types.Value, error) {
			return types.FromFloat(fn(args[0].Float(), args[1].Float())), nil
		}
	case func(string) bool:
		return func(args []types.Value) (types.Value, error) { return types.FromBool(fn(args[0].S)), nil }
	case func(string) string:
		return func(args []types.Value) (types.Value, error) { return c.finish(fn(args[0].S), nil) }
	case func(string) (string, error):
		return func(args []types.Value) (types.Value, error) { return c.finish(fn(args[0].S)) }
	}
	return nil
}
