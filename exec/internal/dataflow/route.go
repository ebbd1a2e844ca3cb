package dataflow

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// keyOf returns what all rows of a stream that matter to a query have in common, or nil.
func keyOf(q *plan.Query, stream *plan.Stream) (key *source.Key) {
	scans := 0
	q.Root.Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok && scan.Stream == stream {
			scans++
		} else if filter, ok := n.Op.(*plan.Filter); ok {
			if scan, ok := n.Input().Op.(*plan.Scan); ok && scan.Stream == stream {
				if column, value := filter.Key(); scan.Columns.Has(column) {
					key = &source.Key{Field: stream.Fields[scan.Fields[scan.Columns.Index(column)]], Value: value}
				}
			}
		}
	})
	if scans > 1 {
		return nil
	}
	return key
}

// routes is the queries of a job that get only the rows of their keys from one stream.
type routes struct {
	keys    map[*plan.Query]*source.Key
	routers map[types.Column]*flow.Router // for the fields that are worth one
}

// routed returns the outlet from which a query takes a stream's rows in order.
func (j *Job) routed(query *plan.Query, in *Input) *flow.Outlet {
	if in.routes == nil {
		in.routes = j.newRoutes(in)
	}
	if key := in.routes.keys[query]; key != nil && in.routes.routers[key.Field] != nil {
		return in.routes.routers[key.Field].Branch(key.Value)
	}
	return in.Outlet
}

func (j *Job) newRoutes(in *Input) *routes {
	const manyKeys = 16
	stream, r, counts := in.Stream.Stream, &routes{map[*plan.Query]*source.Key{}, map[types.Column]*flow.Router{}}, map[types.Column]int{}
	for _, q := range j.Script.Queries {
		if j.Live || in.Unordered || stream.Changelog || q.Serial || !slices.Contains(q.Inputs, stream) || !bearsLag(q, j.StopAtEnd) {
			continue
		}
		key := keyOf(q, stream)
		if r.keys[q] = key; key == nil {
			continue
		}
		if counts[key.Field]++; counts[key.Field] == manyKeys {
			r.routers[key.Field] = flow.NewRouter(j.Env, in.Stream.Kinds, slices.Index(in.Fields, slices.Index(stream.Fields, key.Field)))
			in.Connect(r.routers[key.Field])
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
