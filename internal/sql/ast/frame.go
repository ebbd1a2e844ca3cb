package ast

import "github.com/streamsql/streamsql/internal/base/diag"

// NamedWindow is "name AS (…)" in the clause WINDOW.
type NamedWindow struct {
	Name Name
	Over *Over
}

// FrameUnit is what the edges of a frame count.
type FrameUnit uint8

// The units.
const (
	ByRows FrameUnit = iota
	ByRange
	ByGroups
)

func (u FrameUnit) String() string { return [...]string{"ROWS", "RANGE", "GROUPS"}[u] }

// Frame is "unit BETWEEN start AND end". One by ROWS or RANGE that reaches back from CURRENT ROW is given in
// the Over's own fields instead.
type Frame struct {
	diag.Pos
	Unit       FrameUnit
	Start, End Edge
}

// Edge is "distance PRECEDING" or "distance FOLLOWING". CURRENT ROW is 0 PRECEDING.
type Edge struct {
	Distance  *Duration
	Following bool
}
