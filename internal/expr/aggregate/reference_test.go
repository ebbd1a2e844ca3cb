package aggregate

import (
	"bytes"
	"cmp"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

// row is one copy of an input row.
type row struct {
	args  []types.Value
	order []byte
}

// reference computes an aggregate from its definition. It reports false on overflow.
func reference(f *Function, distinct bool, rows []row) (types.Value, bool) {
	rows = slices.SortedStableFunc(slices.Values(rows), func(a, b row) int { return bytes.Compare(a.order, b.order) })
	if distinct || f.Name == "approx_count_distinct" {
		rows = firstOfEach(rows, f.Name == "string_agg" || f.Name == "listagg" || f.Result.IsNested())
	}
	if f.Name == "approx_top_k" {
		return referenceTop(f.Params[0].Kind, rows), true
	}
	if f.Result.IsNested() {
		return referenceCollection(f, rows), true
	}
	if slices.Contains(strings.Fields(bivariates), f.Name) {
		return referenceBivariate(f.Name, slices.DeleteFunc(rows, func(r row) bool { return r.args[0].Null || r.args[1].Null })), true
	}
	switch f.Name {
	case "count_if":
		return types.Value{N: int64(len(slices.DeleteFunc(rows, func(r row) bool { return !r.args[0].IsTrue() })))}, true
	case "first_value", "last_value":
	case "arg_min", "arg_max", "min_by", "max_by":
		rows = slices.DeleteFunc(rows, func(r row) bool { return r.args[1].Null })
	default:
		rows = slices.DeleteFunc(rows, func(r row) bool { return len(r.args) > 0 && r.args[0].Null })
	}
	if f.Name == "count" || f.Name == "approx_count_distinct" {
		return types.Value{N: int64(len(rows))}, true
	}
	if len(rows) == 0 {
		return types.Null(), true
	}
	by := func(i int) func(a, b row) int {
		return func(a, b row) int { return types.Compare(f.Params[i].Kind, a.args[i], b.args[i]) }
	}
	switch f.Name {
	case "first_value", "any_value":
		return rows[0].args[0], true
	case "last_value":
		return rows[len(rows)-1].args[0], true
	case "min", "bool_and", "every", "arg_min", "min_by":
		return slices.MinFunc(rows, by(len(f.Params)-1)).args[0], true
	case "max", "bool_or", "arg_max", "max_by":
		return slices.MaxFunc(rows, by(len(f.Params)-1)).args[0], true
	case "string_agg", "listagg":
		return referenceJoin(rows), true
	case "mode":
		return commonestFirst(f.Params[0].Kind, rows)[0], true
	case "bit_and", "bit_or", "bit_xor":
		n := rows[0].args[0].N
		for _, r := range rows[1:] {
			n = map[string]int64{"bit_and": n & r.args[0].N, "bit_or": n | r.args[0].N, "bit_xor": n ^ r.args[0].N}[f.Name]
		}
		return types.Value{N: n}, true
	case "quantile_disc", "percentile_disc", "approx_quantile", "approx_percentile":
		slices.SortFunc(rows, by(0))
		value := rows[int(math.Ceil(testQ*float64(len(rows))))-1].args[0]
		if strings.HasPrefix(f.Name, "approx") {
			value = coarse(f.Result.Kind, value)
		}
		return value, true
	case "median", "quantile", "quantile_cont", "percentile_cont":
		slices.SortFunc(rows, by(0))
		return referenceQuantile(f, rows), true
	case "sum", "avg":
		return referenceSum(f, rows)
	}
	return referenceVariance(f, rows), true
}

func firstOfEach(rows []row, firstArgumentOnly bool) (kept []row) {
	for _, r := range rows {
		same := func(k row) bool { return slices.Equal(k.args, r.args) || firstArgumentOnly && k.args[0] == r.args[0] }
		if !slices.ContainsFunc(kept, same) {
			kept = append(kept, r)
		}
	}
	return kept
}

func referenceJoin(rows []row) types.Value {
	text := rows[0].args[0].S
	for _, r := range rows[1:] {
		separator := ","
		if len(r.args) > 1 {
			separator = r.args[1].S
		}
		text += separator + r.args[0].S
	}
	return types.Value{S: text}
}

func referenceQuantile(f *Function, sorted []row) types.Value {
	place := float64(0.5 * float64(len(sorted)-1))
	if takesFraction(f) {
		place = sorted[0].args[1].Float() * float64(len(sorted)-1)
	}
	low, high := sorted[int(math.Floor(place))].args[0], sorted[int(math.Ceil(place))].args[0]
	part := place - math.Floor(place)
	switch {
	case low == high:
		return low
	case f.Result == types.Double:
		return types.FromFloat(between(low.Float(), high.Float(), part))
	}
	gap := new(big.Rat).SetInt64(high.N - low.N)
	return types.Value{N: low.N + roundedDigits(gap.Mul(gap, new(big.Rat).SetFloat64(part)), 0).N}
}

// rationals returns the finite values, and the sum of the others.
func rationals(t types.Type, rows []row) (finite []*big.Rat, others float64) {
	for _, r := range rows {
		switch value := r.args[0]; {
		case t != types.Double:
			finite = append(finite, new(big.Rat).SetFrac(value.Big(), powerOfTen(t.Scale)))
		case math.IsNaN(value.Float()) || math.IsInf(value.Float(), 0):
			others += value.Float()
		default:
			finite = append(finite, new(big.Rat).SetFloat64(value.Float()))
		}
	}
	return finite, others
}

func powerOfTen(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

func total(terms []*big.Rat) *big.Rat {
	sum := new(big.Rat)
	for _, term := range terms {
		sum.Add(sum, term)
	}
	return sum
}

// roundedDigits relies on FloatString, which rounds half away from zero.
func roundedDigits(r *big.Rat, scale int) types.Value {
	digits, _ := new(big.Int).SetString(strings.Replace(r.FloatString(scale), ".", "", 1), 10)
	return types.FromBig(digits)
}

func referenceSum(f *Function, rows []row) (types.Value, bool) {
	terms, others := rationals(f.Params[0], rows)
	if others != 0 {
		return types.FromFloat(others), true
	}
	sum := total(terms)
	if f.Name == "avg" {
		sum.Quo(sum, big.NewRat(int64(len(rows)), 1))
	}
	if f.Result == types.Double {
		nearest, _ := sum.Float64()
		return types.FromFloat(nearest), true
	}
	value := roundedDigits(sum, f.Result.Scale)
	return value, value.S == "" || f.Result.Kind == types.KindDecimal
}

func referenceVariance(f *Function, rows []row) types.Value {
	terms, others := rationals(f.Params[0], rows)
	divisor := int64(len(rows) - 1)
	if strings.HasSuffix(f.Name, "_pop") {
		divisor++
	}
	switch {
	case divisor == 0:
		return types.Null()
	case others != 0:
		return types.FromFloat(math.NaN())
	}
	mean := total(terms)
	mean.Quo(mean, big.NewRat(int64(len(terms)), 1))
	for _, term := range terms {
		term.Mul(term.Sub(term, mean), term)
	}
	spread := total(terms)
	spread.Quo(spread, big.NewRat(divisor, 1))
	nearest, _ := spread.Float64()
	if strings.HasPrefix(f.Name, "stddev") {
		rounded := new(big.Float).SetPrec(53).SetRat(spread)
		nearest, _ = new(big.Float).SetPrec(200).Sqrt(rounded).SetPrec(53).Float64()
	}
	return types.FromFloat(nearest)
}

func takesFraction(f *Function) bool {
	return strings.Contains(f.Name, "quantile") || strings.Contains(f.Name, "percentile")
}

func commonestFirst(kind types.Kind, rows []row) []types.Value {
	counts := map[types.Value]int{}
	for _, r := range rows {
		counts[r.args[0]]++
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b types.Value) int { return cmp.Or(counts[b]-counts[a], types.Compare(kind, a, b)) })
}

func referenceTop(kind types.Kind, rows []row) types.Value {
	var items []byte
	values := commonestFirst(kind, slices.DeleteFunc(rows, func(r row) bool { return r.args[0].Null }))
	for _, v := range values[:min(len(values), testK)] {
		items = nested.Append(items, kind, v)
	}
	return types.Value{S: string(items), Null: items == nil}
}

// referenceBivariate works from the deviations from the means.
func referenceBivariate(name string, pairs []row) types.Value {
	n := big.NewRat(int64(len(pairs)), 1)
	switch {
	case name == "regr_count":
		return types.Value{N: int64(len(pairs))}
	case len(pairs) == 0 || len(pairs) == 1 && name == "covar_samp":
		return types.Null()
	}
	column := map[string][2]int{"regr_avgx": {1, 1}, "regr_sxx": {1, 1}, "regr_avgy": {0, 0}, "regr_syy": {0, 0}}
	read, ofOne := column[name]
	if !ofOne {
		read = [2]int{0, 1}
	}
	var deviations [2][]*big.Rat
	var means [2]*big.Rat
	for side, at := range read {
		for _, pair := range pairs {
			value := new(big.Rat).SetFloat64(pair.args[at].Float())
			if value == nil {
				return types.FromFloat(math.NaN())
			}
			deviations[side] = append(deviations[side], value)
		}
		means[side] = new(big.Rat).Quo(total(deviations[side]), n)
		for _, value := range deviations[side] {
			value.Sub(value, means[side])
		}
	}
	times := func(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) }
	products := func(a, b int) *big.Rat {
		sum := new(big.Rat)
		for i := range pairs {
			sum.Add(sum, times(deviations[a][i], deviations[b][i]))
		}
		return sum
	}
	result, yy, xx := products(0, 1), products(0, 0), products(1, 1)
	switch {
	case strings.HasPrefix(name, "regr_avg"):
		result = means[0]
	case ofOne || name == "regr_sxy":
	case name == "covar_pop":
		result.Quo(result, n)
	case name == "covar_samp":
		result.Quo(result, big.NewRat(int64(len(pairs)-1), 1))
	case xx.Sign() == 0 || yy.Sign() == 0 && name == "corr":
		return types.Null()
	case name == "regr_slope":
		result.Quo(result, xx)
	case name == "regr_intercept":
		result.Sub(means[0], times(means[1], result.Quo(result, xx)))
	case yy.Sign() == 0:
		result.SetInt64(1)
	default:
		sign := float64(result.Sign())
		if result.Quo(times(result, result), times(xx, yy)); name == "corr" {
			root, _ := new(big.Float).SetPrec(200).Sqrt(new(big.Float).SetPrec(53).SetRat(result)).SetPrec(53).Float64()
			return types.FromFloat(sign * root)
		}
	}
	nearest, _ := result.Float64()
	return types.FromFloat(nearest)
}
