package querytest

import (
	"encoding/csv"
	"errors"
	"io"
	"strings"
)

// record is a line of CSV. As in the engine's output, an empty field is NULL, here nil, and "" is empty text.
type record []*string

// String returns the line, with its end.
func (r record) String() string {
	fields := make([]string, len(r))
	for i, field := range r {
		switch {
		case field == nil:
		case *field == "" || strings.ContainsAny(*field, ",\"\r\n"):
			fields[i] = `"` + strings.ReplaceAll(*field, `"`, `""`) + `"`
		default:
			fields[i] = *field
		}
	}
	return strings.Join(fields, ",") + "\n"
}

// parseRecords reads the CSV that starts after a line of the file. Blank lines and comments are passed over.
func parseRecords(text string, after int) ([]record, error) {
	var lines []string
	isInQuotes := false
	for line := range strings.Lines(text) {
		if !isInQuotes && isComment(line) {
			line = "\n"
		}
		lines, isInQuotes = append(lines, line), isInQuotes != (strings.Count(line, `"`)%2 == 1)
	}
	reader := csv.NewReader(strings.NewReader(strings.Join(lines, "")))
	reader.FieldsPerRecord = -1
	var records []record
	for {
		fields, err := reader.Read()
		if fault, ok := errors.AsType[*csv.ParseError](err); ok {
			return nil, errorAt(after+fault.StartLine, "%w\nhint: put a field that has quotes inside quotes, and double its own", fault.Err)
		} else if errors.Is(err, io.EOF) {
			return records, nil
		} else if err != nil {
			return nil, err
		}
		row := make(record, len(fields))
		for i := range fields {
			if line, column := reader.FieldPos(i); fields[i] != "" || strings.HasPrefix(lines[line-1][column-1:], `"`) {
				row[i] = &fields[i]
			}
		}
		records = append(records, row)
	}
}
