package gofunc

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/aggregate"
	"github.com/streamsql/streamsql/internal/host/govalue"
)

// Function is a Go function or aggregate. It never changes, so queries may share it.
type Function struct {
	Name string // in lower case
	err  error  // what is wrong with its definition

	params   []param
	variadic bool // the last parameter stands for any number of arguments
	result   types.Type

	fn reflect.Value // of a scalar function

	newFold   func(*call) aggregate.Fold // these four are those of an aggregate
	removes   bool
	marshals  bool
	foldBytes int64
}

type param struct {
	goType   reflect.Type
	sqlType  types.Type // Unknown for any
	nullable bool
}

const usableTypes = "use an integer, a float, string, bool, time.Time, time.Duration, decimal.Decimal, a pointer to one, or a slice, a map or a struct of those"

// sqlTypeOf returns the SQL type of a plain Go type, or of a pointer to one.
func sqlTypeOf(t reflect.Type) (types.Type, bool) {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return govalue.AnyTypeOf(t)
}

func (f *Function) refuse(format string, args ...any) {
	f.err = cmp.Or(f.err, fmt.Errorf(format, args...))
}

func (f *Function) addParam(t reflect.Type) {
	sqlType, known := sqlTypeOf(t)
	isAny := t == reflect.TypeFor[any]()
	if !known && !isAny {
		f.refuse("it takes %s, which has no SQL type; %s", t, usableTypes)
	}
	f.params = append(f.params, param{t, sqlType, isAny || t.Kind() == reflect.Pointer})
}

func (f *Function) setResult(t reflect.Type) {
	var known bool
	if f.result, known = sqlTypeOf(t); !known {
		f.refuse("it returns %s, which has no SQL type; %s", t, usableTypes)
	}
}

func (f *Function) param(i int) param { return f.params[min(i, len(f.params)-1)] }

// IsAggregate reports whether f, which may be nil, is an aggregate.
func (f *Function) IsAggregate() bool { return f != nil && f.newFold != nil }

// Params returns the types that arguments of the given types must be converted to.
func (f *Function) Params(args []types.Type) ([]types.Type, error) {
	if len(args) != len(f.params) && (!f.variadic || len(args) < len(f.params)-1) {
		return nil, diag.Errorf(diag.Pos{}, "%s has the wrong number of arguments", f.Name).WithHint("write %s", f.usage())
	}
	params := make([]types.Type, len(args))
	for i, arg := range args {
		switch params[i] = f.param(i).sqlType; {
		case params[i] == types.Unknown:
			params[i] = cmp.Or(arg, types.Text)
		case params[i].Kind == arg.Kind && arg.IsNested(): // Its parts are matched as they are scanned.
			params[i] = arg
		case params[i].Kind == types.KindDecimal && arg.Kind.IsExact():
			params[i].Scale = arg.Scale
		case params[i].Kind == types.KindDecimal:
			params[i].Scale = types.QuotientScale
		}
	}
	return params, nil
}

func (f *Function) usage() string {
	names := make([]string, len(f.params))
	for i, p := range f.params {
		if names[i] = p.sqlType.String(); p.sqlType == types.Unknown {
			names[i] = "value"
		}
	}
	if f.variadic {
		names = append(names, "…")
	}
	return f.Name + "(" + strings.Join(names, ", ") + ")"
}

// Set holds a host's functions by name.
type Set map[string]*Function

var plainName = regexp.MustCompile(`^[\pL_][\pL\d_]*$`)

// NewSet checks the functions and their names.
func NewSet(functions []*Function) (Set, error) {
	set := Set{}
	for _, f := range functions {
		var err error
		switch {
		case f == nil:
			return nil, errors.New("one of the options' Functions is empty; make it with Scalar or Aggregate")
		case !plainName.MatchString(f.Name):
			err = errors.New("a name is letters, digits and underscores, and starts with no digit")
		case slices.Contains(strings.Fields(syntax), f.Name):
			err = errors.New("SQL has that name built in; choose another")
		case set[f.Name] != nil:
			err = errors.New("another has the same name, and names ignore case")
		}
		if err = cmp.Or(err, f.err); err != nil {
			return nil, fmt.Errorf("cannot add the Go function %s: %w", diag.Quote(f.Name), err)
		}
		set[f.Name] = f
	}
	return set, nil
}

// Names returns the names in s, sorted.
func (s Set) Names() []string { return slices.Sorted(maps.Keys(s)) }

// syntax is what looks like a call, but has its meaning from the parser or the planner. Any other name hides the built-in
// function that has it, so that a release can add one without breaking a program.
const syntax = `cast try_cast exists not distinct all any some case interval istream dstream rstream
	count min max coalesce nullif like ilike timezone oldest lag row_number rank dense_rank`
