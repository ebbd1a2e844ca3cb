package dataflow

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// filterOf returns the filter that all rows of a stream pass first in a query, or nil.
func filterOf(q *plan.Query, stream *plan.Stream) (found *plan.Node) {
	scans := 0
	q.Root.Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok && scan.Stream == stream {
			scans++
		} else if _, ok := n.Op.(*plan.Filter); ok {
			if scan, ok := n.Input().Op.(*plan.Scan); ok && scan.Stream == stream {
				found = n
			}
		}
	})
	if scans > 1 {
		return nil
	}
	return found
}

// fieldOf returns the field that a column of a filter's scan holds, if it is one.
func fieldOf(filter *plan.Node, column *plan.Column) (field types.Column, ok bool) {
	scan, at := filter.Input().Op.(*plan.Scan), filter.Input().Columns.Index(column)
	if at < 0 {
		return field, false
	}
	return scan.Stream.Fields[scan.Fields[at]], true
}

// keyOf returns what all rows of a stream that matter to a query have in common, or nil.
func keyOf(q *plan.Query, stream *plan.Stream) *source.Key {
	if filter := filterOf(q, stream); filter != nil {
		column, value := filter.Op.(*plan.Filter).Key()
		if field, ok := fieldOf(filter, column); ok {
			return &source.Key{Field: field, Value: value}
		}
	}
	return nil
}

// route is how a query would take only its own rows from the router of a field.
type route struct {
	field  types.Column
	branch func(*flow.Router) *flow.Outlet
}

func routeOf(q *plan.Query, stream *plan.Stream) (_ route, ok bool) {
	if key := keyOf(q, stream); key != nil {
		return route{key.Field, func(r *flow.Router) *flow.Outlet { return r.Branch(key.Value) }}, true
	} else if filter := filterOf(q, stream); filter != nil {
		column, extent := filter.Op.(*plan.Filter).Extent()
		field, ok := fieldOf(filter, column)
		return route{field, func(r *flow.Router) *flow.Outlet { return r.Range(extent) }}, ok
	}
	return route{}, false
}

// routes is the queries of a job that get only the rows of their keys or ranges from one stream.
type routes struct {
	byQuery map[*plan.Query]route
	routers map[types.Column]*flow.Router // for the fields that are worth one
}

// routed returns the outlet from which a query takes a stream's rows in order.
func (j *Job) routed(query *plan.Query, in *Input) *flow.Outlet {
	if in.routes == nil {
		in.routes = j.newRoutes(in)
	}
	if own, ok := in.routes.byQuery[query]; ok && in.routes.routers[own.field] != nil {
		return own.branch(in.routes.routers[own.field])
	}
	return in.Outlet
}

func (j *Job) newRoutes(in *Input) *routes {
	const manyKeys = 16
	stream, r, counts := in.Stream.Stream, &routes{map[*plan.Query]route{}, map[types.Column]*flow.Router{}}, map[types.Column]int{}
	for _, q := range j.Script.Queries {
		if j.Live || in.Unordered || stream.Changelog || q.Serial || !slices.Contains(q.Inputs, stream) || !bearsLag(q, j.StopAtEnd) {
			continue
		}
		own, ok := routeOf(q, stream)
		if !ok {
			continue
		}
		r.byQuery[q] = own
		if counts[own.field]++; counts[own.field] == manyKeys {
			r.routers[own.field] = flow.NewRouter(j.Env, in.Stream.Kinds, slices.Index(in.Fields, slices.Index(stream.Fields, own.field)))
			in.Connect(r.routers[own.field])
		}
	}
	return r
}

// bearsLag reports whether a query gives the same if it never sees the rows that its filter drops, and hears of time later.
func bearsLag(q *plan.Query, stopsClock bool) bool {
	bears := !stopsClock || q.IsRowByRow()
	q.Root.Walk(func(n *plan.Node) {
		_, starts := n.Op.(*plan.Start)
		bears = bears && !starts
	})
	return bears
}
