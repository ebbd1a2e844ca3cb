package parser

import (
	"slices"
	"strings"
)

// Complete reports whether text stops after a whole statement, so that a shell can tell whether to
// ask for another line. A statement is whole at a semicolon outside quotes, comments and bodies, or
// at the brace that closes its body. Text with no statement is complete. Complete checks nothing else.
func Complete(text string) bool {
	depth, whole := 0, true
	for t := scan(text, 0); t.kind != endToken; t = scan(text, t.end()) {
		switch t.key {
		case "{":
			depth++
		case "}":
			depth--
		}
		whole = depth <= 0 && (t.key == ";" || t.key == "}")
	}
	return whole
}

// Split returns the statements of a text, each with the comments before it and without its semicolon, and the offset
// of each. It checks nothing.
func Split(text string) (statements []string, offsets []int) {
	start, depth, isEmpty := 0, 0, true
	for t := scan(text, 0); ; t = scan(text, t.end()) {
		end := t.offset
		switch t.key {
		case "{":
			depth++
		case "}":
			depth, end = depth-1, t.end()
		}
		if t.kind != endToken && (depth > 0 || t.key != ";" && t.key != "}") {
			isEmpty = false
			continue
		}
		if !isEmpty {
			statements, offsets = append(statements, text[start:end]), append(offsets, start)
		}
		if t.kind == endToken {
			return statements, offsets
		}
		start, depth, isEmpty = t.end(), 0, true
	}
}

// Keywords returns the words of the language, in upper case and sorted, for completion.
func Keywords() []string {
	const short = " AS BY IF IN IS ON OR TO ALL ASC CAST TRUE FALSE DROP EXISTS REPLACE INTERVAL INTERNAL RETURN PRIMARY KEY " +
		"INT DOUBLE DECIMAL TEXT BOOLEAN TIMESTAMP CURRENT_TIME SQLCODE"
	return slices.Sorted(strings.FieldsSeq(keywords + short))
}
