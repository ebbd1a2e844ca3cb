// Package rejects is the form in which skipped rows are kept: a line of JSON for each, which has the row's record as it
// was read, and all that it takes to read that record again without its file.
package rejects

import (
	"encoding/base64"
	"slices"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Record has the fields of streamsql.RejectedRow.
type Record struct {
	Source                            string
	Line                              int64
	Reason, Query                     string
	Late, Repeat                      bool
	Raw                               string
	Stream, Format, Delimiter, Header string
	Values                            string
}

// FormatName is the value of the option format that reads the records again.
const FormatName = "rejects"

// Columns are the keys of a line.
var Columns = []types.Column{
	{Name: "source", Type: types.Text}, {Name: "line", Type: types.Int}, {Name: "reason", Type: types.Text}, {Name: "raw", Type: types.Text},
	{Name: "query", Type: types.Text}, {Name: "repeat", Type: types.Bool}, {Name: "stream", Type: types.Text}, {Name: "format", Type: types.Text},
	{Name: "delimiter", Type: types.Text}, {Name: "header", Type: types.Text}, {Name: "raw_base64", Type: types.Text}, {Name: "values", Type: types.Text},
}

// Column returns the one of Columns that has a name.
func Column(name string) types.Column {
	return Columns[slices.IndexFunc(Columns, func(c types.Column) bool { return c.Name == name })]
}

var object = NewObject(Columns)

// Row returns a value for each of Columns.
func (r Record) Row() []types.Value {
	text := func(s string) types.Value { return types.Value{S: s, Null: s == ""} }
	exact := "" // JSON holds only UTF-8.
	if !utf8.ValidString(r.Raw) {
		exact = base64.StdEncoding.EncodeToString([]byte(r.Raw))
	}
	return []types.Value{
		text(r.Source), {N: r.Line, Null: r.Source == ""}, text(r.Reason), text(r.Raw),
		text(r.Query), types.FromBool(r.Repeat), text(r.Stream), text(r.Format),
		text(r.Delimiter), text(r.Header), text(exact), text(r.Values),
	}
}

// AppendJSON appends the record's line, without its end.
func (r Record) AppendJSON(buf []byte) []byte { return object.Append(buf, r.Row()) }
