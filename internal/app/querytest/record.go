package querytest

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	owncsv "github.com/streamsql/streamsql/internal/format/csv"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// record is a line of CSV. As in the engine's output, an empty field is NULL, here nil, and "" is empty text.
type record []*string

// spell returns records of one width as a sink would write them.
func spell(records []record) []byte {
	if len(records) == 0 {
		return nil
	}
	width := len(records[0])
	rows, values := vector.NewBatch(slices.Repeat([]types.Kind{types.KindText}, width)), make([]types.Value, width)
	for _, r := range records {
		for i, field := range r {
			if values[i] = (types.Value{Null: field == nil}); field != nil {
				values[i].S = *field
			}
		}
		rows.Append(values, 0, 1, 0)
	}
	var text bytes.Buffer
	w := encode.NewWriter(&text, [][]types.Column{slices.Repeat([]types.Column{{Type: types.Text}}, width)}, encode.Options{Format: owncsv.Format.Writer()})
	_, _ = w.Write(0, rows), w.Close() // A buffer cannot fail.
	return text.Bytes()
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
