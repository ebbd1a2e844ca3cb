package csv

import (
	"bytes"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// A header is looked for in this many lines, and no further than this many bytes. Less is asked of
// a source that may pause, since its first row waits for the answer.
const (
	headerLines     = 100
	liveHeaderLines = 10
	headerBytes     = 1 << 20
	commentBytes    = 64 << 20 // with the comments above it
)

// heading is the line with which a file's table starts: its header, or else its first record.
type heading struct {
	line
	isHeader  bool
	hasValues bool // as in csvLayout
}

// dialects returns those to try, the most likely first.
func (in *input) dialects() (all []dialect) {
	delimiters := ",;\t|"
	if in.csv.delimiter != 0 {
		delimiters = string(rune(in.csv.delimiter))
	} else if in.config.Tabs {
		delimiters = "\t"
	}
	for _, delimiter := range []byte(delimiters) {
		all = append(all, dialect{delimiter: delimiter, escape: in.config.Escape, quoting: in.config.Quoting})
	}
	return all
}

// skipSeparatorLine passes over a first line such as sep=; in which Excel is told the delimiter.
func (in *input) skipSeparatorLine() {
	if !in.HasPrefix("sep=") && !in.HasPrefix("SEP=") && !in.HasPrefix(`"sep=`) {
		return
	}
	end, _ := in.PeekRecord(0, decode.LineSplitter{})
	_, value, _ := strings.Cut(strings.TrimRight(string(in.Pending[:end]), "\r\n"), "=")
	if value == "" || value[0] == '"' || value[0] >= 0x80 || strings.Trim(value[1:], `"`+value[:1]) != "" {
		return
	}
	if in.Skip(end); in.csv.delimiter == 0 {
		in.csv.delimiter = value[0]
	}
}

// comment reports whether a line starts as a comment does, and if so, whether it could also be a record
// or a header, as #ff0000,red could. A first field that is only the mark, as in #,name, is a column's name.
func (c *settings) comment(line []byte) (isComment, mayBeRecord bool) {
	rest, found := bytes.CutPrefix(line, []byte(c.Comment))
	if !found || c.Comment == "" || len(rest) > 0 && strings.IndexByte(",;\t|", rest[0]) >= 0 {
		return false, false
	}
	return true, len(rest) > 0 && !decode.IsSpace(rest[0])
}

func commentInDoubt(line []byte) *decode.Fault {
	return decode.Faultf("if it is the header, set comment = ''; if not, set header = true or false",
		"the comment %s may be meant as the header", diag.Quote(string(bytes.TrimSpace(line))))
}

func holdsJSON() *decode.Fault {
	return decode.Faultf("set format = 'jsonl'", "the file is read as CSV, but holds JSON")
}

// peekLine reads the record at pending[start], and reports false if there is none.
func (in *input) peekLine(d dialect, start int) (_ line, found bool, fault *decode.Fault) {
	end, fault := in.PeekRecord(start, &splitter{dialect: d})
	if fault != nil || end == start {
		return line{}, false, fault
	}
	l := d.line(withLineEnd(in.Pending[:end:end]), start)
	l.end = min(l.end, end)
	return l, true, nil
}

func withLineEnd(text []byte) []byte {
	if bytes.HasSuffix(text, []byte{'\n'}) {
		return text
	}
	return append(text, '\n')
}

// useHeading goes to the first record of a table, and settles all of its layout but the positions.
func (in *input) useHeading(h heading) *decode.Fault {
	width := len(h.fields)
	file := layout{dialect: h.dialect, least: width, width: width, most: width, hasValues: h.hasValues}
	// Our own files start with their table. In a spreadsheet's, or one where rows need a time, an empty row is no row.
	file.hasNullRows = in.config.Time < 0 && in.Offset == 0 && h.start == 0
	in.Skip(h.start)
	if h.isHeader {
		written := bytes.TrimRight(in.Pending[:h.end-h.start], "\r\n")
		if why := in.Layout.CheckText("the header", string(written)); why.Cause != "" {
			return why.Fault()
		}
		_, file.least = h.filled()
		file.header = string(written)
		in.Skip(h.end - h.start)
	}
	// In a lone record, an empty field more could as well mean a delimiter that lacks its quotes.
	if in.firstRecordsAll(h.dialect, 0, width, func(l line) bool { return len(l.fields) == width+1 && l.fields[width] == "" }) {
		file.most++
	}
	if in.config.ShortRows {
		file.least = 1
	}
	in.csv, in.Splitter = file, &splitter{dialect: h.dialect}
	return nil
}

// withRowNames returns a header with an empty name in front, if its records start with a field that it lacks,
// as those of R's write.table do. Unless that is quoted or tabs divide the fields, a stray delimiter is as likely.
func (in *input) withRowNames(header line) line {
	width := len(header.fields)
	if in.firstRecordsAll(header.dialect, header.end, width, func(l line) bool {
		return len(l.fields) == width+1 && l.fields[width] != "" && (l.delimiter == '\t' || in.Pending[l.start] == '"' && in.Pending[header.start] == '"')
	}) {
		header.fields = slices.Insert(slices.Clone(header.fields), 0, "")
	}
	return header
}

// firstRecordsAll reports whether there are records from an offset on, and the first of them pass a test.
func (in *input) firstRecordsAll(d dialect, start, width int, test func(line) bool) bool {
	wanted, found := 10, 0
	if in.File.Live {
		wanted = 1
	}
	for limit := start + headerBytes; found < wanted && start < limit; {
		l, ok, _ := in.peekLine(d, start)
		if !ok {
			break
		}
		if filled, _ := l.filled(); filled > 0 && test(l) {
			found++
		} else if filled > 0 || len(l.fields) == width {
			return false
		}
		start = l.end
	}
	return found > 0
}

// inOrder returns the positions of a file with no header.
func inOrder(fields int) []int {
	positions := make([]int, fields)
	for i := range positions {
		positions[i] = i
	}
	return positions
}

func widest(lines []line) line {
	return slices.MaxFunc(lines, func(a, b line) int { return len(a.fields) - len(b.fields) })
}
