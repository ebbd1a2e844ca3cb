package decode

import (
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/convert"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// converter turns the cells of a table into values.
type converter struct {
	config            *Config
	times             []*convert.TimeParser // one for each field, since each remembers its last minute
	commaMayBeDecimal bool                  // the delimiter of this file is no comma
	digits            []byte
}

func newConverter(config *Config) converter {
	c := converter{config: config, times: make([]*convert.TimeParser, len(config.Fields))}
	for i, field := range config.Fields {
		if field.Type.Kind == types.KindTimestamp {
			c.times[i], _ = convert.NewTimeParser(config.TimeFormat, config.TimeZone) // Config has a valid format.
		}
	}
	return c
}

// convertColumn fills an empty vector with a value for each row, and rejects the rows that have none.
func (c *converter) convertColumn(t *table, field int, column *vector.Vector) {
	cells := t.cells[field]
	if column.Kind == types.KindText {
		c.copyTexts(t, field, column)
		return
	}
	column.Ints = resized(column.Ints, len(cells))
	values := column.Ints
	switch _, nullIsInt := convert.ParseInt(c.config.Null); {
	case column.Kind == types.KindInt && !nullIsInt:
		for i := 0; i < len(cells); i++ {
			if i += readInts(values[i:], cells[i:], t.text); i < len(cells) {
				values[i] = c.convertCell(t, field, i, column)
			}
		}
	case column.Kind == types.KindTimestamp:
		c.convertTimes(t, field, column)
	default:
		for i := range cells {
			values[i] = c.convertCell(t, field, i, column)
		}
	}
}

// convertTimes reads a time once for each run of rows that share it, as rows of a busy stream do.
func (c *converter) convertTimes(t *table, field int, column *vector.Vector) {
	var last string
	var micros int64
	for i, cell := range t.cells[field] {
		if cell.start == cell.end {
			column.Ints[i] = c.convertCell(t, field, i, column)
			continue
		}
		if text := t.view(cell); text != last {
			var err error
			if micros, err = c.times[field].Parse(text); err != nil || c.config.spellsNull(text) {
				micros, text = c.convertCell(t, field, i, column), ""
			}
			last = text
		}
		column.Ints[i] = micros
	}
}

// convertCell returns the N of any cell's value, having set its other parts in the column.
func (c *converter) convertCell(t *table, field, row int, column *vector.Vector) int64 {
	value := types.Null()
	if cell := t.cells[field][row]; !cell.isNull() {
		var why problem
		if value, why = c.parse(field, t.view(cell)); why.cause != "" {
			t.reject(row, why)
		}
	}
	if value.Null {
		column.Nulls = setSparse(column.Nulls, len(t.rows), row, true)
	} else if value.S != "" {
		column.Texts = setSparse(column.Texts, len(t.rows), row, value.S)
	}
	return value.N
}

// setSparse sets one of n values in a slice that stays empty while they are all zero.
func setSparse[T any](values []T, n, i int, value T) []T {
	if len(values) == 0 {
		values = resized(values, n)
		clear(values)
	}
	values[i] = value
	return values
}

// parse reads the text of a field that is not TEXT.
func (c *converter) parse(field int, text string) (types.Value, problem) {
	if text == "" || c.config.spellsNull(text) {
		return types.Null(), problem{}
	}
	column := &c.config.Fields[field].Column
	var value types.Value
	var err error
	switch {
	case column.Type.Kind == types.KindTimestamp:
		value.N, err = c.times[field].Parse(text)
	case column.Type.IsNumber():
		if value, err = c.parseNumber(column.Type, text); err != nil {
			if tidied, again := c.parseNumber(column.Type, tidyNumber(column.Type, text)); again == nil {
				return tidied, problem{}
			}
		}
	default:
		value, err = convert.Parse(column.Type, text)
	}
	if err == nil && c.config.Inferred && column.Type == types.Double && len(text) > alwaysKept && !keepsDigits(value.Float(), text) {
		err = diag.Errorf(diag.Pos{}, "%s has more digits than a DOUBLE keeps", diag.Quote(text))
	}
	if err == nil {
		return value, problem{}
	}
	text = strings.TrimSpace(text)
	if text == "" || c.config.spellsNull(text) || c.config.Null == "" && (text == `\N` || strings.EqualFold(text, "null")) {
		return types.Null(), problem{}
	}
	known := diag.At(diag.Pos{}, err)
	why := problem{"column " + column.Name + ": " + known.Cause, known.Hint}
	if c.config.Inferred {
		why.hint = "that type was inferred from the first records; list the columns of " + c.config.Name + " to choose another"
	}
	if slices.Contains([]string{"na", "n/a", "#n/a", "nan", "none", "nil", "-", "?"}, strings.ToLower(text)) {
		why.hint = "if it stands for NULL, set null = " + diag.Quote(text)
	}
	return types.Value{}, why
}

// copyTexts copies a column's text out of the block, into one allocation that holds nothing else.
func (c *converter) copyTexts(t *table, field int, column *vector.Vector) {
	cells, size := t.cells[field], 0
	for _, cell := range cells {
		size += int(cell.end - cell.start)
	}
	var copied strings.Builder // Unlike make, it does not clear the memory first.
	copied.Grow(size)
	for i, cell := range cells {
		if cell.isNull() {
			column.Nulls = setSparse(column.Nulls, len(cells), i, true)
		} else {
			copied.WriteString(t.view(cell))
		}
	}
	rest := copied.String()
	// Valid text that is cut only between characters is valid in every part.
	valid := utf8.ValidString(rest)
	column.Texts = resized(column.Texts, len(cells))
	for i, cell := range cells {
		valid = valid && (rest == "" || utf8.RuneStart(rest[0]))
		column.Texts[i], rest = rest[:cell.end-cell.start], rest[cell.end-cell.start:]
	}
	if !valid || field == c.config.Op {
		c.checkTexts(t, field, column.Texts)
	}
}

func (c *converter) checkTexts(t *table, field int, texts []string) {
	name := c.config.Fields[field].Name
	for i, text := range texts {
		switch {
		case field == c.config.Op && text != "+" && text != "-":
			t.reject(i, problem{"column " + name + ": " + diag.Quote(text) + " is neither + nor -", "write + to add a row and - to remove one"})
		case !utf8.ValidString(text):
			t.reject(i, problem{
				"column " + name + ": " + diag.Quote(text) + " is not valid UTF-8",
				"name the file's encoding, as in encoding = 'windows-1252'",
			})
		}
	}
}
