package scalar

import (
	"strconv"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

func jsonValueForms() []form {
	one, values, path := takes(aJSON), takes(anyValue), takes(aJSON, aText)
	return []form{
		{names: "->", takes: takes(aJSON, anInt), gives: types.JSON, safe: true, build: jsonIndex},
		{names: "->", takes: path, gives: types.JSON, safe: true, build: jsonMember},
		{names: "->>", takes: takes(aJSON, anInt), gives: types.Text, safe: true, build: asText(jsonIndex)},
		{names: "->>", takes: path, gives: types.Text, safe: true, build: asText(jsonMember)},
		{names: "[]", takes: takes(onlyJSON, anInt), gives: types.JSON, safe: true, build: jsonIndex},
		{names: "[]", takes: takes(onlyJSON, aText), gives: types.JSON, safe: true, build: jsonMember},
		{names: "json_extract_path jsonb_extract_path", takes: path, repeats: true, gives: types.JSON, safe: true, build: jsonDescend},
		{names: "json_extract_path_text jsonb_extract_path_text", takes: path, repeats: true, gives: types.Text, safe: true, build: asText(jsonDescend)},
		{names: "json_query json_extract", takes: path, gives: types.JSON, safe: true, prepare: withCompiled(1, noOption, compileJSONPath, (*jsonPath).query)},
		{names: "json_exists", takes: path, gives: types.Bool, safe: true, prepare: withCompiled(1, noOption, compileJSONPath, (*jsonPath).exists)},
		{names: "json_typeof jsonb_typeof", takes: one, gives: types.Text, safe: true, run: jsonTypeOf},
		{names: "json_array_length jsonb_array_length", takes: one, gives: types.Int, run: jsonArrayLength},
		{names: "json_keys", takes: one, gives: types.Array(types.Text), safe: true, build: jsonKeys},
		{names: "json_valid", takes: takes(aText), gives: types.Bool, safe: true, run: jsonValid},
		{names: "json_strip_nulls jsonb_strip_nulls", takes: one, gives: types.JSON, safe: true, build: func(out *builder, args []types.Value) (types.Value, error) {
			return out.keep(stripNulls(out.buf, args[0].S)), nil
		}},
		{names: "jsonb_set", takes: takes(aJSON, anyValue, aJSON), gives: types.JSON, prepare: prepareJSONSet},
		{names: "to_json to_jsonb", takes: values, gives: types.JSON, prepare: func(c *call) error {
			_, err := castNested(c.Function, c.Params[0], types.JSON)
			return err
		}},
		{names: "json_object json_build_object jsonb_build_object", takes: values, optional: 1, repeats: true, gives: types.JSON, lax: true, prepare: buildJSON(nested.Object, true)},
		{names: "json_object_strict", takes: values, optional: 1, repeats: true, gives: types.JSON, lax: true, prepare: buildJSON(nested.Object, false)},
		{names: "json_build_array jsonb_build_array", takes: values, optional: 1, repeats: true, gives: types.JSON, lax: true, prepare: buildJSON(nested.Array, true)},
		{names: "json_array", takes: values, optional: 1, repeats: true, gives: types.JSON, lax: true, prepare: buildJSON(nested.Array, false)},
		{names: "||", takes: takes(onlyJSON, likeJSON), gives: types.JSON, build: concatJSON},
		{names: "||", takes: takes(likeJSON, onlyJSON), gives: types.JSON, build: concatJSON},
		{names: "-", takes: takes(onlyJSON, aText), gives: types.JSON, safe: true, build: removeKey},
		{names: "@>", takes: takes(aJSON, aJSON), gives: types.Bool, build: jsonContains},
		{names: "<@", takes: takes(aJSON, aJSON), gives: types.Bool, build: swapped(jsonContains)},
	}
}

// json is value for JSON, which may also be too deep.
func (b *builder) json(items []byte) (types.Value, error) {
	if err := nested.CheckJSON(types.View(items)); err != nil {
		return fail(err)
	}
	return b.keep(items), nil
}

// jsonText returns the content of a JSON string, NULL for null, and the text of any other value.
func (b *builder) jsonText(json types.Value) types.Value {
	if json.Null {
		return json
	}
	switch shape, items := nested.ShapeOf(json.S); shape {
	case nested.JSONNull:
		return types.Null()
	case nested.String:
		return nested.Value(items, types.KindText)
	}
	return b.keep(convert.Append(b.buf, types.JSON, json))
}

func asText(pick buildFunc) buildFunc {
	return func(out *builder, args []types.Value) (types.Value, error) {
		json, err := pick(out, args)
		return out.jsonText(json), err
	}
}

func jsonMember(_ *builder, args []types.Value) (types.Value, error) {
	return nested.Member(args[0].S, args[1].S), nil
}

func jsonIndex(_ *builder, args []types.Value) (types.Value, error) {
	return nested.Index(args[0].S, args[1].N), nil
}

// jsonDescend follows keys, which in an array are numbers.
func jsonDescend(_ *builder, args []types.Value) (types.Value, error) {
	json := args[0]
	for i := 1; i < len(args) && !json.Null; i++ {
		if shape, _ := nested.ShapeOf(json.S); shape != nested.Array {
			json = nested.Member(json.S, args[i].S)
		} else if position, err := strconv.ParseInt(args[i].S, 10, 64); err == nil {
			json = nested.Index(json.S, position)
		} else {
			json = types.Null()
		}
	}
	return json, nil
}

func (p *jsonPath) query(args []types.Value) (types.Value, error) {
	json := args[0]
	for i := 0; i < len(p.steps) && !json.Null; i++ {
		if step := p.steps[i]; step.isIndex {
			json = nested.Index(json.S, int64(step.index))
		} else {
			json = nested.Member(json.S, step.key)
		}
	}
	return json, nil
}

func (p *jsonPath) exists(args []types.Value) (types.Value, error) {
	json, err := p.query(args)
	return types.FromBool(!json.Null), err
}

func jsonTypeOf(args []types.Value) (types.Value, error) {
	shape, _ := nested.ShapeOf(args[0].S)
	return textResult(shape.String())
}

func jsonArrayLength(args []types.Value) (types.Value, error) {
	shape, items := nested.ShapeOf(args[0].S)
	if shape != nested.Array {
		return fail(errorf("this JSON is no array, but of the type %s", shape).WithHint("test it with json_typeof"))
	}
	return types.Value{N: nested.Len(items)}, nil
}

func jsonKeys(out *builder, args []types.Value) (types.Value, error) {
	shape, items := nested.ShapeOf(args[0].S)
	if shape != nested.Object {
		return types.Null(), nil
	}
	keys := out.buf
	for key := range nested.Pairs(items) {
		keys = append(keys, key...)
	}
	return out.keep(keys), nil
}

func jsonValid(args []types.Value) (types.Value, error) {
	_, err := convert.Parse(types.JSON, args[0].S)
	return types.FromBool(err == nil), nil
}

func stripNulls(buf []byte, json string) []byte {
	shape, items := nested.ShapeOf(json)
	if shape < nested.Array {
		return append(buf, json...)
	}
	start := len(buf)
	for items != "" {
		var key string
		var value types.Value
		if shape == nested.Object {
			key, items = nested.Cut(items)
		}
		value, items = nested.Next(items, types.KindJSON)
		if own, _ := nested.ShapeOf(value.S); own != nested.JSONNull || shape == nested.Array {
			buf = nested.Close(stripNulls(nested.Open(append(buf, key...)), value.S))
		}
	}
	return nested.Enclose(buf, start, shape)
}

// buildJSON returns the prepare step of a function that makes an array of its arguments, or an object of keys and values.
func buildJSON(shape nested.Shape, keepsNulls bool) func(*call) error {
	step := 1 + int(shape-nested.Array)
	return func(c *call) error {
		if len(c.args)%step != 0 {
			return needsPairs(c)
		}
		for i := 0; i < len(c.args) && shape == nested.Object; i += step {
			c.Params[i] = types.Text
		}
		c.builds(func(out *builder, args []types.Value) (types.Value, error) {
			items := out.buf
			for i := step - 1; i < len(args) && len(items) <= nested.MaxSize; i += step {
				switch {
				case shape == nested.Object && args[i-1].Null:
					return fail(errorf("the key of a JSON object cannot be NULL").WithHint("give it a value with coalesce"))
				case args[i].Null && !keepsNulls:
					continue
				case shape == nested.Object:
					items = nested.Append(items, types.KindText, args[i-1])
				}
				items = nested.Close(convert.ToJSON(nested.Open(items), c.Params[i], args[i]))
			}
			if len(items) > nested.MaxSize {
				return fail(nested.TooLarge())
			}
			return out.json(nested.Enclose(items, 0, shape))
		})
		return nil
	}
}

// concatJSON merges two objects. Any other pair it joins as arrays, where what is no array stands for one of itself.
func concatJSON(out *builder, args []types.Value) (types.Value, error) {
	first, _ := nested.ShapeOf(args[0].S)
	result, _ := nested.ShapeOf(args[1].S)
	if first != nested.Object || result != nested.Object {
		result = nested.Array
	}
	joined := out.buf
	for _, arg := range args {
		if shape, items := nested.ShapeOf(arg.S); shape == result {
			joined = append(joined, items...)
		} else {
			joined = nested.Append(joined, types.KindJSON, arg)
		}
	}
	return out.json(nested.Enclose(joined, 0, result))
}

// removeKey removes a member from an object, or the strings that are equal to the key from an array.
func removeKey(out *builder, args []types.Value) (types.Value, error) {
	shape, items := nested.ShapeOf(args[0].S)
	kept := out.buf
	switch shape {
	case nested.Object:
		for key, value := range nested.Pairs(items) {
			if nested.Value(key, types.KindText).S != args[1].S {
				kept = append(append(kept, key...), value...)
			}
		}
	case nested.Array:
		unwanted := string(nested.AppendString(nil, args[1].S))
		for item := range nested.Items(items) {
			if nested.Value(item, types.KindJSON).S != unwanted {
				kept = append(kept, item...)
			}
		}
	default:
		return args[0], nil
	}
	return out.keep(nested.Enclose(kept, 0, shape)), nil
}

func prepareJSONSet(c *call) error {
	c.Params[1] = types.Array(types.Text)
	c.builds(func(out *builder, args []types.Value) (types.Value, error) {
		return out.json(setJSON(out.buf, args[0].S, args[1].S, args[2].S))
	})
	return nil
}

// setJSON appends a JSON value with another at a path of keys and positions. Only the last step may be missing, and is then added.
func setJSON(buf []byte, json, path, value string) []byte {
	shape, items := nested.ShapeOf(json)
	if shape < nested.Array || path == "" || nested.IsNull(path) {
		return append(buf, json...)
	}
	step, rest := nested.Next(path, types.KindText)
	start, old, before, after := len(buf), nested.Member(json, step.S), items, ""
	if shape == nested.Array {
		at, err := strconv.ParseInt(step.S, 10, 64)
		if err != nil {
			return append(buf, json...)
		}
		if old = nested.Index(json, at); at < 0 {
			at += nested.Len(items)
		}
		after = nested.Skip(items, at)
		if before = items[:len(items)-len(after)]; !old.Null {
			after = nested.Skip(after, 1)
		}
	}
	if old.Null && rest != "" {
		return append(buf, json...)
	}
	if buf = append(buf, before...); shape == nested.Object {
		buf = nested.Append(buf, types.KindText, step) // The last member of a key counts.
	}
	if buf = nested.Open(buf); rest == "" {
		buf = append(buf, value...)
	} else {
		buf = setJSON(buf, old.S, rest, value)
	}
	return nested.Enclose(append(nested.Close(buf), after...), start, shape)
}

// jsonContains is the containment of PostgreSQL's jsonb, where at the top an array also contains each of its scalars.
func jsonContains(_ *builder, args []types.Value) (types.Value, error) {
	const mostWork = 1 << 28 // bytes; each object or array in one array is tried against each in the other
	whole, part := args[0].S, args[1].S
	outer, _ := nested.ShapeOf(whole)
	if inner, _ := nested.ShapeOf(part); outer == nested.Array && inner < nested.Array {
		part = string(nested.Enclose(nested.Append(nil, types.KindJSON, args[1]), 0, nested.Array))
	}
	left := workLeft(mostWork)
	found := left.contains(whole, part)
	if left < 0 {
		return fail(errorf("these JSON values are too large to test whether one contains the other").WithHint("unnest their arrays, and join the elements"))
	}
	return types.FromBool(found), nil
}

type workLeft int64

func (w *workLeft) contains(whole, part string) bool {
	shape, items := nested.ShapeOf(whole)
	other, wanted := nested.ShapeOf(part)
	if *w -= workLeft(len(whole) + len(part)); *w < 0 || shape != other || shape < nested.Array {
		return whole == part
	}
	inside := func(item string) string { return nested.Value(item, types.KindJSON).S }
	if shape == nested.Object {
		for key, value := range nested.Pairs(wanted) { // Both have their keys in one order.
			var own, ownValue string
			for ; own != key && items != ""; ownValue, items = nested.Cut(items) {
				own, items = nested.Cut(items)
			}
			if own != key || !w.contains(inside(ownValue), inside(value)) {
				return false
			}
		}
		return true
	}
	has := memberOf(items)
	for item := range nested.Items(wanted) {
		found := has(item)
		if own, _ := nested.ShapeOf(inside(item)); own >= nested.Array {
			for rest := items; !found && rest != "" && *w >= 0; {
				var candidate string
				candidate, rest = nested.Cut(rest)
				found = w.contains(inside(candidate), inside(item))
			}
		}
		if !found {
			return false
		}
	}
	return true
}
