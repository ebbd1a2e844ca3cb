package client

import (
	"encoding/json"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// pgType is the engine's type for one of PostgreSQL's.
type pgType struct {
	name catalog.Type
	// readAs has the types to try on a text that PostgreSQL spells in another way than the engine does.
	readAs  []types.Type
	element uint32 // of an array
}

var pgTypes = map[uint32]pgType{
	pgtype.Int8OID:        {name: catalog.Int},
	pgtype.NumericOID:     {name: catalog.Decimal},
	pgtype.DateOID:        {name: catalog.Date},
	pgtype.JSONOID:        {name: catalog.JSON},
	pgtype.Float8OID:      {name: catalog.Double, readAs: []types.Type{types.Double}},
	pgtype.BoolOID:        {name: catalog.Bool, readAs: []types.Type{types.Bool}},
	pgtype.TimestamptzOID: {name: catalog.Timestamp, readAs: []types.Type{types.Timestamp}},
	pgtype.IntervalOID:    {name: catalog.Interval, readAs: []types.Type{types.Interval, types.Months}},

	pgtype.Int8ArrayOID: {element: pgtype.Int8OID}, pgtype.NumericArrayOID: {element: pgtype.NumericOID}, pgtype.DateArrayOID: {element: pgtype.DateOID},
	pgtype.Float8ArrayOID: {element: pgtype.Float8OID}, pgtype.BoolArrayOID: {element: pgtype.BoolOID}, pgtype.TextArrayOID: {element: pgtype.TextOID},
	pgtype.TimestamptzArrayOID: {element: pgtype.TimestamptzOID}, pgtype.IntervalArrayOID: {element: pgtype.IntervalOID},
}

func typeOf(oid uint32) catalog.Type {
	t, isKnown := pgTypes[oid]
	switch {
	case !isKnown:
		return catalog.Text
	case t.element != 0:
		return "ARRAY<" + typeOf(t.element) + ">"
	}
	return t.name
}

func columnsOf(fields []pgconn.FieldDescription) (columns []catalog.Column) {
	for _, field := range fields {
		column := catalog.Column{Name: field.Name, Type: typeOf(field.DataTypeOID)}
		if digits := int(field.TypeModifier) - 4; column.Type == catalog.Decimal && digits > 0 {
			column.Precision, column.Scale = digits>>16, digits&0xffff
		}
		columns = append(columns, column)
	}
	return columns
}

// respell returns a value as the engine spells it, or if that cannot be done, as it is.
func respell(oid uint32, text string) string {
	for _, t := range pgTypes[oid].readAs {
		if value, err := convert.Parse(t, text); err == nil && !value.Null {
			return string(convert.Append(nil, t, value))
		}
	}
	var elements []*string
	if pgTypes[oid].element == 0 || pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &elements) != nil {
		return text
	}
	spelled := make([]string, len(elements))
	for i, element := range elements {
		spelled[i] = asJSON(pgTypes[oid].element, element)
	}
	return "[" + strings.Join(spelled, ",") + "]"
}

func asJSON(oid uint32, element *string) string {
	if element == nil {
		return "null"
	}
	text := respell(oid, *element)
	if t := typeOf(oid); t != catalog.Text && t != catalog.Date && json.Valid([]byte(text)) {
		return text
	}
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // Any string has a spelling.
	return strings.TrimSpace(quoted.String())
}
