package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/types"
)

// csvColumns names the fields of the first record, and sets the Delimiter and Header that it chose.
func (s *sample) csvColumns(config *Config) ([]guess, *Fault) {
	var first []byte
	var fields []string
	most := -1
	for _, delimiter := range []byte(s.delimiters) {
		record, alike := s.firstRecord(delimiter)
		split := splitFields(record, delimiter)
		if len(split) < 2 {
			alike = 0
		}
		if alike > most || alike == most && alike > 0 && config.Delimiter == ',' && commasAreDecimal(record) {
			first, fields, most, config.Delimiter = record, split, alike, delimiter
		}
	}
	switch {
	case first == nil:
		return nil, nil
	case len(s.delimiters) > 1 && (isJSONObject(first) || bytes.HasPrefix(first, []byte("[{"))):
		return nil, faultf("set format = 'jsonl'", "the file is read as CSV, but holds JSON")
	case fields == nil:
		return nil, faultf("look for a stray quote in it, or pass it with skip_rows", "the first line is not valid CSV")
	case config.Header == DetectHeader && slices.ContainsFunc(fields, newTypeChooser(*config, config.Delimiter).isValue):
		config.Header = NoHeader
	case config.Header == DetectHeader:
		config.Header = WithHeader
	}
	guesses := make([]guess, len(fields))
	for i, field := range fields {
		if guesses[i].name = strings.TrimSpace(field); config.Header == NoHeader {
			guesses[i].name = fmt.Sprint("column", i+1)
		}
	}
	// As under a column list, a time that is given a type but is no column is a record's first field.
	isTime := func(g guess) bool { return strings.EqualFold(g.name, s.time.Name) }
	if config.Header == NoHeader && s.time.Type != types.Unknown && !slices.ContainsFunc(guesses, isTime) {
		guesses[0].name = s.time.Name
	}
	return guesses, nil
}

// firstRecord returns the first record under a delimiter, and how many have as many fields as it.
func (s *sample) firstRecord(delimiter byte) (record []byte, alike int) {
	var t table
	t.reset(bytes.Clone(s.text), 0)
	width := 0
	new(csvScanner).findRecords(&t, delimiter, -1, func(_ row, fields int) problem {
		if len(t.rows) == 0 {
			width = fields
		}
		if fields == width {
			alike++
		}
		return problem{}
	})
	if len(t.rows) == 0 {
		return nil, 0
	}
	return t.text[t.rows[0].start:t.rows[0].end], alike
}

// commasAreDecimal reports whether each comma stands between digits, as in tea;2,5.
func commasAreDecimal(record []byte) bool {
	for i, c := range record {
		if c == ',' && (i == 0 || i == len(record)-1 || !isDigit(rune(record[i-1])) || !isDigit(rune(record[i+1]))) {
			return false
		}
	}
	return true
}

// guessList collects columns in the order in which they first appear. As in SQL, case sets none apart.
type guessList struct {
	guesses []guess
	places  map[string]int
}

func (l *guessList) add(name string, isString bool) {
	name = strings.TrimSpace(name)
	key := strings.ToLower(name)
	at, known := l.places[key]
	if !known {
		at, l.places[key], l.guesses = len(l.guesses), len(l.guesses), append(l.guesses, guess{name: name})
	}
	l.guesses[at].isString = l.guesses[at].isString || isString
}

func groupColumns(groups []string) []guess {
	list := guessList{places: map[string]int{}}
	for _, group := range groups {
		if group != "" {
			list.add(group, false)
		}
	}
	return list.guesses
}

// jsonColumns returns the keys of the records. If no record is good, the first one's problem is a fault.
func (s *sample) jsonColumns() ([]guess, *Fault) {
	config := s.config
	config.KeepRaw = true
	in, decoder := s.open(&config), NewDecoder(&config)
	list := guessList{places: map[string]int{}}
	var chunk Chunk
	var fault *Fault
	for left := sampleRecords; left > 0; left -= len(chunk.Raw) {
		if _, err := decoder.Read(in); err != nil {
			break
		}
		decoder.Decode(&chunk)
		for _, record := range chunk.Raw[:min(len(chunk.Raw), left)] {
			list.addKeys(&jsonScanner{text: []byte(record), maxNesting: config.MaxNesting})
		}
		if len(chunk.Bad) > 0 && fault == nil {
			fault = &Fault{Cause: chunk.Bad[0].Cause, Hint: chunk.Bad[0].Hint}
		}
	}
	if len(list.guesses) == 0 {
		return nil, fault
	}
	return list.guesses, nil
}

// addKeys adds the keys of the valid object that a scanner holds.
func (l *guessList) addKeys(s *jsonScanner) {
	for at := 0; len(l.guesses) <= mostColumns; {
		quote := bytes.IndexByte(s.text[at:], '"')
		if quote < 0 {
			return
		}
		start := at + quote
		end := s.quoted(start)
		value := s.skipSpace(s.skipSpace(end) + len(":"))
		l.add(string(appendUnescaped(nil, s.text[start+1:end-1])), s.peek(value) == '"')
		at = s.value(value, 1, nil)
	}
}
