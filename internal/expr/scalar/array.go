package scalar

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

func arrayForms() []form {
	one, two, withValue := takes(anArray), takes(anArray, anyValue), takes(anyValue, anArray)
	return []form{
		{names: "array", takes: takes(anyValue), optional: 1, repeats: true, lax: true, prepare: onItems("e", concatItems)},
		{names: "[]", takes: takes(anArray, anInt), safe: true, prepare: elementAt(false)},
		{names: "element_at", takes: takes(anArray, anInt), safe: true, prepare: elementAt(true)},
		{names: "[:]", takes: takes(anArray, anInt, anInt), safe: true, prepare: onItems("a..", sliceArray(false))},
		{names: "array_slice", takes: takes(anArray, anInt, anInt), optional: 1, safe: true, prepare: onItems("a..", sliceArray(true))},
		{names: "cardinality array_length", takes: one, gives: types.Int, safe: true, run: countItems(1)},
		{names: "array_length", takes: takes(anArray, anInt), gives: types.Int, prepare: prepareDimension},
		{names: "array_contains", takes: two, gives: types.Bool, safe: true, prepare: onItems("ae", containsItems)},
		{names: "@>", takes: two, gives: types.Bool, safe: true, prepare: onItems("aa", containsItems)},
		{names: "<@", takes: withValue, gives: types.Bool, safe: true, prepare: onItems("aa", swapped(containsItems))},
		{names: "&& arrays_overlap", takes: takes(anyValue, anyValue), gives: types.Bool, safe: true, prepare: onItems("aa", overlap)},
		{names: "array_position", takes: two, gives: types.Int, lax: true, safe: true, prepare: onItems("ae", positionOfItem)},
		{names: "array_append", takes: two, lax: true, prepare: onItems("ae", concatItems)},
		{names: "array_prepend", takes: withValue, lax: true, prepare: onItems("ea", concatItems)},
		{names: "array_cat array_concat", takes: two, repeats: true, lax: true, prepare: onItems("a", concatItems)},
		{names: "||", takes: two, lax: true, prepare: prepareConcatenation},
		{names: "||", takes: withValue, lax: true, prepare: prepareConcatenation},
		{names: "array_remove", takes: two, lax: true, safe: true, prepare: onItems("ae", replaceItems)},
		{names: "array_replace", takes: takes(anArray, anyValue, anyValue), lax: true, prepare: onItems("aee", replaceItems)},
		{names: "array_distinct", takes: one, safe: true, prepare: onItems("a", distinctItems(nil))},
		{names: "array_union", takes: two, prepare: onItems("aa", distinctItems(nil))},
		{names: "array_intersect", takes: two, safe: true, prepare: onItems("aa", distinctItems(new(true)))},
		{names: "array_except", takes: two, safe: true, prepare: onItems("aa", distinctItems(new(false)))},
		{names: "array_sort", takes: one, safe: true, prepare: onItems("a", reordered(slices.Sort))},
		{names: "array_reverse", takes: one, safe: true, prepare: onItems("a", reordered(slices.Reverse))},
		{names: "array_min array_max", takes: one, safe: true, prepare: prepareExtremeItem},
		{names: "flatten", takes: one, safe: true, prepare: prepareFlatten},
		{names: "array_to_string array_join", takes: takes(anArray, aText, aText), optional: 1, gives: types.Text, lax: true, prepare: prepareJoin},
		{names: "string_to_array split", takes: takes(aText, aText), gives: types.Array(types.Text), lax: true, build: splitText},
	}
}

// value returns the nested value that was made by appending to buf, and starts anew.
func (b *builder) value(items []byte) (types.Value, error) {
	if len(items) > nested.MaxSize {
		return fail(nested.TooLarge())
	}
	return b.keep(items), nil
}

// commonOf returns the type that some arguments can all take. Constant text takes the type of the others.
func commonOf(name string, args []Arg) (types.Type, error) {
	common := types.Unknown
	for _, arg := range args {
		if wider, ok := types.Common(common, arg.Type); ok && !arg.isConstantText() {
			common = wider
		} else if !arg.isConstantText() {
			return common, errorf("%s cannot mix %s and %s", name, diag.Excerpt(common.String()), diag.Excerpt(arg.Type.String())).WithHint("use CAST to give them one type")
		}
	}
	if common == types.Unknown && slices.ContainsFunc(args, Arg.isConstantText) {
		return types.Text, nil
	}
	return common, nil
}

