package pgcatalog

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// A value is nil, a bool, an int64, a float64, a string, a time.Time, a []any or one of these. An expression has a type too, but only for clients:
// values convert as their use needs.
type (
	// reference is a regclass or the like, which compares as a number and prints as a name.
	reference struct {
		oid  int64
		name string
	}
	// vector is an int2vector or an oidvector, which counts from 0.
	vector []any
	// element is a record of _pg_expandarray: a value, and its place.
	element struct{ x, n any }
)

// The types that come up most.
const (
	boolean  = pgtype.BoolOID
	char     = pgtype.QCharOID
	int2     = pgtype.Int2OID
	int4     = pgtype.Int4OID
	int8     = pgtype.Int8OID
	objectID = pgtype.OIDOID
	float8   = pgtype.Float8OID
	text     = pgtype.TextOID
	texts    = pgtype.TextArrayOID

	int2vector, regproc, regclass, regtype, regnamespace, regrole = 22, 24, 2205, 2206, 4089, 4096
)

var referenceTypes = map[string]pgvalue.OID{"regproc": regproc, "regclass": regclass, "regtype": regtype, "regnamespace": regnamespace, "regrole": regrole}

func typeNamed(name string) pgvalue.OID {
	if element, ok := strings.CutPrefix(name, "_"); ok {
		return pgvalue.TypeOf(typeNamed(strings.TrimLeft(element, "_"))).Array
	}
	name = cmp.Or(map[string]string{"int": "int4", "decimal": "numeric", "float": "float8"}[name], name)
	if at := slices.IndexFunc(pgvalue.Types, func(t pgvalue.Type) bool { return t.Name == name || t.Spelled == name }); at >= 0 {
		return pgvalue.Types[at].OID
	} else if name == "int2vector" || name == "oidvector" {
		return int2vector
	}
	return referenceTypes[name]
}

func arrayOf(oid pgvalue.OID) pgvalue.OID { return cmp.Or(pgvalue.TypeOf(oid).Array, texts) }

func elementOf(oid pgvalue.OID) pgvalue.OID {
	if oid == int2vector {
		return int4
	}
	return pgvalue.ElementOf(oid)
}

// fromArgument returns a client's value as one of ours.
func fromArgument(argument any) any {
	switch v := pgvalue.Plain(argument).(type) {
	case nil, bool, int64, float64, string:
		return v
	case decimal.Decimal:
		return toFloat(fmt.Sprintf("%se%d", v.Coefficient(), v.Exponent()))
	case []any:
		return mapped(v, fromArgument)
	default:
		return string(pgvalue.AppendText(nil, 0, v))
	}
}

func mapped[A, B any](all []A, f func(A) B) []B {
	results := make([]B, len(all))
	for i, a := range all {
		results[i] = f(a)
	}
	return results
}

func (r *run) cast(value any, to pgvalue.OID) any {
	if value == nil {
		return nil
	}
	switch to {
	case boolean:
		return toBool(value)
	case int2, int4, int8, objectID:
		return toInt(value)
	case float8, pgtype.Float4OID, pgtype.NumericOID:
		return toFloat(value)
	case pgtype.TimestamptzOID:
		instant, err := pgvalue.Decode(to, false, []byte(toText(value)))
		check(err)
		return instant
	case int2vector:
		return vector(toArray(value))
	case regproc, regclass, regtype, regnamespace, regrole:
		found := r.database.refer(value, to)
		if found == nil && to == regclass {
			fail(pgsql.UnknownRelation, "relation %s does not exist", pgsql.Quote(toText(value)))
		} else if found == nil {
			fail(pgsql.UnknownName, "%s does not exist", pgsql.Quote(toText(value)))
		}
		return found
	}
	if element := pgvalue.ElementOf(to); element != 0 {
		r.spend(len(toArray(value)), 16*len(toArray(value)))
		return mapped(toArray(value), func(v any) any { return r.cast(v, element) })
	}
	spelled := toText(value)
	r.spend(0, len(spelled))
	return spelled
}

func unreadable(value any, as string) {
	fail(pgsql.BadText, "cannot read %s as %s", pgsql.Quote(toText(value)), as)
}

func toText(value any) string {
	switch v := value.(type) {
	case nil:
		return ""
	case string:
		return v
	case bool:
		return strconv.FormatBool(v)
	case reference:
		return v.name
	case vector:
		return strings.Join(mapped(v, toText), " ")
	case element:
		return "(" + toText(v.x) + "," + toText(v.n) + ")"
	case []any:
		value = mapped(v, func(item any) any {
			if item == nil {
				return nil
			}
			return toText(item)
		})
	}
	return string(pgvalue.AppendText(nil, 0, value))
}

func toBool(value any) bool {
	if b, ok := value.(bool); ok {
		return b
	}
	b, err := pgvalue.Decode(boolean, false, []byte(toText(value)))
	if err != nil {
		unreadable(value, "boolean")
	}
	return b == true
}

func toInt(value any) int64 {
	switch v := value.(type) {
	case int64:
		return v
	case reference:
		return v.oid
	case float64:
		return int64(math.RoundToEven(v))
	case bool:
		if v {
			return 1
		}
		return 0
	}
	n, err := strconv.ParseInt(strings.TrimSpace(toText(value)), 10, 64)
	if err != nil {
		unreadable(value, "integer")
	}
	return n
}

func toFloat(value any) float64 {
	f, err := strconv.ParseFloat(strings.TrimSpace(toText(value)), 64)
	if err != nil {
		unreadable(value, "a number")
	}
	return f
}

func toArray(value any) []any {
	switch v := value.(type) {
	case nil:
		return nil
	case []any:
		return v
	case vector:
		return v
	}
	array, err := pgvalue.Decode(texts, false, []byte(toText(value)))
	if err != nil {
		unreadable(value, "an array")
	}
	return pgvalue.Plain(array).([]any)
}

// compare puts NULL last. Text is read as what it is compared with.
func compare(a, b any) int {
	if a == nil || b == nil {
		return cmp.Compare(toInt(a == nil), toInt(b == nil))
	}
	for _, value := range [...]any{a, b} {
		switch value.(type) {
		case float64:
			return cmp.Compare(toFloat(a), toFloat(b))
		case []any, vector:
			return slices.CompareFunc(toArray(a), toArray(b), compare)
		case bool:
			return cmp.Compare(toInt(toBool(a)), toInt(toBool(b)))
		}
	}
	if isInteger(a) || isInteger(b) {
		return cmp.Compare(toInt(a), toInt(b))
	}
	return strings.Compare(toText(a), toText(b))
}

func isInteger(value any) bool {
	switch value.(type) {
	case int64, reference:
		return true
	}
	return false
}

// keyOf returns what is the same for rows that are not distinct.
func (r *run) keyOf(values ...any) string {
	var key []byte
	for _, value := range values {
		if isInteger(value) {
			value = toInt(value)
		}
		if value != nil {
			r.spend(1, sizeOf(value))
			key = strconv.AppendQuote(key, toText(value))
		}
		key = append(key, ',')
	}
	return string(key)
}

// sizeOf is at least the length of a value's text. That of an array within another doubles, since its quotes are escaped.
func sizeOf(value any) int {
	size := 24
	switch v := value.(type) {
	case string:
		size += len(v)
	case reference:
		size += len(v.name)
	case element:
		size += sizeOf(v.x)
	case vector, []any:
		for _, item := range toArray(v) {
			size += 2 * sizeOf(item)
		}
	}
	return size
}
