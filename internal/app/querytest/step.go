package querytest

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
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
		parsed.stream, parsed.to = match[1], strings.Trim(match[2], "'")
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

// scriptOfStep returns the name of the file that holds the statements of the step with an index.
func scriptOfStep(index int) string { return fmt.Sprintf("step%d.sql", index+1) }
