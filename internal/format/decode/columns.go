package decode

import (
	"math"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// converter turns the cells of a table into values.
type converter struct {
	config *Config
	file   *Layout
	turn   turn
	times  []*convert.TimeParser // one for each field, since each remembers its last minute
	digits []byte
	nested *nestedReader // nil until a column needs it
}

func newConverter(config *Config, file *Layout) converter {
	c := converter{config: config, file: file, times: make([]*convert.TimeParser, len(config.Fields))}
	for i, field := range config.Fields {
		if field.Type.Kind == types.KindTimestamp {
			c.times[i], _ = convert.NewTimeParser(config.TimeFormat, config.TimeZone) // Config has a valid format.
		} else if field.Type == types.Date {
			c.times[i], _ = convert.NewTimeParser(config.TimeFormat, nil)
			c.times[i].Dates = true
		}
	}
	return c
}

// needsTurn reports whether a field's values depend on those before them.
func (c *converter) needsTurn(field int) bool {
	return c.times[field] != nil && c.times[field].NeedsSeries()
}

// convertColumn fills an empty vector with a value for each row, and rejects the rows that have none.
func (c *converter) convertColumn(t *Table, field int, column *vector.Vector) {
	cells := t.Cells[field]
	if c.config.Fields[field].Untyped {
		c.rejectValues(t, field)
	}
	if column.Kind == types.KindText {
		c.copyTexts(t, field, column)
		return
	}
	if column.Kind.IsNested() {
		c.convertNested(t, field, column)
		return
	}
	column.Ints = Resized(column.Ints, len(cells))
	values := column.Ints
	switch _, nullIsInt := convert.ParseInt(c.config.Null); {
	case column.Kind == types.KindInt && !nullIsInt:
		for i := 0; i < len(cells); i++ {
			if i += readInts(values[i:], cells[i:], t.Text); i < len(cells) {
				values[i] = c.convertCell(t, field, i, column)
			}
		}
		for i := 0; c.config.Inferred && i < len(cells); i++ { // Digits alone may still be a code, or a JSON string.
			if cell := cells[i]; cell.Start < cell.End && (t.Text[cell.Start] < '1' && values[i] != 0 || values[i] == 0 && cell.End-cell.Start > 1 || t.formOf(cell) == JSONString) {
				c.convertCell(t, field, i, column)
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

// rejectValues rejects each row that has a value for a field.
func (c *converter) rejectValues(t *Table, field int) {
	why := Problem{Cause: "column " + c.config.Fields[field].Name + ": its type has not been inferred"}
	for i, cell := range t.Cells[field] {
		// A mark for a gap is text, unless a later value makes it NULL.
		if !cell.IsNull() && (c.config.Fields[field].Type == types.Text || !c.config.IsNull(strings.TrimSpace(t.View(cell)))) {
			t.Reject(i, why)
		}
	}
}

// convertCell returns the N of any cell's value, having set its other parts in the column.
func (c *converter) convertCell(t *Table, field, row int, column *vector.Vector) int64 {
	value := types.Null()
	if cell := t.Cells[field][row]; !cell.IsNull() {
		var why Problem
		if value, why = c.parse(field, t.View(cell), t.formOf(cell)); why.Cause != "" {
			t.Reject(row, why)
		}
	}
	if value.Null {
		column.Nulls = setSparse(column.Nulls, len(t.Rows), row, true)
	} else if value.S != "" {
		column.Texts = setSparse(column.Texts, len(t.Rows), row, value.S)
	}
	return value.N
}

// setSparse sets one of n values in a slice that stays empty while they are all zero.
func setSparse[T any](values []T, n, i int, value T) []T {
	if len(values) == 0 {
		values = Resized(values, n)
		clear(values)
	}
	values[i] = value
	return values
}

// parse reads the text of a field that is not TEXT.
func (c *converter) parse(field int, text string, form Form) (value types.Value, _ Problem) {
	if text == "" || c.config.SpellsNull(text) {
		return types.Null(), Problem{}
	}
	column := &c.config.Fields[field].Column
	var err error
	switch {
	case column.Type.Kind == types.KindTimestamp:
		value.N, err = c.parseTime(field, text)
	case column.Type == types.Date:
		if value.N, err = c.parseTime(field, text); err != nil && c.config.TimeFormat != "" {
			if standard, otherErr := convert.Parse(types.Date, text); otherErr == nil { // The format is that of the timestamps beside it.
				value, err = standard, nil
			}
		}
	case column.Type.IsNumber():
		value, err = c.parseNumber(field, text, form)
	default:
		value, err = convert.Parse(column.Type, text)
	}
	if err == nil && c.config.Inferred && field != c.config.Time {
		err = checkInferred(column.Type, value, strings.TrimSpace(text), form)
	}
	if err == nil {
		return value, Problem{}
	}
	if text = strings.TrimSpace(text); c.config.IsNull(text) {
		return types.Null(), Problem{}
	}
	known := diag.At(diag.Pos{}, err)
	why := Problem{"column " + column.Name + ": " + known.Cause, known.Hint}
	switch {
	case IsMissing(text) || isSpreadsheetError(text) || isAnyOf(text, "nan", "nil", "?"):
		why.Hint = "if it stands for NULL, set null = " + diag.Quote(text)
	case c.config.Inferred && c.file.history.file.Live && !strings.Contains(why.Hint, "decimal_separator"):
		why.Hint = "that type was inferred from the first records; list the columns of " + c.config.Name + " to choose another"
	}
	return types.Value{}, why
}

// checkInferred refuses a value that can be read as a column's type, but would not have let it be inferred.
func checkInferred(t types.Type, value types.Value, text string, form Form) error {
	switch {
	case t.Kind == types.KindTimestamp, t.Kind == types.KindDouble && isNonFinite(value):
	case form == JSONString:
		return diag.Errorf(diag.Pos{}, "%s is a string, not %s", diag.Quote(text), t)
	case t.Kind == types.KindBool && !isTruth(text):
		return diag.Errorf(diag.Pos{}, "%s is neither true nor false", diag.Quote(text))
	case t.IsNumber() && isCode(text):
		return diag.Errorf(diag.Pos{}, "%s would lose its spelling as %s", diag.Quote(text), t)
	case t.Kind == types.KindDouble && !keepsDigits(value.Float(), text):
		return diag.Errorf(diag.Pos{}, "%s has more digits than a DOUBLE keeps", diag.Quote(text))
	}
	return nil
}

func isNonFinite(value types.Value) bool {
	return math.IsNaN(value.Float()) || math.IsInf(value.Float(), 0)
}

// copyTexts copies a column's text out of the block, into one allocation that holds nothing else.
func (c *converter) copyTexts(t *Table, field int, column *vector.Vector) {
	cells, size := t.Cells[field], 0
	for _, cell := range cells {
		size += int(cell.End - cell.Start)
	}
	var copied strings.Builder // Unlike make, it does not clear the memory first.
	copied.Grow(size)
	for i, cell := range cells {
		if cell.IsNull() {
			column.Nulls = setSparse(column.Nulls, len(cells), i, true)
		} else {
			copied.WriteString(t.View(cell))
		}
	}
	rest := copied.String()
	// Valid text that is cut only between characters is valid in every part.
	valid := c.file.IsValid(rest)
	column.Texts = Resized(column.Texts, len(cells))
	clear(column.Texts[len(cells):cap(column.Texts)]) // Any text left there would keep all of an older block's alive.
	for i, cell := range cells {
		valid = valid && (rest == "" || utf8.RuneStart(rest[0]))
		column.Texts[i], rest = rest[:cell.End-cell.Start], rest[cell.End-cell.Start:]
	}
	if !valid || field == c.config.Op {
		c.checkTexts(t, field, column.Texts)
	}
}

func (c *converter) checkTexts(t *Table, field int, texts []string) {
	name := c.config.Fields[field].Name
	for i, text := range texts {
		switch {
		case field == c.config.Op && text != "+" && text != "-":
			t.Reject(i, Problem{"column " + name + ": " + diag.Quote(text) + " is neither + nor -", "write + to add a row and - to remove one; for Debezium's events, set format = 'debezium'"})
		case !c.file.IsValid(text):
			t.Reject(i, c.file.Invalid("column "+name+":", text))
		}
	}
}
