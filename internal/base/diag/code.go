package diag

import "fmt"

// Code is the kind of a fault, as an SQLSTATE that PostgreSQL has too. Programs act on it, so a fault keeps its code in later releases.
type Code string

// The codes. The parser, the planner and the engine each give the first three to any fault of theirs that has no other.
const (
	Syntax  Code = "42601"
	Meaning Code = "42000"
	Running Code = "58000"

	UnknownRelation Code = "42P01"
	UnknownColumn   Code = "42703"
	UnknownFunction Code = "42883" // or none of that name takes these arguments
	UnknownName     Code = "42704"
	Ambiguous       Code = "42702"
	Duplicate       Code = "42710"
	WrongType       Code = "42804"
	Grouping        Code = "42803"
	OverLimit       Code = "54000"
	InUse           Code = "2BP01" // by what depends on it
	Denied          Code = "42501"
	Unending        Code = "0A000" // a result that was wanted whole
	InTransaction   Code = "25001"
	Aborted         Code = "25P02" // a transaction, by an earlier fault
	LosesState      Code = "55000"
	Canceled        Code = "57014"
	DiskFull        Code = "53100"
	OutOfMemory     Code = "53200"
	BadData         Code = "22000"
	ZeroDivisor     Code = "22012"
	MissingValue    Code = "23502"
	KeyTaken        Code = "23505"
)

// Errorf returns an error of this kind at pos.
func (c Code) Errorf(pos Pos, format string, args ...any) *Error {
	return &Error{Pos: pos, Code: c, Cause: Redact(fmt.Sprintf(format, args...))}
}

// At is the function At, for an error that is of this kind unless it says otherwise.
func (c Code) At(pos Pos, err error) *Error {
	fault := *At(pos, err)
	if fault.Code == "" {
		fault.Code = c
	}
	return &fault
}
