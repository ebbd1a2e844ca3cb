package infer

import (
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Plan calls build, which plans a script with these Schemas, until it has settled what the objects and arrays of JSON are read as. They
// are nested values, with two exceptions for a script that never looks inside them, and so can be planned with TEXT in their place.
// If it uses one as text, they are TEXT, spelled as in the file. And if records may come that have not been seen, as they may
// for a run that others resume, they are JSON, which any of them fits.
func (s *Schemas) Plan(resumable bool, build func() (*plan.Script, error)) (*plan.Script, error) {
	s.nestedAs = types.Unknown
	script, err := build()
	hasNested, mayGrow := false, resumable
	for _, found := range s.sources {
		if !found.recalled && slices.ContainsFunc(found.columns, func(c Column) bool { return c.Type.IsNested() }) {
			hasNested, mayGrow = true, mayGrow || slices.ContainsFunc(found.endpoints, s.isOpenEnded)
		}
	}
	wantsText := hasNested && (err != nil || usesNestedAsText(script))
	if !wantsText && (!hasNested || !mayGrow) {
		return script, err
	}
	s.nestedAs = types.Text
	if script, err = build(); err == nil && !wantsText {
		s.nestedAs = types.JSON
		script, err = build()
	}
	if err != nil {
		s.nestedAs = types.Unknown
		return build()
	}
	return script, nil
}

func (s *Schemas) isOpenEnded(e connector.Endpoint) bool {
	source := s.schemes.Source(e)
	return source.Live || source.Exclusive || source.Waits
}

// typeOf returns the type that a column of a source is read as.
func (s *Schemas) typeOf(found *source, c Column) types.Type {
	if c.Type.IsNested() && s.nestedAs != types.Unknown && !found.recalled {
		return s.nestedAs
	}
	return c.Type
}

func usesNestedAsText(script *plan.Script) (uses bool) {
	script.Walk(func(n *plan.Node) {
		for _, e := range n.Exprs() {
			e.Walk(func(part *plan.Expr) {
				if part.Func != nil && slices.ContainsFunc(part.Args, func(arg *plan.Expr) bool { return arg.Type.IsNested() }) {
					uses = uses || part.Func.Name == "cast" && part.Type == types.Text ||
						part.Func.Name == "||" && slices.ContainsFunc(part.Args, func(arg *plan.Expr) bool { return arg.Type == types.Text })
				}
			})
		}
	})
	return uses
}
