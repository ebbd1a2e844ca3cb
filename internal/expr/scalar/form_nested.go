package scalar

import "github.com/streamsql/streamsql/internal/data/types"

// The parameters for nested values. Those that an operator has take NULL only loosely or not at all, so that on NULL it keeps its other meanings.
const (
	anArray   param = iota + 64 // as it is
	aMap                        // as it is
	aJSON                       // any nested value, or TEXT that spells one
	likeJSON                    // the same, but TEXT only if it is constant and does
	onlyJSON                    // and not NULL
	aDocument                   // TEXT, or a nested value as its text
)

func (p param) nestedName() string {
	return [...]string{"ARRAY", "MAP", "JSON", "JSON", "JSON", "JSON"}[p-anArray]
}

func (p param) fitNested(arg Arg, loosely bool) (types.Type, bool) {
	given := arg.Type
	null := given.Kind == types.KindNull
	switch {
	case p == anArray && null:
		return types.Array(given), loosely
	case p == aMap && null:
		return types.Map(given, given), loosely
	case p == anArray || p == aMap:
		return given, p == anArray && given.Kind == types.KindArray || p == aMap && given.Kind == types.KindMap
	case p == onlyJSON:
		return types.JSON, given == types.JSON
	case p == aDocument:
		return types.Text, null || given.IsNested() || given == types.Text
	}
	return types.JSON, null || given.IsNested() || given == types.Text && (p == aJSON || arg.spells(types.JSON))
}
