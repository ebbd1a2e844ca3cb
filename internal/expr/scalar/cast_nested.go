package scalar

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/nested"
	"github.com/streamsql/streamsql/internal/data/types"
)

// castNested completes a cast to or from a nested type, where neither is TEXT.
func castNested(f *Function, from, to types.Type) (*Function, error) {
	switch {
	case to == types.JSON:
		f.Safe = !from.IsNested()
		f.builds(func(out *builder, args []types.Value) (types.Value, error) {
			return out.json(convert.ToJSON(out.buf, from, args[0]))
		})
	case from == types.JSON && to.Kind != types.KindRef:
		f.builds(func(out *builder, args []types.Value) (types.Value, error) {
			if text := out.jsonText(args[0]); !text.Null {
				return convert.Parse(to, text.S)
			}
			return types.Null(), nil
		})
	case from.Kind == to.Kind && types.Sources(from, to) != nil:
		return f, castParts(f, from, to)
	default:
		return nil, noCast(from, to)
	}
	return f, nil
}

// castParts completes a cast between two ARRAYs, two MAPs or two ROWs.
func castParts(f *Function, from, to types.Type) (err error) {
	sources, parts := types.Sources(from, to), to.Parts()
	casts := make([]*Function, len(parts))
	f.Safe = true
	for i, source := range sources {
		given := types.Unknown
		if source >= 0 {
			given = from.Parts()[source].Type
		}
		if casts[i], err = Cast(given, parts[i].Type); err != nil {
			return err
		}
		// Spelling a value again and again could make it grow without end, so such a cast has a limit.
		spells := given != parts[i].Type && (parts[i].Type == types.Text || parts[i].Type == types.JSON)
		f.Safe = f.Safe && casts[i].Safe && !spells
	}
	f.New = func() Func {
		var out builder
		own, group, arg := make([]Func, len(casts)), make([]string, len(from.Parts())), make([]types.Value, 1)
		for i, cast := range casts {
			own[i] = cast.New()
		}
		return func(args []types.Value) (_ types.Value, err error) {
			items := out.buf
			for rest := args[0].S; rest != ""; { // It goes round once for a ROW, and for each element or entry of the others.
				for i := range group {
					group[i], rest = nested.Cut(rest)
				}
				for i, source := range sources {
					v := types.Null()
					if source >= 0 && !nested.IsNull(group[source]) {
						arg[0] = nested.Value(group[source], casts[i].Params[0].Kind)
						if v, err = own[i](arg); err != nil {
							return fail(err)
						}
					}
					if items = nested.Append(items, parts[i].Type.Kind, v); !f.Safe && len(items) > nested.MaxSize {
						return fail(nested.TooLarge())
					}
				}
			}
			if to.Kind == types.KindMap {
				items = nested.SortMap(items, 0)
			}
			return out.keep(items), nil
		}
	}
	return nil
}
