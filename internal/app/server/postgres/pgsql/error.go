package pgsql

import (
	"fmt"
	"strconv"
)

// Code is an SQLSTATE.
type Code string

// The codes that the port gives. The engine has more.
const (
	Warning            Code = "01000"
	ConnectionLost     Code = "08006"
	ProtocolViolation  Code = "08P01"
	Unsupported        Code = "0A000"
	TooManyRows        Code = "21000"
	DivisionByZero     Code = "22012"
	BadEncoding        Code = "22021"
	BadSetting         Code = "22023"
	BadPattern         Code = "2201B"
	BadText            Code = "22P02"
	BadBinary          Code = "22P03"
	BadCopy            Code = "22P04"
	ReadOnly           Code = "25006"
	NoTransaction      Code = "25P01"
	Aborted            Code = "25P02"
	UnknownStatement   Code = "26000"
	BadLogin           Code = "28000"
	BadPassword        Code = "28P01"
	UnknownCursor      Code = "34000"
	UnknownSavepoint   Code = "3B001"
	Syntax             Code = "42601"
	UnknownColumn      Code = "42703"
	UnknownName        Code = "42704"
	WrongType          Code = "42804"
	UnknownFunction    Code = "42883"
	UnknownRelation    Code = "42P01"
	DuplicateCursor    Code = "42P03"
	DuplicateStatement Code = "42P05"
	TooManyConnections Code = "53300"
	OverLimit          Code = "54000"
	Canceled           Code = "57014"
	Shutdown           Code = "57P01"
	IdleTooLong        Code = "57P05"
	Internal           Code = "XX000"
)

// Error is a fault that the port itself finds.
type Error struct {
	Code          Code
	Message, Hint string
	Place         int  // the byte of the statement, from 1, or 0 for none
	IsFatal       bool // it ends the connection
}

// Errorf returns an Error with no place.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string { return e.Message }

// WithHint sets the mend.
func (e *Error) WithHint(hint string) *Error {
	e.Hint = hint
	return e
}

// At sets the place to that of a token.
func (e *Error) At(t Token) *Error {
	e.Place = t.Start + 1
	return e
}

// Fatal makes the error end its connection.
func (e *Error) Fatal() *Error {
	e.IsFatal = true
	return e
}

// Catch, when deferred, turns the panic of an *Error into a result.
func Catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case *Error:
		*err = caught
	default:
		panic(caught)
	}
}

// Quote returns a client's text for a message: short, and safe on a terminal.
func Quote(text string) string {
	const most = 100
	if len(text) > most {
		return strconv.Quote(text[:most]) + "…"
	}
	return strconv.Quote(text)
}
