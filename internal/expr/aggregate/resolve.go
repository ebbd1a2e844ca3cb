package aggregate

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

// definition describes the aggregates that differ only in name.
type definition struct {
	names       string
	usage       string // what may stand between the parentheses, for hints
	least, most int    // arguments
	sameOnSets  bool   // copies of a row make no difference, so neither does DISTINCT

	// bind completes a Function whose Params are the types of the arguments, and reports whether
	// it takes those.
	bind func(f *call) bool
}

// call is a Function that is being resolved.
type call struct {
	Function
	constants  []*types.Value
	descending bool // see ResolveDescending
}

func definitions() []definition {
	const ofAny, ofSummable = "(value)", "(number or INTERVAL)"
	return []definition{
		{"count", "(*) or count(value)", 0, 1, false, bindCount},
		{"sum avg", ofSummable, 1, 1, false, bindSum},
		{"min max", ofAny, 1, 1, true, bindExtreme},
		{"variance var_samp var_pop stddev stddev_samp stddev_pop", "(number)", 1, 1, false, bindVariance},
		{"median", "(number, TIMESTAMP or INTERVAL)", 1, 1, false, bindQuantile},
		{"quantile", "(x, q), where x is a number, TIMESTAMP or INTERVAL and q a constant from 0 to 1", 2, 2, false, bindQuantile},
		{"quantile_cont percentile_cont", "(x, q), where x is a number, TIMESTAMP or INTERVAL and q a constant from 0 to 1", 2, 2, false, bindQuantile},
		{"quantile_disc percentile_disc", "(value, q), where q is a constant from 0 to 1", 2, 2, false, bindDiscreteQuantile},
		{"approx_quantile approx_percentile", "(x, q), where x is a number or INTERVAL and q a constant from 0 to 1", 2, 2, false, bindApproxQuantile},
		{"mode", ofAny, 1, 1, false, bindMode},
		{"approx_top_k", "(value, k), where k is a constant INT from 1 to 10,000", 2, 2, false, bindTop},
		{"count_if", "(BOOLEAN)", 1, 1, false, bindCountIf},
		{"any_value", ofAny, 1, 1, true, bindPick},
		{"bit_and bit_or bit_xor", "(INT)", 1, 1, false, bindBits},
		{bivariates, "(y, x), of two numbers", 2, 2, false, bindBivariate},
		{"first_value", ofAny, 1, 1, true, bindPick},
		{"last_value", ofAny, 1, 1, false, bindPick},
		{"arg_min arg_max min_by max_by", "(value, by)", 2, 2, true, bindPick},
		{"bool_and bool_or every", "(BOOLEAN)", 1, 1, true, bindLogic},
		{"string_agg listagg", "(value[, TEXT])", 1, 2, false, bindStringAgg},
		{"array_agg json_agg jsonb_agg", ofAny, 1, 1, false, bindCollection},
		{"map_agg json_objectagg json_object_agg jsonb_object_agg", "(key, value), where the key is not nested", 2, 2, false, bindCollection},
		{"approx_count_distinct", ofAny, 1, 1, true, bindApproxCount},
	}
}

func find(name string) (definition, bool) {
	for _, d := range definitions() {
		for known := range strings.FieldsSeq(d.names) {
			if known == name {
				return d, true
			}
		}
	}
	return definition{}, false
}

// Names returns the names of the aggregates, sorted.
func Names() []string {
	var names []string
	for _, d := range definitions() {
		names = append(names, strings.Fields(d.names)...)
	}
	slices.Sort(names)
	return names
}

// Is reports whether a name, in lower case, is that of an aggregate.
func Is(name string) bool {
	_, ok := find(name)
	return ok
}

// Resolve returns the aggregate with a name, in lower case, that takes args; count(*) has none.
// constants[i] is set where argument i is a constant. Errors are *diag.Error without a position.
func Resolve(name string, args []types.Type, constants []*types.Value, distinct bool) (*Function, error) {
	return resolveCall(name, args, constants, distinct, false)
}

// IsOrderedSet reports whether an aggregate takes its first argument from WITHIN GROUP (ORDER BY …).
func IsOrderedSet(name string) bool {
	return name == "mode" || strings.HasPrefix(name, "percentile_") && Is(name)
}

// ResolveDescending is Resolve for such an aggregate, if that order is DESC.
func ResolveDescending(name string, args []types.Type, constants []*types.Value) (*Function, error) {
	return resolveCall(name, args, constants, false, true)
}

// Usage returns how an aggregate is called, as in sum(number or INTERVAL).
func Usage(name string) string {
	d, _ := find(name)
	return name + d.usage
}

func resolveCall(name string, args []types.Type, constants []*types.Value, distinct, descending bool) (*Function, error) {
	d, ok := find(name)
	if !ok {
		return nil, errorf("unknown aggregate %s", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, Names()))
	}
	f := &call{Function{Name: name, Params: slices.Clone(args), Empty: types.Null()}, constants, descending}
	if len(args) < d.least || len(args) > d.most || !d.bind(f) {
		return nil, mismatch(name, args).WithHint("write %s", Usage(name))
	}
	if strings.Contains(name, "quantile") || strings.Contains(name, "percentile") {
		if q, known := fraction(args[1], constants); !known || !(0 <= q && q <= 1) {
			return nil, errorf("the second argument of %s must be a constant from 0 to 1", name).
				WithHint("write %s(x, 0.95) for the 95th percentile", name)
		}
	}
	if distinct && len(args) == 0 {
		return nil, errorf("count(DISTINCT …) needs a value").WithHint("write count(DISTINCT column), or count(*)")
	}
	if distinct && d.names == bivariates {
		return nil, errorf("%s does not take DISTINCT", name).WithHint("select the distinct pairs in a subquery")
	}
	if descending {
		f.Name += "_desc" // Calls are told apart by their names and arguments.
	}
	if distinct && !d.sameOnSets {
		f.dropDuplicates()
	}
	return &f.Function, nil
}

