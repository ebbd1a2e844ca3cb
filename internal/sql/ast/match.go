package ast

import "github.com/streamsql/streamsql/internal/base/diag"

// Match is "input MATCH_RECOGNIZE (…)".
type Match struct {
	diag.Pos
	Input       *Source
	PartitionBy []Expr
	OrderBy     []OrderItem
	Measures    []Definition
	Rows        MatchRows
	Skip        SkipMode
	SkipTo      Name
	Pattern     *Pattern
	Within      *Duration // may be nil
	Timeouts    bool      // SHOW TIMEOUTS
	Subsets     []Subset
	Define      []Definition

	IsSequence bool // it was written in SQL-TS, whose paths its expressions may use
	Where      Expr // there, the conditions of all the variables; may be nil
}

// Definition is "expression AS name" in MEASURES, or "name AS condition" in DEFINE.
type Definition struct {
	Name Name
	Expr Expr
}

// Subset is "name = (variable, …)".
type Subset struct {
	Name      Name
	Variables []Name
}

// MatchRows says which rows a Match gives.
type MatchRows uint8

// ONE ROW PER MATCH, and the forms of ALL ROWS PER MATCH.
const (
	OneRow MatchRows = iota
	AllRows
	AllRowsOmitEmpty
	AllRowsWithUnmatched
)

// SkipMode is what follows AFTER MATCH SKIP.
type SkipMode uint8

// The places to look for the next match.
const (
	PastLastRow SkipMode = iota
	ToNextRow
	ToFirst
	ToLast
)

// PatternKind is the form of a Pattern.
type PatternKind uint8

// The forms.
const (
	Sequence    PatternKind = iota // of the Parts, which may be none
	Alternation                    // of the Parts, the first preferred
	Permutation                    // of the Parts
	Repetition                     // of the one part, from Least to Most times
	Exclusion                      // of the one part's rows from the output
	Variable
	StartAnchor
	EndAnchor
)

// Pattern is a regular expression over rows.
type Pattern struct {
	diag.Pos
	Kind        PatternKind
	Parts       []*Pattern
	Variable    Name
	Least, Most int64 // Most is -1 for no bound
	Reluctant   bool
}
