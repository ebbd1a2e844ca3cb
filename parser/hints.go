package parser

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// The words that a misspelling is compared with.
const (
	statementKeywords = "SELECT INSERT UPDATE DELETE CREATE REGISTER STREAM RELATION VIEW TABLE FUNCTION " +
		"AGGREGATE LOAD ADVANCE INCLUDE ISTREAM DSTREAM RSTREAM SUBSCRIBE ALTER BACKUP"
	keywords = statementKeywords + " WITH VALUES FROM WHERE GROUP HAVING QUALIFY ORDER LIMIT UNION INTERSECT " +
		"OFFSET FETCH EXCLUDE NATURAL LATERAL RECURSIVE ROLLUP GROUPING " +
		"EXCEPT DISTINCT JOIN INNER LEFT RIGHT FULL CROSS OUTER USING AND NOT NULL BETWEEN LIKE CASE WHEN THEN ELSE " +
		"END FILTER OVER PARTITION RANGE ROWS SLIDE TUMBLE SESSION NOW UNBOUNDED PRECEDING FOLLOWING CURRENT EVERY IDLE " +
		"DESC NULLS FIRST LAST INTO SET WINDOW SOURCE TARGET LATENESS MATERIALIZED RETAIN CASCADE BTREE HASH MEMORY RETURNS " +
		"INITIALIZE ITERATE EXPIRE TERMINATE MICROSECONDS MILLISECONDS SECONDS MINUTES HOURS DAYS WEEKS"
)

const (
	unitsHint = "the units are MICROSECOND, MILLISECOND, SECOND, MINUTE, HOUR, DAY, WEEK, MONTH and YEAR"
)

// spellingHint suggests one of the space-separated words for t. It asks for a close likeness,
// because most words that are out of place are names and not misspelt keywords.
func spellingHint(t token, words string) string {
	candidates := strings.Fields(words)
	if t.kind != wordToken || len(t.key) < 3 || slices.Contains(candidates, t.key) {
		return ""
	}
	candidates = slices.DeleteFunc(candidates, func(word string) bool {
		foreign := 0
		for _, letter := range t.key {
			if !strings.ContainsRune(word, letter) {
				foreign++
			}
		}
		return word[0] != t.key[0] || max(len(word)-len(t.key), len(t.key)-len(word)) > 1 || foreign > len(word)/5
	})
	return diag.DidYouMean(t.key, candidates)
}

func reservedHint(t token) string {
	return fmt.Sprintf(`%s is a reserved word; as a name, write "%s"`, t.key, t.text)
}

// dialectHint says what to write in place of another dialect's syntax, which starts at or just before tok.
func dialectHint(prev, tok, next token) string {
	if prev.key == "&" && tok.key == "&" {
		return "the logical operators are AND, OR and NOT"
	}
	switch tok.key + " " + next.key {
	case "NOT NULL", "PRIMARY KEY":
		return "only the columns of a table, a stream or a relation take constraints"
	case "WITH (":
		return "options follow a URI: SOURCE 'uri' WITH (name = value)"
	case "FOR SYSTEM_TIME":
		return "for the latest row of each key, join a [NOW] window with [PARTITION BY key ROWS 1]"
	case "OUTER JOIN":
		return "write LEFT, RIGHT or FULL before OUTER JOIN"
	case "ON DUPLICATE":
		return "write ON CONFLICT DO UPDATE SET column = excluded.column"
	}
	switch tok.key {
	case "EMIT":
		return "choose what a query gives with ISTREAM, DSTREAM or RSTREAM"
	case "EVERY":
		return "EVERY follows the form RSTREAM(SELECT …)"
	case "EXPLAIN":
		return "run streamsql explain on the script"
	case "RETURN":
		return "write INSERT INTO RETURN VALUES (…)"
	case "IF":
		return "there is no IF; put the condition in the WHERE of each statement"
	case "HOP":
		return "write [RANGE 1 MINUTE SLIDE 10 SECONDS], with the size first"
	case "[":
		return "a window follows its stream in FROM, before WHERE"
	case "UNIQUE", "CHECK", "REFERENCES":
		return "the constraints are NOT NULL and PRIMARY KEY"
	case "TRUNCATE":
		return "use DELETE FROM"
	}
	return ""
}

func characterHint(r rune) string {
	switch r {
	case '‘', '’', '“', '”':
		return `use straight quotes: ' around text and " around a name`
	case '!':
		return "the logical operators are AND, OR and NOT"
	case '?':
		return "parameters are written $1, $2 and so on"
	case '\\':
		return "a backslash escapes nothing; write '' for a quote inside a string"
	case 0:
		return "save the script as UTF-8"
	}
	return ""
}
