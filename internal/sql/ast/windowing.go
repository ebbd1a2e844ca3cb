package ast

import "github.com/streamsql/streamsql/internal/base/diag"

// Windowing is TUMBLE, HOP, CUMULATE or SESSION, called in FROM on the Source that has it. Named arguments are given in their places.
type Windowing struct {
	diag.Pos
	Function    string // in upper case
	PartitionBy []Expr // of SESSION
	Time        Name   // DESCRIPTOR(time)
	Lengths     []*Duration
}

// WindowingLengths has the names of each function's durations. OFFSET may be left out.
var WindowingLengths = map[string][]string{
	"TUMBLE": {"SIZE", "OFFSET"}, "HOP": {"SLIDE", "SIZE", "OFFSET"}, "CUMULATE": {"STEP", "SIZE", "OFFSET"}, "SESSION": {"GAP"},
}
