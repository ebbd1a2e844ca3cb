package dataflow

import (
	"hash/maphash"
	"sync"
	"weak"

	"github.com/streamsql/streamsql/exec/internal/flow"
)

// recentRejects knows the records that a graph's jobs have rejected lately, since each may read a file for itself.
type recentRejects struct {
	mutex sync.Mutex
	first [2]map[uint64]weak.Pointer[Job] // to reject each, by a hash; newest first
}

var recordSeed = maphash.MakeSeed()

// isOthersToo leaves out the rows that a host has inserted, which each job numbers for itself.
func (r *skipper) isOthersToo(bad *flow.BadRow) bool {
	return r.node.graph != nil && bad.Raw != "" && bad.Source != bad.Dialect.Name && r.node.graph.rejected.isRepeat(bad, r.Job)
}

// isRepeat reports whether another job has rejected the same record of the same place.
func (r *recentRejects) isRepeat(bad *flow.BadRow, j *Job) bool {
	const remembered = 1 << 16
	type record struct {
		stream, source, raw string
		line                int64
	}
	key, own := maphash.Comparable(recordSeed, record{bad.Dialect.Name, bad.Source, bad.Raw, bad.Line}), weak.Make(j)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	for _, known := range r.first {
		if first, ok := known[key]; ok {
			return first != own
		}
	}
	if r.first[0] == nil || len(r.first[0]) == remembered {
		r.first = [2]map[uint64]weak.Pointer[Job]{{}, r.first[0]}
	}
	r.first[0][key] = own
	return false
}
