package csv

import (
	"bytes"
	"errors"
	"io"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// Tab files come in two kinds: those that quote as CSV does, and those in which a field can hold no tab
// or newline and a quote is text like any other. One quote of the second kind, taken for the first, would
// swallow the rows after it.

// hasPlainQuotes reports whether some lines, which read as one record if quotes count, are rather
// records of their own in which they do not.
func hasPlainQuotes(lines []byte, width int, malformed bool) bool {
	count := 0
	for line := range bytes.Lines(lines) {
		if count++; bytes.Count(line, []byte{'\t'}) != width-1 {
			return false
		}
	}
	return malformed || count > 1 && width > 1
}

// awaitQuote is the Watch of a tab file whose quotes are in doubt.
func (in *input) awaitQuote(fresh []byte) {
	if bytes.IndexByte(fresh, '"') >= 0 {
		in.csv.quoting = in.settleQuotes()
		in.Watch, in.Splitter, in.Layout.Own = nil, &splitter{dialect: in.csv.dialect}, new(in.csv)
	}
}

// settleQuotes decides, at a tab file's first quote, what its quotes mean. They are text if every line has
// the right number of fields that way, and some quote is not a well-formed field of one line.
// Without a verdict, each record is judged by itself.
func (in *input) settleQuotes() Quoting {
	ahead, closer := in.File.Reread(in.config.Config)
	defer closer.Close()
	if in.config.Start(ahead) != nil {
		return DetectQuotes
	}
	ahead.Splitter, ahead.Watch = decode.LineSplitter{}, nil
	width, stray := in.csv.width, false
	var block []byte
	var err error
	for sinceQuote := 0; sinceQuote < decode.LookAheadReach && err == nil; {
		if block, err = ahead.Next(block); sinceQuote > 0 || bytes.IndexByte(block, '"') >= 0 {
			sinceQuote += len(block)
		}
		for line := range bytes.Lines(block) {
			if fields := bytes.Count(line, []byte{'\t'}) + 1; fields != width && fields != in.csv.most && !decode.IsBlank(line, '\t') {
				return WithQuotes
			}
			stray = stray || hasStrayQuote(line)
		}
	}
	// With one column, the number of fields says nothing against a quoted text of several lines.
	if stray && width > 1 && (err == nil || errors.Is(err, io.EOF)) {
		return NoQuotes
	}
	return DetectQuotes
}

// hasStrayQuote reports whether a line has a quote that is not part of a well-formed field.
func hasStrayQuote(line []byte) bool {
	if bytes.IndexByte(line, '"') < 0 {
		return false
	}
	for field := range bytes.SplitSeq(line[decode.MarkSize(line):], []byte{'\t'}) {
		field = bytes.TrimSpace(field)
		if len(field) >= 2 && field[0] == '"' && field[len(field)-1] == '"' {
			field = bytes.ReplaceAll(field[1:len(field)-1], []byte(`""`), nil)
		}
		if bytes.IndexByte(field, '"') >= 0 {
			return true
		}
	}
	return false
}