// onItems returns the prepare step of a function that works on items without knowing their type. Roles has a letter for each
// argument, of which the last may repeat: a for an array, e for an element, and a point for any other. They are given one type of
// element, and build gets each element as an array of one. Unless the form says otherwise, the result is such an array.
func onItems(roles string, build buildFunc) func(*call) error {
	role := func(i int) byte { return roles[min(i, len(roles)-1)] }
	return func(c *call) error {
		var elements []Arg
		for i, arg := range c.args {
			switch {
			case role(i) == 'e':
				elements = append(elements, arg)
			case role(i) != 'a' || arg.Type == types.Unknown || arg.isConstantText():
			case arg.Type.Kind == types.KindArray:
				elements = append(elements, Arg{Type: arg.Type.Element()})
			case c.Name == "&&" && arg.Type == types.Bool:
				return errorf("&& compares arrays").WithHint("the logical operators are AND, OR and NOT")
			default:
				return errorf("%s needs an ARRAY, and this is %s", c.Name, diag.Excerpt(arg.Type.String())).WithHint("make one with ARRAY[…]")
			}
		}
		element, err := commonOf(c.Name, elements)
		array := types.Array(element)
		for i := range c.Params {
			if role(i) == 'a' {
				c.Params[i] = array
			} else if role(i) == 'e' {
				c.Params[i] = element
			}
		}
		if c.Result == types.Unknown {
			c.Result = array
		}
		c.New = func() Func {
			var out builder
			var own []types.Value
			var items []byte
			return func(args []types.Value) (types.Value, error) {
				own, items = append(own[:0], args...), items[:0]
				for i, arg := range args {
					if start := len(items); role(i) == 'e' {
						if items = nested.Append(items, element.Kind, arg); start > nested.MaxSize {
							return fail(nested.TooLarge())
						}
						own[i] = types.Value{S: types.View(items[start:])}
					}
				}
				return build(&out, own)
			}
		}
		return err
	}
}

func swapped(build buildFunc) buildFunc {
	return func(out *builder, args []types.Value) (types.Value, error) {
		return build(out, []types.Value{args[1], args[0]})
	}
}

// prepareConcatenation tells which sides of || are arrays: those that are nested most deeply.
func prepareConcatenation(c *call) error {
	depth := func(t types.Type) (n int) {
		for ; t.Kind == types.KindArray; t = t.Element() {
			n++
		}
		return n
	}
	roles := []byte("aa")
	for i, arg := range c.args {
		if arg.Type != types.Unknown && !arg.isConstantText() && depth(arg.Type) < depth(c.args[1-i].Type) {
			roles[i] = 'e'
		}
	}
	return onItems(string(roles), concatItems)(c)
}

// concatItems takes a NULL array for an empty one, unless all are NULL.
func concatItems(out *builder, args []types.Value) (types.Value, error) {
	items, null := out.buf, len(args) > 0
	for i := 0; i < len(args) && len(items) <= nested.MaxSize; i++ {
		items, null = append(items, args[i].S...), null && args[i].Null
	}
	if null {
		return types.Null(), nil
	}
	return out.value(items)
}

// elementAt returns the prepare step of a subscript, which may count from the end if it is negative.
func elementAt(fromEnd bool) func(*call) error {
	return func(c *call) error {
		c.Result = c.Params[0].Element()
		kind := c.Result.Kind
		c.runs(func(args []types.Value) (types.Value, error) {
			return nested.At(args[0].S, subscript(args[0].S, args[1].N, fromEnd)-1, kind), nil
		})
		return nil
	}
}

// subscript returns a position from 1, or 0 for any before the first.
func subscript(items string, n int64, fromEnd bool) int64 {
	if n < 0 && fromEnd {
		n += nested.Len(items) + 1
	}
	return max(n, 0)
}

func sliceArray(fromEnd bool) buildFunc {
	return func(_ *builder, args []types.Value) (types.Value, error) {
		items := args[0].S
		before := max(subscript(items, args[1].N, fromEnd)-1, 0)
		rest := nested.Skip(items, before)
		if len(args) > 2 {
			rest = rest[:len(rest)-len(nested.Skip(rest, subscript(items, args[2].N, fromEnd)-before))]
		}
		return textResult(rest)
	}
}

func countItems(each int64) Func {
	return func(args []types.Value) (types.Value, error) {
		return types.Value{N: nested.Len(args[0].S) / each}, nil
	}
}

// prepareDimension prepares array_length(a, 1), which as in PostgreSQL is NULL for an empty array.
func prepareDimension(c *call) error {
	if dimension, _ := c.constant(1); dimension.N != 1 {
		return errorf("the dimension must be 1, since the arrays in an array may differ in length").WithHint("write cardinality(a[1])")
	}
	c.Safe = true
	c.runs(func(args []types.Value) (types.Value, error) {
		return types.Value{N: nested.Len(args[0].S), Null: args[0].S == ""}, nil
	})
	return nil
}

func indexOfItem(items, wanted string) int {
	at := 0
	for item := range nested.Items(items) {
		if at++; item == wanted {
			return at
		}
	}
	return 0
}

// memberOf returns a test of whether an array has an item. It indexes the array once it has been asked a few times.
func memberOf(items string) func(item string) bool {
	const mostScans = 8
	var set map[string]bool
	scans := 0
	return func(item string) bool {
		if scans++; scans <= mostScans {
			return indexOfItem(items, item) > 0
		}
		if set == nil {
			set = map[string]bool{}
			for own := range nested.Items(items) {
				set[own] = true
			}
		}
		return set[item]
	}
}

func containsItems(_ *builder, args []types.Value) (types.Value, error) {
	has := memberOf(args[0].S)
	for item := range nested.Items(args[1].S) {
		if nested.IsNull(item) || !has(item) {
			return types.FromBool(false), nil
		}
	}
	return types.FromBool(true), nil
}

