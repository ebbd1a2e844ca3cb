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

// Keywords returns the words of the language, in upper case and sorted, for completion.
func Keywords() []string {
	const short = " AS BY IF IN IS ON OR TO ALL ASC CAST TRUE FALSE DROP EXISTS REPLACE INTERVAL INTERNAL RETURN PRIMARY KEY " +
		"INT DOUBLE DECIMAL TEXT BOOLEAN TIMESTAMP CURRENT_TIME SQLCODE"
	return slices.Sorted(strings.FieldsSeq(keywords + short))
}
