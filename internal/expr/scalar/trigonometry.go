package scalar

import (
	"math"

	"github.com/streamsql/streamsql/internal/data/types"
)

func trigonometryForms() []form {
	const degree = math.Pi / 180
	of := func(name string, apply func(float64) float64) form {
		return form{names: name, takes: takes(aDouble), gives: types.Double, run: func(args []types.Value) (types.Value, error) {
			x := args[0].Float()
			y := apply(x)
			if math.IsNaN(y) && !math.IsNaN(x) {
				return fail(errorf("%s is not defined for %s", name, spell(types.Double, args[0])))
			}
			return types.FromFloat(y), nil
		}}
	}
	return []form{
		{names: "pi", gives: types.Double, safe: true, run: func([]types.Value) (types.Value, error) { return types.FromFloat(math.Pi), nil }},
		{names: "atan2", takes: takes(aDouble, aDouble), gives: types.Double, safe: true, run: onDoubles(math.Atan2)},
		of("sin", math.Sin), of("cos", math.Cos), of("tan", math.Tan), of("cot", func(x float64) float64 { return 1 / math.Tan(x) }),
		of("asin", math.Asin), of("acos", math.Acos), of("atan", math.Atan),
		of("sinh", math.Sinh), of("cosh", math.Cosh), of("tanh", math.Tanh),
		of("asinh", math.Asinh), of("acosh", math.Acosh), of("atanh", math.Atanh),
		of("degrees", func(x float64) float64 { return x / degree }), of("radians", func(x float64) float64 { return x * degree }),
	}
}
