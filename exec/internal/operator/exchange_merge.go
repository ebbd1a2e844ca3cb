package operator

import "github.com/streamsql/streamsql/internal/data/vector"

// A pick has a shard's place in its high bits, and in its low ones a row of that shard's head.
const shardShift = 24

func (r *round) originOf(tag vector.Origin, tagged bool) vector.Origin {
	switch {
	case !tagged:
		return tag
	case tag&noOrigin != 0:
		return 0
	}
	return r.origins[(tag-r.firstTag)/tagStep]
}

// place is where a row or a bad row comes in the merged output.
type place struct {
	time  int64
	tag   vector.Origin
	shard int
}

func (p place) before(other place) bool {
	return p.time < other.time || p.time == other.time && (p.tag < other.tag || p.tag == other.tag && p.shard < other.shard)
}

// front returns the place of what comes next from the shard's head.
func (s *shard) front(ordered bool) place {
	switch {
	case s.head.bad != nil:
		return place{s.head.bad.Time, s.head.bad.Origin, s.number}
	case ordered:
		return place{s.head.rows.Times[s.next], s.head.rows.Origins[s.next], s.number}
	}
	return place{s.head.rows.Times[s.next], 0, s.number}
}

// runEnd returns the end of the head's rows that come before a place, as the next one does.
func (s *shard) runEnd(limit place, ordered bool) int {
	rows, end := s.head.rows, s.next+1
	for end < rows.Len() && rows.Times[end] < limit.time {
		end++
	}
	for end < rows.Len() && rows.Times[end] == limit.time && (ordered && rows.Origins[end] < limit.tag || !ordered && s.number < limit.shard) {
		end++
	}
	return end
}
