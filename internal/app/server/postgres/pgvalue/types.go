// Package pgvalue gives the engine's types their counterparts in PostgreSQL, and values their text and binary forms.
package pgvalue

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/catalog"
)

// OID identifies one of PostgreSQL's types. Zero is none.
type OID = uint32

// Type is a row of pg_type.
type Type struct {
	OID, Array    OID
	Name, Spelled string // as in pg_type, and as format_type has it
	Size          int16  // or -1 if it varies
	Category      string
}

// Types has those that the port knows, besides their arrays.
var Types = []Type{
	{pgtype.BoolOID, pgtype.BoolArrayOID, "bool", "boolean", 1, "B"},
	{pgtype.ByteaOID, pgtype.ByteaArrayOID, "bytea", "bytea", -1, "U"},
	{pgtype.QCharOID, pgtype.QCharArrayOID, "char", `"char"`, 1, "S"},
	{pgtype.NameOID, pgtype.NameArrayOID, "name", "name", 64, "S"},
	{pgtype.Int8OID, pgtype.Int8ArrayOID, "int8", "bigint", 8, "N"},
	{pgtype.Int2OID, pgtype.Int2ArrayOID, "int2", "smallint", 2, "N"},
	{pgtype.Int4OID, pgtype.Int4ArrayOID, "int4", "integer", 4, "N"},
	{pgtype.TextOID, pgtype.TextArrayOID, "text", "text", -1, "S"},
	{pgtype.OIDOID, pgtype.OIDArrayOID, "oid", "oid", 4, "N"},
	{pgtype.JSONOID, pgtype.JSONArrayOID, "json", "json", -1, "U"},
	{pgtype.Float4OID, pgtype.Float4ArrayOID, "float4", "real", 4, "N"},
	{pgtype.Float8OID, pgtype.Float8ArrayOID, "float8", "double precision", 8, "N"},
	{pgtype.BPCharOID, pgtype.BPCharArrayOID, "bpchar", "character", -1, "S"},
	{pgtype.VarcharOID, pgtype.VarcharArrayOID, "varchar", "character varying", -1, "S"},
	{pgtype.DateOID, pgtype.DateArrayOID, "date", "date", 4, "D"},
	{pgtype.TimestampOID, pgtype.TimestampArrayOID, "timestamp", "timestamp without time zone", 8, "D"},
	{pgtype.TimestamptzOID, pgtype.TimestamptzArrayOID, "timestamptz", "timestamp with time zone", 8, "D"},
	{pgtype.IntervalOID, pgtype.IntervalArrayOID, "interval", "interval", 16, "T"},
	{pgtype.NumericOID, pgtype.NumericArrayOID, "numeric", "numeric", -1, "N"},
	{pgtype.UUIDOID, pgtype.UUIDArrayOID, "uuid", "uuid", 16, "U"},
	{pgtype.JSONBOID, pgtype.JSONBArrayOID, "jsonb", "jsonb", -1, "U"},
}

var byOID = func() map[OID]Type {
	all := map[OID]Type{}
	for _, t := range Types {
		all[t.OID], all[t.Array] = t, Type{t.Array, 0, "_" + t.Name, t.Spelled + "[]", -1, "A"}
	}
	return all
}()

// TypeOf returns the zero Type for an unknown OID.
func TypeOf(oid OID) Type { return byOID[oid] }

// ElementOf returns the type of an array's elements, or zero for what is no array.
func ElementOf(array OID) OID {
	if at := slices.IndexFunc(Types, func(t Type) bool { return t.Array == array }); at >= 0 {
		return Types[at].OID
	}
	return 0
}

// Column is one of a result, as a client sees it.
type Column struct {
	Name     string
	Type     OID
	Modifier int32 // the precision and scale of a numeric, or -1
}

var scalars = map[catalog.Type]OID{
	catalog.Int: pgtype.Int8OID, catalog.Ref: pgtype.Int8OID, catalog.Decimal: pgtype.NumericOID, catalog.Double: pgtype.Float8OID,
	catalog.Text: pgtype.TextOID, catalog.Null: pgtype.TextOID, catalog.Bool: pgtype.BoolOID,
	catalog.Timestamp: pgtype.TimestamptzOID, catalog.Date: pgtype.DateOID,
	catalog.Interval: pgtype.IntervalOID, catalog.Months: pgtype.IntervalOID,
}

// ColumnOf returns the counterpart of one of the engine's. What is nested is json, unless it is an array of plain values.
func ColumnOf(c catalog.Column) Column {
	column := Column{c.Name, pgtype.JSONOID, -1}
	if oid, ok := scalars[c.Type]; ok {
		column.Type = oid
	} else if element, ok := strings.CutPrefix(string(c.Type), "ARRAY<"); ok {
		element, _, _ = strings.Cut(strings.TrimSuffix(element, ">"), "(")
		if oid, ok := scalars[catalog.Type(element)]; ok {
			column.Type = TypeOf(oid).Array
		}
	}
	if column.Type == pgtype.NumericOID && c.Precision > 0 {
		column.Modifier = int32(c.Precision<<16|c.Scale) + 4
	}
	return column
}

// ColumnsOf is ColumnOf for each. It gives nil for none.
func ColumnsOf(columns []catalog.Column) []Column {
	converted := slices.Grow([]Column(nil), len(columns))
	for _, c := range columns {
		converted = append(converted, ColumnOf(c))
	}
	return converted
}

// Digits returns the precision and scale that a Modifier stands for.
func Digits(modifier int64) (precision, scale int64) {
	return (modifier - 4) >> 16, (modifier - 4) & 0xffff
}
