package repl

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
)

const (
	mostRecent  = 10_000
	mostCurrent = 100_000
	boardBytes  = 32 << 20 // for each of the two
)

// board keeps what \watch and \plot need of a query, in bounded memory: its latest rows and, if it
// gives a relation's changes, that relation's current rows.
type board struct {
	columns  []catalog.Column // without _op
	relation bool
	order    []sortKey

	recent      []record // of a relation, the rows that it gained
	recentBytes int
	added       int64

	current      map[string]*member // nil once there are too many
	currentBytes int
	size         int64 // with repeats
}

type record struct {
	texts []string
	at    streamsql.Instant
}

// member is a distinct row of a relation.
type member struct {
	record
	numbers []float64
	repeats int
}

func newBoard(query query) *board {
	b := &board{columns: query.Columns(), relation: query.Changes()}
	if b.relation {
		b.columns, b.current = b.columns[1:], map[string]*member{}
		b.order = orderOf(query.Text(), b.columns)
	}
	return b
}

func (b *board) add(texts []string, at streamsql.Instant) {
	change := 1
	if b.relation {
		if texts[0] == "-" {
			change = -1
		}
		texts = texts[1:]
		b.apply(record{texts, at}, change)
	}
	if change < 0 {
		return
	}
	b.recent, b.recentBytes, b.added = append(b.recent, record{texts, at}), b.recentBytes+sizeOf(texts), b.added+1
	for len(b.recent) > mostRecent || b.recentBytes > boardBytes && len(b.recent) > 1 {
		b.recentBytes -= sizeOf(b.recent[0].texts)
		b.recent[0], b.recent = record{}, b.recent[1:]
	}
}

func (b *board) apply(r record, change int) {
	if b.size += int64(change); b.current == nil {
		return
	}
	var key []byte
	for _, text := range r.texts {
		key = append(append(strconv.AppendInt(key, int64(len(text)), 10), ':'), text...)
	}
	m := b.current[string(key)]
	if m == nil {
		m = &member{record: r}
		for c, text := range r.texts {
			m.numbers = append(m.numbers, numberOf(b.columns[c], text))
		}
		b.current[string(key)], b.currentBytes = m, b.currentBytes+sizeOf(r.texts)
	}
	if m.repeats += change; m.repeats == 0 {
		delete(b.current, string(key))
		b.currentBytes -= sizeOf(r.texts)
	}
	if len(b.current) > mostCurrent || b.currentBytes > boardBytes {
		b.current = nil
	}
}

func sizeOf(texts []string) (bytes int) {
	const stringHeader = 16
	for _, text := range texts {
		bytes += stringHeader + len(text)
	}
	return bytes
}

// numberOf returns a number's value or a timestamp's seconds, and otherwise NaN.
func numberOf(column catalog.Column, text string) float64 {
	if isNumber(column) {
		if number, err := strconv.ParseFloat(text, 64); err == nil {
			return number
		}
	} else if column.Type == catalog.Timestamp {
		if at, err := time.Parse(time.RFC3339, text); err == nil {
			return seconds(at)
		}
	}
	return math.NaN()
}

func seconds(at time.Time) float64 { return float64(at.UnixMicro()) / 1e6 }

// rows returns the first n rows of a relation, or the last n of a stream, and the number of all.
func (b *board) rows(n int) (rows []record, all int64) {
	if !b.relation {
		return b.recent[max(len(b.recent)-n, 0):], b.added
	}
	var first []*member
	for _, m := range b.current {
		if len(first) == n && (n == 0 || b.compare(m, first[n-1]) > 0) {
			continue
		}
		at, _ := slices.BinarySearchFunc(first, m, b.compare)
		first = slices.Insert(first, at, m)
		first = first[:min(len(first), n)]
	}
	for _, m := range first {
		for range min(m.repeats, n-len(rows)) {
			rows = append(rows, m.record)
		}
	}
	return rows, b.size
}

func (b *board) compare(x, y *member) int {
	for _, key := range b.order {
		c := key.column
		order := cmp.Compare(x.numbers[c], y.numbers[c])
		if order == 0 && isNumber(b.columns[c]) {
			// Whole numbers can differ by less than a float64 shows.
			if order = cmp.Or(cmp.Compare(len(x.texts[c]), len(y.texts[c])), strings.Compare(x.texts[c], y.texts[c])); x.numbers[c] < 0 {
				order = -order
			}
		}
		if order = cmp.Or(order, strings.Compare(x.texts[c], y.texts[c])); key.descending {
			order = -order
		}
		if order != 0 {
			return order
		}
	}
	return 0
}

type sortKey struct {
	column     int
	descending bool
}

// orderOf returns the order in which to show a relation, which has none of its own: that of the
// query's ORDER BY, as far as it names or numbers columns of the result, and then left to right.
func orderOf(query string, columns []catalog.Column) (order []sortKey) {
	tokens := append(tokensOf(query), token{}, token{}, token{})
	start, depth := len(tokens), 0
	for i, t := range tokens {
		switch {
		case t.is("("):
			depth++
		case t.is(")"):
			depth--
		case depth == 0 && t.is("ORDER") && tokens[i+1].is("BY"):
			start = i + 2
		}
	}
	for rest := tokens[start:]; len(rest) > 2; rest = rest[1:] {
		column := slices.IndexFunc(columns, func(c catalog.Column) bool { return strings.EqualFold(c.Name, rest[0].name()) })
		if place, err := strconv.Atoi(rest[0].text); err == nil && place <= len(columns) {
			column = place - 1
		}
		if column < 0 || rest[1].is("(") {
			break
		}
		order = append(order, sortKey{column, rest[1].is("DESC")})
		if rest = rest[1:]; rest[0].is("DESC") || rest[0].is("ASC") {
			rest = rest[1:]
		}
		if !rest[0].is(",") {
			break
		}
	}
	for column := range columns {
		order = append(order, sortKey{column: column})
	}
	return order
}
