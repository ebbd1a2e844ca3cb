package operator

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// mostShards is about where the one goroutine that splits and merges becomes the limit.
const mostShards = 8

// split says which shard of an operator gets each row. Nothing that a query gives depends on it.
type split struct {
	shards  int
	inputs  []splitInput
	ordered bool // the output must be in the order of arrival

	hashes []uint64
	dealt  int // the rows so far, where there is no key
}

type splitInput struct {
	kinds    []types.Kind
	key      []int // places among the columns; none if any shard can take any row
	progress int64
}

// splitOf returns how n's operator is shared among the workers, or nil if it is not.
func (q *query) splitOf(n *plan.Node) *split {
	if q.Workers < 2 || q.Serial || q.Unordered || len(n.Subqueries()) > 0 || q.recalls(n) {
		return nil
	}
	p := n.Partitioning()
	keys := p.KeyColumns()
	if p.Placement == plan.Anywhere {
		keys = make([]plan.Columns, len(n.Inputs))
	}
	// Where the clock is stopped, what waits for time ends at an instant that depends on all other keys.
	if !p.Sharded || keys == nil || n.WaitsForTime() && q.Env.Ceiling != plan.Forever {
		return nil
	}
	s := &split{shards: min(q.Workers, mostShards), ordered: p.Sequenced}
	for i, input := range n.Inputs {
		s.inputs = append(s.inputs, splitInput{input.Columns.Kinds(), input.Columns.Indexes(keys[i]), plan.MinTime})
	}
	return s
}

// assign appends the shard of each row of one input's batch.
func (s *split) assign(owners []uint8, input int, b *vector.Batch) []uint8 {
	key, start := s.inputs[input].key, len(owners)
	owners = slices.Grow(owners, b.Len())[:start+b.Len()]
	added := owners[start:]
	if key == nil {
		const run = 4096 // Long runs keep few keys in more than one shard.
		for i := range added {
			added[i] = uint8((s.dealt + i) / run % s.shards)
		}
		s.dealt += len(added)
		return owners
	}
	s.hashes = b.Hash(s.hashes, key)
	for i, hash := range s.hashes {
		added[i] = s.shardOf(hash)
	}
	return owners
}

func (s *split) shardOf(hash uint64) uint8 { return uint8(vector.Bucket(hash, s.shards)) }

// share is the part of an operator's keys that one shard has. The zero share has them all.
type share struct {
	split  *split
	number int
	owners []uint8
}

func (s *share) ownsRow(input int, b *vector.Batch) bool {
	if s.split == nil {
		return true
	}
	s.owners = s.split.assign(s.owners[:0], input, b)
	return int(s.owners[0]) == s.number
}

func (s *share) ownsKey(encoded string, kinds []types.Kind) bool {
	if s.split == nil || s.split.inputs[0].key == nil {
		return s.number == 0
	}
	return s.ownsHash(hashOfKey(encoded, kinds))
}

func (s *share) ownsHash(hash uint64) bool {
	return s.split == nil || int(s.split.shardOf(hash)) == s.number
}

// hashOfKey returns what vector.Batch.Hash would for the values at the start of a string.
func hashOfKey(encoded string, kinds []types.Kind) (hash uint64) {
	for _, kind := range kinds {
		var v types.Value
		v, encoded = state.DecodeValue(encoded, kind)
		hash = vector.HashValue(hash, v)
	}
	return hash
}
