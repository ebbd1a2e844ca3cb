package postgres

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// response returns the message for an error in a statement, which may be nil.
func response(err error, s *statement) *pgproto3.ErrorResponse {
	r := &pgproto3.ErrorResponse{Severity: "ERROR", Code: string(pgsql.Internal), Message: err.Error()}
	place := 0
	if own, ok := errors.AsType[*pgsql.Error](err); ok {
		r.Code, r.Message, r.Hint, place = string(own.Code), own.Message, own.Hint, own.Place
		if own.IsFatal {
			r.Severity = "FATAL"
		} else if own == errChanged {
			r.Routine = "RevalidateCachedQuery" // JDBC prepares the statement again when it sees this.
		}
	} else if fault, ok := errors.AsType[*streamsql.Error](err); ok {
		r.Code, r.Message, r.Hint = cmp.Or(fault.Code, r.Code), fault.Cause, fault.Hint
		if place = s.placeOf(fault); place == 0 && fault.Line > 0 {
			r.Where = fault.Excerpt
		}
	}
	if row, ok := errors.AsType[*streamsql.RowError](err); ok && row.Source != "" && place == 0 {
		r.Where = fmt.Sprintf("%s, line %d", row.Source, row.Line)
	}
	if place > 0 && s != nil {
		r.Position = int32(utf8.RuneCountInString(s.before) + utf8.RuneCountInString(s.text[:place-1]) + 1)
	}
	r.SeverityUnlocalized, r.Message, r.Hint, r.Where = r.Severity, sendable(r.Message), sendable(r.Hint), sendable(r.Where)
	return r
}

// placeOf returns the byte of the statement, from 1, at which the engine has found a fault. It is 0 for one that lies elsewhere, as in a view.
func (s *statement) placeOf(fault *streamsql.Error) int {
	if s == nil || fault.Line == 0 {
		return 0
	}
	start, number := s.inner, 0
	for line := range strings.Lines(s.text[s.inner:]) {
		if number++; number < fault.Line {
			start += len(line)
			continue
		}
		shown, _, _ := strings.Cut(fault.Excerpt, "\n")
		if words := strings.Fields(strings.Trim(shown, " …")); len(words) > 0 && !strings.Contains(line, words[0]) {
			return 0
		}
		for column := 1; column < fault.Column; column++ {
			_, size := utf8.DecodeRuneInString(line)
			if line, start = line[size:], start+size; size == 0 {
				return 0
			}
		}
		return start + 1
	}
	return 0
}

// sendable replaces what would end a string of the protocol early, or is not UTF-8.
func sendable(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "\ufffd"), "\ufffd")
}

func (c *conn) warn(warnings ...string) {
	for _, warning := range warnings {
		message, hint, _ := strings.Cut(sendable(warning), "\nhint: ")
		c.send(&pgproto3.NoticeResponse{Severity: "WARNING", SeverityUnlocalized: "WARNING", Code: string(pgsql.Warning), Message: message, Hint: hint})
	}
}
