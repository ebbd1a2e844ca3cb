package decode

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/nested"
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

	// These are of the ROW that is being assembled.
	items   []byte
	members []Span // that are left
	fits    bool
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
	r, declared, cells, members := c.nested, c.config.Fields[field], t.Cells[field], t.Members[field]
	r.column, column.Texts = declared.Name, Resized(column.Texts, len(cells))
	readAs := declared.ReadAs()
	for i, cell := range cells {
		value, isRead := types.Null(), cell.IsNull()
		if !isRead && len(members) > 0 {
			r.items, r.members, r.fits = r.items[:0], members, isObject(t, cell)
			r.assemble(t, readAs)
			value, members, isRead = types.Value{S: types.View(r.items)}, r.members, r.fits
		}
		if !isRead {
			var why Problem
			value, why = r.cell(readAs, t.View(cell), t.formOf(cell))
			if why.Cause != "" && declared.KeepsAll && declared.Wanted != types.Unknown {
				value, why = r.cell(declared.Wanted, t.View(cell), t.formOf(cell))
			}
			if why.Cause != "" {
				t.Reject(i, why)
			}
		}
		if column.Texts[i] = r.arena.Keep(types.Bytes(value.S)); value.Null {
			column.Nulls = setSparse(column.Nulls, len(cells), i, true)
		}
	}
}

func isObject(t *Table, cell Span) bool {
	return t.formOf(cell) == JSONLiteral && t.Text[cell.Start] == '{'
}

// assemble appends the items of a ROW from its members. If anything is amiss it only clears fits, and the whole cell is then read.
func (r *nestedReader) assemble(t *Table, row types.Type) {
	parts := row.Parts()
	for i := range parts {
		part, cell := &parts[i].Type, NullCell()
		if part.Kind != types.KindNull {
			cell, r.members = r.members[0], r.members[1:]
		}
		start := len(r.items)
		if part.Kind == types.KindRow {
			r.items = nested.Open(r.items)
			r.assemble(t, *part)
			r.items = nested.Close(r.items)
		}
		value, err := types.Null(), error(nil)
		switch {
		case cell.IsNull():
		case part.Kind == types.KindRow:
			r.fits = r.fits && isObject(t, cell)
			continue
		case !r.file.IsValid(t.View(cell)):
			r.fits = false
		case part.Kind == types.KindText && t.formOf(cell) == JSONString:
			value = types.Value{S: t.View(cell)}
		case !part.IsNested():
			value, err = r.scalar(*part, t.View(cell), t.formOf(cell) == JSONString)
		case t.formOf(cell) == JSONString || part.Kind == types.KindArray && isObject(t, cell):
			r.fits = false
		default:
			value, err = r.Read(*part, t.View(cell))
		}
		r.items, r.fits = nested.Append(r.items[:start], part.Kind, value), r.fits && err == nil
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
		err = diag.Errorf(diag.Pos{}, "%s is not of the type of its column", diag.Quote(text))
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
	case t.Kind != types.KindText && text == "" || r.config.SpellsNull(text):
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
