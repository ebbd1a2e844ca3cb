package scalar

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

func rowAndMapForms() []form {
	one, values := takes(aMap), takes(anyValue)
	return []form{
		{names: "row struct", takes: values, repeats: true, lax: true, prepare: prepareRow(false)},
		{names: "named_struct", takes: takes(aText, anyValue), repeats: true, lax: true, prepare: prepareRow(true)},
		{names: "map map_from_arrays", takes: takes(anArray, anArray), prepare: prepareMapOfArrays},
		{names: "map", takes: values, optional: 1, repeats: true, lax: true, prepare: prepareMap},
		{names: "[] element_at", takes: takes(aMap, anyValue), safe: true, prepare: lookUp(false)},
		{names: "map_contains_key", takes: takes(aMap, anyValue), safe: true, prepare: lookUp(true)},
		{names: "cardinality", takes: one, gives: types.Int, safe: true, run: countItems(2)},
		{names: "map_keys map_values map_entries", takes: one, safe: true, prepare: prepareMapParts},
		{names: "map_concat", takes: one, repeats: true, prepare: prepareMapConcat},
	}
}

// Field returns the function that reads a field of a ROW. Its name is the field's, after a point.
func Field(row types.Type, position int) *Function {
	field := row.Parts()[position]
	f := &Function{Name: "." + field.Name, Params: []types.Type{row}, Result: field.Type, Safe: true}
	f.runs(func(args []types.Value) (types.Value, error) {
		return nested.At(args[0].S, int64(position), field.Type.Kind), nil
	})
	return f
}

// appendItems appends every so many of the arguments, or stops once they are too large.
func appendItems(items []byte, params []types.Type, args []types.Value, step int) []byte {
	for i := step - 1; i < len(args) && len(items) <= nested.MaxSize; i += step {
		items = nested.Append(items, params[i].Kind, args[i])
	}
	return items
}

func needsPairs(c *call) error {
	return errorf("%s takes a value after each key", c.Name).WithHint("write %s('a', 1, 'b', 2)", c.Name)
}

// prepareRow returns the prepare step of a function that makes a ROW of its arguments, or of each second one, which follows its name.
func prepareRow(named bool) func(*call) error {
	return func(c *call) error {
		step := 1 + int(types.FromBool(named).N)
		if len(c.args)%step != 0 {
			return needsPairs(c)
		}
		var fields []types.Column
		taken := map[string]bool{}
		for i := step - 1; i < len(c.args); i += step {
			name := types.FieldName(i)
			if named {
				given, _ := c.constant(i - 1)
				if name = given.S; !c.args[i-1].isConstantText() || name == "" || taken[name] {
					return errorf("the fields of a ROW need constant names that differ").WithHint("write ROW(1 AS a, 2 AS b), or for keys that vary, MAP[k, v]")
				}
			}
			fields, taken[name] = append(fields, types.Column{Name: name, Type: c.Params[i]}), true
		}
		c.Result = types.Row(fields...)
		c.builds(func(out *builder, args []types.Value) (types.Value, error) {
			return out.value(appendItems(out.buf, c.Params, args, step))
		})
		return nil
	}
}

// MapOf returns the type MAP<key, value>, if there is one.
func MapOf(key, value types.Type) (types.Type, error) {
	if key.IsNested() {
		return types.Unknown, errorf("the keys of a MAP cannot be %s", diag.Excerpt(key.String())).WithHint("cast them to TEXT")
	}
	return types.Map(key, value), nil
}

func (b *builder) mapValue(items []byte) (types.Value, error) {
	if len(items) > nested.MaxSize {
		return fail(nested.TooLarge())
	}
	for key := range nested.Pairs(types.View(items)) {
		if nested.IsNull(key) {
			return fail(errorf("the key of a MAP cannot be NULL").WithHint("give it a value with coalesce"))
		}
	}
	return b.keep(nested.SortMap(items, 0)), nil
}

func prepareMap(c *call) (err error) {
	if len(c.args)%2 != 0 {
		return needsPairs(c)
	}
	var sides [2][]Arg
	var common [2]types.Type
	for i, arg := range c.args {
		sides[i%2] = append(sides[i%2], arg)
	}
	for i, side := range sides {
		if common[i], err = commonOf(c.Name, side); err != nil {
			return err
		}
	}
	for i := range c.Params {
		c.Params[i] = common[i%2]
	}
	c.builds(func(out *builder, args []types.Value) (types.Value, error) {
		return out.mapValue(appendItems(out.buf, c.Params, args, 1))
	})
	c.Result, err = MapOf(common[0], common[1])
	return err
}

func prepareMapOfArrays(c *call) (err error) {
	c.builds(func(out *builder, args []types.Value) (types.Value, error) {
		if keys, values := nested.Len(args[0].S), nested.Len(args[1].S); keys != values {
			return fail(errorf("a MAP needs as many values as keys, but these are %d and %d", values, keys))
		}
		items, values := out.buf, args[1].S
		for key := range nested.Items(args[0].S) {
			var value string
			value, values = nested.Cut(values)
			items = append(append(items, key...), value...)
		}
		return out.mapValue(items)
	})
	c.Result, err = MapOf(c.Params[0].Element(), c.Params[1].Element())
	return err
}

// lookUp returns the prepare step of a function that gives a key's value, or only tests for it.
func lookUp(tests bool) func(*call) error {
	return func(c *call) error {
		value := c.Params[0].Element()
		key, err := commonOf("a key of the MAP", []Arg{{Type: c.Params[0].Key()}, c.args[1]})
		if c.Params[0], c.Params[1], c.Result = types.Map(key, value), key, value; tests {
			c.Result = types.Bool
		}
		c.builds(func(out *builder, args []types.Value) (types.Value, error) {
			wanted := nested.Append(out.buf, key.Kind, args[1])
			out.buf = wanted[:0]
			for own, item := range nested.Pairs(args[0].S) {
				if own == string(wanted) && tests {
					return types.FromBool(true), nil
				} else if own == string(wanted) {
					return nested.Value(item, value.Kind), nil
				}
			}
			return types.Value{Null: !tests}, nil
		})
		return err
	}
}

func prepareMapParts(c *call) error {
	element, add := c.Params[0].Key(), func(items []byte, key, _ string) []byte { return append(items, key...) }
	switch c.Name {
	case "map_values":
		element, add = c.Params[0].Element(), func(items []byte, _, value string) []byte { return append(items, value...) }
	case "map_entries":
		element, add = types.Row(c.Params[0].Parts()...), func(items []byte, key, value string) []byte {
			return nested.Close(append(append(nested.Open(items), key...), value...))
		}
	}
	c.Result = types.Array(element)
	c.builds(func(out *builder, args []types.Value) (types.Value, error) {
		items := out.buf
		for key, value := range nested.Pairs(args[0].S) {
			items = add(items, key, value)
		}
		return out.keep(items), nil
	})
	return nil
}

func prepareMapConcat(c *call) (err error) {
	c.Result, err = commonOf(c.Name, c.args)
	for i := range c.Params {
		c.Params[i] = c.Result
	}
	c.builds(func(out *builder, args []types.Value) (types.Value, error) {
		items := out.buf
		for i := 0; i < len(args) && len(items) <= nested.MaxSize; i++ {
			items = append(items, args[i].S...)
		}
		return out.mapValue(items)
	})
	return err
}
