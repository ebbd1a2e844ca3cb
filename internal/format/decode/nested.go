package decode

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// nestedReader reads the cells of nested columns, which hold JSON, by the options of their source.
type nestedReader struct {
	convert.JSONReader
	*converter
	column string
	times  *convert.TimeParser
	loose  map[looseKey]int
	arena  types.Arena
}

type looseKey struct {
	row types.Type
	key string
}

// convertNested fills the vector of a nested column.
func (c *converter) convertNested(t *Table, field int, column *vector.Vector) {
	if c.nested == nil {
		c.nested = &nestedReader{converter: c, loose: map[looseKey]int{}}
		c.nested.Scalar, c.nested.Field = c.nested.scalar, c.nested.field
		c.nested.times, _ = convert.NewTimeParser(c.config.TimeFormat, c.config.TimeZone) // Config has a valid format.
	}
	declared, cells := c.config.Fields[field], t.Cells[field]
	c.nested.column, column.Texts = declared.Name, Resized(column.Texts, len(cells))
	for i, cell := range cells {
		value := types.Null()
		if !cell.IsNull() {
			var why Problem
			if value, why = c.nested.cell(declared.Type, t.View(cell), t.formOf(cell)); why.Cause != "" {
				t.Reject(i, why)
			}
		}
		if column.Texts[i] = c.nested.arena.Keep(types.Bytes(value.S)); value.Null {
			column.Nulls = setSparse(column.Nulls, len(cells), i, true)
		}
	}
}

func (r *nestedReader) cell(t types.Type, text string, form Form) (value types.Value, _ Problem) {
	var err error
	switch {
	case !r.file.IsValid(text):
		return value, r.file.Invalid("column "+r.column+":", text)
	case r.config.Sampled && (form != JSONLiteral || text[0] != '{' && text[0] != '['):
		err = diag.Errorf(diag.Pos{}, "%s is no object or array", diag.Quote(text))
	case form == JSONString && t == types.JSON:
		return types.Value{S: types.View(convert.ToJSON(nil, types.Text, types.Value{S: text}))}, Problem{}
	case form == JSONString && r.config.Inferred, form == JSONLiteral && t.Kind == types.KindArray && text[0] == '{':
		err = diag.Errorf(diag.Pos{}, "cannot read %s as %s", diag.Quote(text), diag.Excerpt(t.String()))
	case form != JSONLiteral && r.config.IsNull(strings.TrimSpace(text)):
		return types.Null(), Problem{}
	default:
		if value, err = r.Read(t, text); err == nil {
			return value, Problem{}
		}
	}
	known := diag.At(diag.Pos{}, err)
	if r.config.Inferred {
		known.Hint = "that type was inferred from earlier records; list the columns of " + r.config.Name + ", with this one as JSON"
	}
	return value, Problem{"column " + r.column + ": " + known.Cause, known.Hint}
}

// scalar implements JSONReader.Scalar. An inferred type takes only what would have let it be inferred.
func (r *nestedReader) scalar(t types.Type, text string, isString bool) (value types.Value, err error) {
	if r.config.Inferred {
		if own := scalarType(text, isString); own != t && (own != types.Int || t != types.Double || !isExactDouble(text)) {
			return value, diag.Errorf(diag.Pos{}, "%s is not of the type %s", diag.Quote(text), t)
		}
	}
	switch {
	case t.Kind != types.KindText && (text == "" || r.config.SpellsNull(text)):
		return types.Null(), nil
	case t.Kind == types.KindTimestamp:
		if value.N, err = r.times.Parse(text); err == nil || r.config.TimeFormat == "" {
			return value, err
		}
	}
	return convert.Parse(t, text)
}

// field implements JSONReader.Field. Keys match fields as they do columns.
func (r *nestedReader) field(row types.Type, key string) (int, error) {
	if r.config.Inferred {
		if why := r.config.NoteNewColumn(r.column+"."+key, r.file.history.file.Live); why.Cause != "" {
			return -1, diag.Errorf(diag.Pos{}, "the key %s is new", diag.Quote(key))
		}
		return -1, nil
	}
	at, known := r.loose[looseKey{row, key}]
	if !known {
		const mostRemembered, longestRemembered = 1024, 128
		loose := LooseName(key)
		at = slices.IndexFunc(row.Parts(), func(f types.Column) bool { return LooseName(f.Name) == loose })
		if len(r.loose) < mostRemembered && len(key) <= longestRemembered {
			r.loose[looseKey{row, strings.Clone(key)}] = at
		}
	}
	return at, nil
}

// scalarType returns the type that is inferred for a value inside an object or an array. It is JSON if no other keeps the value.
func scalarType(text string, isString bool) types.Type {
	switch {
	case isString:
		return types.Text
	case text == "true" || text == "false":
		return types.Bool
	case text[0] == '{' || text[0] == '[':
		return types.JSON
	}
	if _, isInt := convert.ParseInt(text); isInt {
		return types.Int
	}
	if strings.ContainsAny(text, ".eE") && isExactDouble(text) {
		return types.Double
	}
	return types.JSON
}

func isExactDouble(text string) bool {
	value, err := convert.Parse(types.Double, text)
	return err == nil && keepsDigits(value.Float(), text)
}