func mismatch(name string, args []types.Type) *diag.Error {
	if len(args) == 0 {
		return errorf("%s needs an argument", name)
	}
	given := make([]string, len(args))
	for i, arg := range args {
		given[i] = arg.String()
	}
	return errorf("%s does not take (%s)", name, diag.Excerpt(strings.Join(given, ", ")))
}

func errorf(format string, args ...any) *diag.Error { return diag.Errorf(diag.Pos{}, format, args...) }

// param returns the type of parameter i, which becomes ifNull if the argument is a bare NULL.
func (f *call) param(i int, ifNull types.Type) types.Type {
	if f.Params[i].Kind == types.KindNull {
		f.Params[i] = ifNull
	}
	return f.Params[i]
}

func bindCount(f *call) bool {
	f.Result, f.Partial, f.Empty, f.Safe = types.Int, types.Int, types.Value{}, true
	f.create = func(Removal) Accumulator { return newCount() }
	return true
}

func bindLogic(f *call) bool {
	f.Result, f.Partial, f.Safe = types.Bool, types.Bool, true
	f.create = func(Removal) Accumulator { return &logic{decisive: f.Name == "bool_or"} }
	return f.param(0, types.Bool) == types.Bool
}

func bindSum(f *call) bool {
	arg, average := f.param(0, types.Int), f.Name == "avg"
	f.Result, f.Partial, f.Safe = arg, types.Text, arg == types.Double || arg == types.Int && average
	switch {
	case arg == types.Double:
		f.create = func(Removal) Accumulator { return &doubleSum{average: average} }
		return true
	case arg.Kind == types.KindDecimal && average:
		f.Result = types.Decimal(max(arg.Scale, types.QuotientScale))
	case arg.Kind == types.KindDecimal:
		f.Result = types.Decimal(arg.Scale)
	case arg == types.Int && average:
		f.Result = types.Double
	}
	if average {
		f.create = func(Removal) Accumulator { return &integerAverage{scale: arg.Scale, result: f.Result} }
	} else {
		f.Partial = types.Decimal(arg.Scale)
		f.create = func(Removal) Accumulator { return &integerSum{result: f.Result} }
	}
	return arg.IsNumber() || arg == types.Interval
}

func bindVariance(f *call) bool {
	arg := f.param(0, types.Int)
	f.Result, f.Partial = types.Double, types.Text
	f.create = func(Removal) Accumulator {
		return newVariance(arg, strings.HasSuffix(f.Name, "_pop"), strings.HasPrefix(f.Name, "stddev"))
	}
	return arg.IsNumber()
}

func bindExtreme(f *call) bool {
	arg, greatest := f.Params[0], f.Name == "max"
	f.Result, f.Partial, f.Safe = arg, arg, true
	if arg.Kind == types.KindNull {
		f.Partial = types.Int // Any type can hold the NULL that every partial will be.
	}
	f.create = func(removal Removal) Accumulator { return newExtreme(arg.Kind, greatest, removal) }
	return true
}

func bindPick(f *call) bool {
	f.Result, f.Ordered, f.Safe = f.Params[0], true, true
	f.create = func(removal Removal) Accumulator {
		p := &pick{kind: f.Result.Kind, leaders: newLeaders(removal, f.Name == "last_value"), skipsNulls: f.Name == "any_value"}
		if len(f.Params) > 1 {
			p.byKind, p.byDirection.Descending = f.Params[1].Kind, strings.Contains(f.Name, "max")
		}
		return p
	}
	return true
}

func bindQuantile(f *call) bool {
	q := 0.5
	if len(f.Params) > 1 {
		if !f.param(1, types.Double).IsNumber() {
			return false
		}
		q, _ = fraction(f.Params[1], f.constants)
		f.Params[1] = types.Double
	}
	if f.param(0, types.Double).IsNumber() {
		f.Params[0] = types.Double
	} else if f.Params[0] == types.Date {
		f.Params[0] = types.Timestamp
	}
	if f.descending {
		q = 1 - q
	}
	f.Result, f.Keeps = f.Params[0], true
	f.create = func(Removal) Accumulator { return &quantile{kind: f.Result.Kind, q: q} }
	return f.Result == types.Double || f.Result == types.Timestamp || f.Result == types.Interval
}

// fraction returns the second argument, a number of type t, if it is a constant other than NULL.
func fraction(t types.Type, constants []*types.Value) (q float64, known bool) {
	switch {
	case len(constants) < 2 || constants[1] == nil || constants[1].Null:
		return 0, false
	case t == types.Double:
		return constants[1].Float(), true
	}
	return decimal.Float(*constants[1], t.Scale), true
}

func bindStringAgg(f *call) bool {
	f.Params[0], f.Result, f.Ordered, f.Keeps = types.Text, types.Text, true, true
	f.create = func(Removal) Accumulator { return &stringAgg{} }
	return len(f.Params) == 1 || f.param(1, types.Text) == types.Text
}

func bindApproxCount(f *call) bool {
	f.Result, f.Empty = types.Int, types.Value{}
	f.create = func(removal Removal) Accumulator { return &approxCount{removes: removal != Never} }
	return true
}
