package connector

import (
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

func endpointOf(declared ast.Endpoint) Endpoint {
	e := Endpoint{Pos: declared.Pos, URI: declared.URI, Dir: declared.File.Dir}
	for _, option := range declared.Options {
		if name := option.Name.Key(); name != plan.MaxJumpOption && name != plan.IdleTimeoutOption {
			e.Options = append(e.Options, Option{Pos: option.Name.Pos, Name: name, Value: option.Value})
		}
	}
	return e
}

// Rebound returns the declared endpoints, or the URIs given in their place. Those keep the options, and
// start from dir.
func Rebound(declared []ast.Endpoint, dir string, uris []string) []Endpoint {
	endpoints := plan.Map(declared, endpointOf)
	if len(uris) == 0 {
		return endpoints
	}
	given := make([]Endpoint, len(uris))
	for i, uri := range uris {
		given[i].URI, given[i].Dir = uri, dir
		if len(endpoints) > 0 {
			given[i].Options = endpoints[min(i, len(endpoints)-1)].Options
		}
	}
	return given
}
