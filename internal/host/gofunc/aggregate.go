package gofunc

import (
	"encoding"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/host/govalue"
)

// Accumulator is described at streamsql.Accumulator.
type Accumulator[In, Out any] interface {
	Add(In)
	Result() (Out, error)
}

type remover[In any] interface{ Remove(In) }

type marshaler interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

// Aggregate returns the aggregate whose groups each have an A. NewSet reports what is wrong with it.
func Aggregate[A Accumulator[In, Out], In, Out any](name string, create func() A) *Function {
	f := &Function{Name: strings.ToLower(name)}
	if create == nil {
		f.refuse("its constructor is nil")
	}
	fields := f.addParams(reflect.TypeFor[In]())
	f.setResult(reflect.TypeFor[Out]())
	state := reflect.TypeFor[A]()
	f.removes = state.Implements(reflect.TypeFor[remover[In]]())
	f.marshals = state.Implements(reflect.TypeFor[marshaler]())
	if _, named := state.MethodByName("Remove"); named && !f.removes {
		f.refuse("its method Remove must take what Add takes, and return nothing")
	}
	if state.Kind() == reflect.Pointer {
		state = state.Elem()
	}
	f.foldBytes = int64(state.Size() + reflect.TypeFor[fold[In, Out]]().Size())
	f.newFold = func(c *call) aggregate.Fold {
		defer c.contain()
		return &fold[In, Out]{call: c, fields: fields, state: create()}
	}
	return f
}

// addParams adds the parameters that Add's one stands for. If it is a struct of several, it returns
// the numbers of their fields.
func (f *Function) addParams(in reflect.Type) (fields []int) {
	if !govalue.IsRecord(in) {
		f.addParam(in)
		return nil
	}
	for i := range in.NumField() {
		if !in.Field(i).IsExported() {
			f.refuse("the field %s of %s must be exported, since it is an argument", in.Field(i).Name, in)
		}
		f.addParam(in.Field(i).Type)
		fields = append(fields, i)
	}
	if fields == nil {
		f.refuse("%s has no fields, and an aggregate needs an argument", in)
	}
	return fields
}

// Aggregate returns an aggregate for the call at pos, whose arguments have the types that Params gave.
// If the call is sorted, it has an ORDER BY of its own.
func (f *Function) Aggregate(params []types.Type, distinct, sorted bool, pos diag.Pos) (*aggregate.Function, error) {
	if distinct && len(params) > 1 {
		return nil, diag.Errorf(pos, "%s takes several arguments, so it cannot have DISTINCT", f.Name).WithHint("use SELECT DISTINCT in a subquery")
	}
	c := f.newCall(params, pos)
	return aggregate.Custom{
		Name: f.Name, Params: params, Result: c.returns, Removes: f.removes, Marshals: f.marshals, FoldBytes: f.foldBytes,
		Takes: c.takes(), New: func() aggregate.Fold { return f.newFold(c) },
	}.Function(distinct, sorted), nil
}

// takes returns the test for a row. Only where a Go type is narrower than its SQL type does that
// have to try the conversion.
func (c *call) takes() func([]types.Value) (bool, error) {
	mayNotFit := slices.ContainsFunc(c.params, func(p param) bool { return !govalue.HoldsAll(p.goType) })
	return func(args []types.Value) (bool, error) {
		if c.passesOver(args) {
			return false, nil
		}
		if mayNotFit {
			for i, pointer := range c.variables() {
				if err := c.pass(pointer.Interface(), i, args[i]); err != nil {
					return false, err
				}
			}
		}
		return true, nil
	}
}

type fold[In, Out any] struct {
	*call
	fields []int
	state  Accumulator[In, Out]
	in     In // here so that it costs no allocation
}

func (f *fold[In, Out]) Add(args []types.Value, weight int64) {
	defer f.contain()
	// Takes has seen that the arguments fit.
	if f.fields == nil {
		_ = f.pass(&f.in, 0, args[0])
	}
	for _, i := range f.fields {
		_ = f.pass(reflect.ValueOf(&f.in).Elem().Field(i).Addr().Interface(), i, args[i])
	}
	for range weight {
		f.state.Add(f.in)
	}
	for range -weight {
		f.state.(remover[In]).Remove(f.in)
	}
}

func (f *fold[In, Out]) Result() (types.Value, error) {
	defer f.contain()
	return f.finish(f.state.Result())
}

func (f *fold[In, Out]) Marshal() (state []byte) {
	f.must("saved", func(m marshaler) (err error) {
		state, err = m.MarshalBinary()
		return err
	})
	return state
}

func (f *fold[In, Out]) Unmarshal(state []byte) {
	f.must("restored", func(m marshaler) error { return m.UnmarshalBinary(state) })
}

// must ends the query if the host's accumulator cannot be saved or restored.
func (f *fold[In, Out]) must(done string, work func(marshaler) error) {
	err := func() error {
		defer f.contain()
		if m, ok := f.state.(marshaler); ok {
			return work(m)
		}
		return errors.New("it lacks MarshalBinary or UnmarshalBinary")
	}()
	if err != nil {
		panic(diag.Abort{Err: diag.Errorf(f.pos, "%s cannot be %s: %v", f.call, done, err)})
	}
}