func overlap(_ *builder, args []types.Value) (types.Value, error) {
	has := memberOf(args[0].S)
	for item := range nested.Items(args[1].S) {
		if !nested.IsNull(item) && has(item) {
			return types.FromBool(true), nil
		}
	}
	return types.FromBool(false), nil
}

func positionOfItem(_ *builder, args []types.Value) (types.Value, error) {
	at := indexOfItem(args[0].S, args[1].S)
	return types.Value{N: int64(at), Null: at == 0}, nil
}

// replaceItems removes the items where there is no third argument.
func replaceItems(out *builder, args []types.Value) (types.Value, error) {
	if args[0].Null {
		return args[0], nil
	}
	items := out.buf
	for item := range nested.Items(args[0].S) {
		if item != args[1].S {
			items = append(items, item...)
		} else if len(args) > 2 {
			if items = append(items, args[2].S...); len(items) > nested.MaxSize {
				return fail(nested.TooLarge())
			}
		}
	}
	return out.keep(items), nil
}

// distinctItems keeps the first of equal items: of all arguments, or if inSecond is set, of those in the first that the second has or lacks.
func distinctItems(inSecond *bool) buildFunc {
	return func(out *builder, args []types.Value) (types.Value, error) {
		items, seen, wanted := out.buf, map[string]bool{}, func(string) bool { return true }
		if inSecond != nil {
			has := memberOf(args[1].S)
			args, wanted = args[:1], func(item string) bool { return has(item) == *inSecond }
		}
		for _, arg := range args {
			for item := range nested.Items(arg.S) {
				if !seen[item] && wanted(item) {
					items, seen[item] = append(items, item...), true
				}
			}
		}
		if len(args) > 1 {
			return out.value(items)
		}
		return out.keep(items), nil
	}
}

func reordered(reorder func([]string)) buildFunc {
	return func(_ *builder, args []types.Value) (types.Value, error) {
		items := slices.Collect(nested.Items(args[0].S))
		reorder(items)
		return textResult(strings.Join(items, ""))
	}
}

func prepareExtremeItem(c *call) error {
	c.Result = c.Params[0].Element()
	kind, greatest := c.Result.Kind, c.Name == "array_max"
	c.runs(func(args []types.Value) (types.Value, error) {
		best := ""
		for item := range nested.Items(args[0].S) {
			if !nested.IsNull(item) && (best == "" || item > best == greatest) {
				best = item
			}
		}
		return nested.At(best, 0, kind), nil
	})
	return nil
}

func prepareFlatten(c *call) error {
	if c.Result = c.Params[0].Element(); c.Result.Kind != types.KindArray {
		return errorf("flatten needs an array of arrays, and this is %s", diag.Excerpt(c.Params[0].String()))
	}
	c.builds(func(out *builder, args []types.Value) (types.Value, error) {
		items := out.buf
		for item := range nested.Items(args[0].S) {
			items = append(items, nested.Value(item, types.KindArray).S...)
		}
		return out.keep(items), nil
	})
	return nil
}

// prepareJoin prepares array_to_string, which leaves NULLs out unless it has a text for them.
func prepareJoin(c *call) error {
	element := c.Params[0].Element()
	c.builds(func(out *builder, args []types.Value) (types.Value, error) {
		if args[0].Null || args[1].Null {
			return types.Null(), nil
		}
		separator := ""
		for item := range nested.Items(args[0].S) {
			v := nested.Value(item, element.Kind)
			if v.Null && len(args) > 2 {
				v = args[2]
			} else if !v.Null && element != types.Text {
				v.S = string(convert.Append(nil, element, v))
			}
			if !v.Null {
				out.add(separator)
				out.add(v.S)
				separator = args[1].S
			}
		}
		return out.result()
	})
	return nil
}

// splitText follows PostgreSQL: an empty separator splits nothing, and a NULL one splits each character off.
func splitText(out *builder, args []types.Value) (types.Value, error) {
	switch {
	case args[0].S == "":
		return args[0], nil
	case args[1] == types.Value{}:
		return out.value(nested.Append(out.buf, types.KindText, args[0]))
	}
	items := out.buf
	for part := range strings.SplitSeq(args[0].S, args[1].S) {
		items = nested.Append(items, types.KindText, types.Value{S: part})
	}
	return out.value(items)
}

// Any returns the function for "value operator ANY (array)". Holds says whether the operator is true of two values whose order is -1, 0 or 1.
func Any(operator string, holds func(order int) bool, value, array Arg) (*Function, error) {
	f := form{lax: true, safe: true, gives: types.Bool, prepare: onItems("ea", func(_ *builder, args []types.Value) (types.Value, error) {
		unknown := args[1].Null
		for item := range nested.Items(args[1].S) {
			if nested.IsNull(item) || nested.IsNull(args[0].S) {
				unknown = true
			} else if holds(strings.Compare(args[0].S, item)) {
				return types.FromBool(true), nil
			}
		}
		return types.Value{Null: unknown}, nil
	})}
	return f.bind(operator+" ANY", make([]types.Type, 2), []Arg{value, array})
}
