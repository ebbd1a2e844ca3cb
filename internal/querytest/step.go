package querytest

import (
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/convert"
	"github.com/streamsql/streamsql/internal/types"
)

// step is one thing that a case does to its running queries.
type step struct {
	section
	followsOutput bool // what came out before it is one of the case's outcomes

	stream string        // that it inserts into, advances or closes; "" for all
	rows   []record      // to insert
	to     string        // the time to advance to
	wait   time.Duration // how far the clock moves
}

// record is a line of CSV. A field is nil if it stands for NULL.
type record struct {
	line   int
	fields []*string
}

var advance = regexp.MustCompile(`(?i)^(?:(.+?)\s+)?to\s+(.+)$`)

func parseStep(s section) (parsed step, err error) {
	parsed.section = s
	switch s.marker {
	case "<<< insert":
		parsed.stream = s.argument
		if parsed.rows, err = parseRecords(s.body, s.line); err == nil && len(parsed.rows) == 0 {
			err = errorAt(s.line, "<<< insert needs rows under it, as CSV")
		}
	case "<<< close":
		parsed.stream = s.argument
	case "<<< advance":
		match := advance.FindStringSubmatch(s.argument)
		if match == nil {
			return parsed, errorAt(s.line, "write <<< advance STREAM to TIME, or <<< advance to TIME")
		}
		parsed.stream, parsed.to = match[1], match[2]
	case "<<< wait":
		const longest = 100 * 365 * 24 * time.Hour
		micros, err := convert.Parse(types.Interval, s.argument)
		if err != nil || micros.N <= 0 || micros.N > longest.Microseconds() {
			return parsed, errorAt(s.line, "<<< wait needs a time of up to 100 years, such as 5 seconds")
		}
		parsed.wait = time.Duration(micros.N) * time.Microsecond
	}
	return parsed, err
}

// parseRecords reads the CSV that starts after a line of the file. As in the engine's output, an empty
// field is NULL and "" is empty text. Blank lines and comments are passed over.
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
		line, _ := reader.FieldPos(0)
		row := record{line: after + line, fields: make([]*string, len(fields))}
		for i := range fields {
			if line, column := reader.FieldPos(i); fields[i] != "" || strings.HasPrefix(lines[line-1][column-1:], `"`) {
				row.fields[i] = &fields[i]
			}
		}
		records = append(records, row)
	}
}
