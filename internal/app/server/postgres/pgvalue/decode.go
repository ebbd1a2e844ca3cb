package pgvalue

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/govalue"
)

// Decode returns a client's value, which is nil for NULL, as an argument for the engine. It keeps no part of data.
// JSON is a string, which the engine reads as whatever nested type is wanted. So is the text of a type that the engine lacks.
func Decode(oid OID, isBinary bool, data []byte) (any, error) {
	switch {
	case data == nil:
		return nil, nil
	case len(data) > mostElements && ElementOf(oid) != 0 && elementsIn(data, isBinary) > mostElements:
		return nil, pgsql.Errorf(pgsql.OverLimit, "an array can have up to %d elements", mostElements).WithHint("put them in a table with COPY")
	case !isBinary && !utf8.Valid(data):
		return nil, pgsql.Errorf(pgsql.BadEncoding, "%s is not valid UTF-8", pgsql.Quote(string(data)))
	case !isBinary:
		if value, ok := decodeText(oid, string(data)); ok {
			return value, nil
		}
		return nil, pgsql.Errorf(pgsql.BadText, "cannot read %s as %s", pgsql.Quote(string(data)), TypeOf(oid).Spelled)
	}
	t := TypeOf(oid)
	if t.OID == 0 || oid == pgtype.ByteaOID {
		return nil, pgsql.Errorf(pgsql.Unsupported, "there is no type with the OID %d that has a binary form here", oid).WithHint("send the value as text")
	} else if t.Size < 0 || t.Category == "S" || int(t.Size) == len(data) {
		if value, ok := decodeBinary(oid, data); ok {
			return value, nil
		}
	}
	return nil, pgsql.Errorf(pgsql.BadBinary, "the bytes %s are no %s that can be held here", pgsql.Quote(string(data)), t.Spelled)
}

const mostElements = 250_000

// elementsIn returns how many a long array has, or in text, may have.
func elementsIn(data []byte, isBinary bool) int {
	if isBinary {
		return int(binary.BigEndian.Uint32(data[12:]))
	}
	return bytes.Count(data, []byte(",")) + 1
}

// Sample returns a value as Decode gives it, or nil if that is a string, which takes its type from its use.
func Sample(oid OID) any {
	text := map[string]string{"A": "{}", "B": "true", "D": "2000-01-01", "N": "1", "T": "1 hour"}[TypeOf(oid).Category]
	if value, ok := decodeText(oid, text); ok && text != "" {
		return value
	}
	return nil
}

// typed returns an argument of a type that Go has no form for.
func typed(t types.Type, text string) (any, bool) {
	value, err := convert.Parse(t, text)
	return govalue.Stored{Type: t, Value: value}, err == nil
}

func decodeText(oid OID, text string) (any, bool) {
	trimmed := strings.TrimSpace(text)
	switch oid {
	case pgtype.Int2OID, pgtype.Int4OID, pgtype.Int8OID, pgtype.OIDOID:
		n, err := strconv.ParseInt(trimmed, 10, 64)
		return n, err == nil
	case pgtype.Float4OID, pgtype.Float8OID:
		f, err := strconv.ParseFloat(trimmed, 64)
		return f, err == nil
	case pgtype.NumericOID:
		const longest = 1 << 14 // Reading digits takes quadratic time, and no DECIMAL has as many.
		d, err := decimal.NewFromString(trimmed[:min(len(trimmed), longest)])
		return d, err == nil && len(trimmed) <= longest
	case pgtype.BoolOID:
		v, err := convert.Parse(types.Bool, trimmed)
		return v.IsTrue(), err == nil
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		v, err := convert.Parse(types.Timestamp, withoutLoneZone(trimmed))
		return time.UnixMicro(v.N).UTC(), err == nil
	case pgtype.DateOID:
		return typed(types.Date, withoutLoneZone(trimmed))
	case pgtype.IntervalOID:
		if v, ok := typed(types.Interval, trimmed); ok {
			return v, true
		} else if v, ok := typed(types.Months, trimmed); ok {
			months, rest := convert.SplitMonths(v.(govalue.Stored).Value.N)
			return interval(months, rest)
		}
		return nil, false
	}
	if element := ElementOf(oid); element != 0 {
		var texts pgtype.Array[pgtype.Text]
		inside, ok := strings.CutPrefix(trimmed, "{")
		hasDimensions := !ok || strings.HasPrefix(strings.TrimSpace(inside), "{") // pgtype would make room for all that they claim.
		if hasDimensions || pgtype.NewMap().Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(trimmed), &texts) != nil || len(texts.Dims) > 1 {
			return nil, false
		}
		values := make([]any, len(texts.Elements))
		for i, item := range texts.Elements {
			if value, ok := decodeText(element, item.String); item.Valid && !ok {
				return nil, false
			} else if item.Valid {
				values[i] = value
			}
		}
		return array(element, values)
	}
	return text, true
}

// withoutLoneZone drops the offset that JDBC puts after a date.
func withoutLoneZone(text string) string {
	if day, zone, _ := strings.Cut(text, " "); len(day) == len(time.DateOnly) && strings.IndexAny(zone, "+-") == 0 {
		return day
	}
	return text
}

func interval(months, rest int64) (any, bool) {
	if months == 0 {
		return govalue.Stored{Type: types.Interval, Value: types.Value{N: rest}}, true
	}
	value, err := convert.JoinMonths(months, rest)
	return govalue.Stored{Type: types.Months, Value: value}, err == nil
}

// decodeBinary takes data of the type's size, if it has one.
func decodeBinary(oid OID, data []byte) (any, bool) {
	order := binary.BigEndian
	switch oid {
	case pgtype.BoolOID:
		return data[0] != 0, true
	case pgtype.Int2OID:
		return int64(int16(order.Uint16(data))), true
	case pgtype.Int4OID:
		return int64(int32(order.Uint32(data))), true
	case pgtype.OIDOID:
		return int64(order.Uint32(data)), true
	case pgtype.Int8OID:
		return int64(order.Uint64(data)), true
	case pgtype.Float4OID: // By way of its digits, 0.1 stays 0.1, as it does when it comes as text.
		return decodeText(oid, fmt.Sprint(math.Float32frombits(order.Uint32(data))))
	case pgtype.Float8OID:
		return math.Float64frombits(order.Uint64(data)), true
	case pgtype.TimestampOID, pgtype.TimestamptzOID:
		micros := int64(order.Uint64(data)) + epoch
		return time.UnixMicro(micros).UTC(), convert.IsTimestamp(micros)
	case pgtype.DateOID:
		return typed(types.Date, time.Date(2000, 1, 1+int(int32(order.Uint32(data))), 0, 0, 0, 0, time.UTC).Format(time.DateOnly))
	case pgtype.IntervalOID:
		micros, days := int64(order.Uint64(data)), int64(int32(order.Uint32(data[8:])))
		if math.Abs(float64(micros))+math.Abs(float64(days))*convert.Day >= 1<<62 {
			return nil, false
		}
		return interval(int64(int32(order.Uint32(data[12:]))), days*convert.Day+micros)
	case pgtype.NumericOID:
		var n pgtype.Numeric
		// Reading takes time by the number of digits, and by how far from the point the header says that they are.
		const header, longest = 8, 1 << 13
		if len(data) < header || len(data) > longest || order.Uint16(data[6:]) > types.MaxScale || int16(order.Uint16(data[2:])) > longest/2 ||
			(pgtype.NumericCodec{}).PlanScan(nil, oid, pgtype.BinaryFormatCode, &n).Scan(data, &n) != nil || n.Int == nil {
			return nil, false
		}
		return decimal.NewFromBigInt(n.Int, n.Exp), true
	case pgtype.UUIDOID:
		return pgtype.UUID{Bytes: [16]byte(data), Valid: true}.String(), true
	case pgtype.JSONBOID:
		data = bytes.TrimPrefix(data, []byte{1}) // its version
	case pgtype.TextOID:
		return string(data), utf8.Valid(data)
	}
	if element := ElementOf(oid); element != 0 {
		return decodeBinaryArray(element, data)
	} else if !utf8.Valid(data) {
		return nil, false
	}
	return decodeText(oid, string(data))
}

func decodeBinaryArray(element OID, data []byte) (any, bool) {
	const emptyHeader, header = 12, 20
	order := binary.BigEndian
	if len(data) == emptyHeader && order.Uint32(data) == 0 {
		return array(element, nil)
	} else if len(data) < header || order.Uint32(data) != 1 {
		return nil, false
	}
	var values []any
	for rest := data[header:]; len(rest) > 0; {
		if len(rest) < 4 || len(values) == mostElements {
			return nil, false
		}
		length := int(int32(order.Uint32(rest)))
		if rest = rest[4:]; length > len(rest) {
			return nil, false
		} else if length < 0 {
			values = append(values, nil)
			continue
		}
		value, err := Decode(element, true, rest[:length])
		if err != nil {
			return nil, false
		}
		values, rest = append(values, value), rest[length:]
	}
	if len(values) != int(order.Uint32(data[12:])) {
		return nil, false
	}
	return array(element, values)
}

// array returns some values as one argument, whose type suits them all.
func array(element OID, values []any) (any, bool) {
	common, constants := elementTypes[element], make([]govalue.Stored, len(values))
	for i, value := range values {
		t, v, err := govalue.Constant(value)
		wider, ok := types.Common(common, t)
		if err != nil || !ok {
			return nil, false
		}
		common, constants[i] = wider, govalue.Stored{Type: t, Value: v}
	}
	whole := types.Array(common)
	value, err := govalue.From(constants, whole)
	return govalue.Stored{Type: whole, Value: value}, err == nil
}

// elementTypes gives an array that has no values its type.
var elementTypes = map[OID]types.Type{
	pgtype.Int2OID: types.Int, pgtype.Int4OID: types.Int, pgtype.Int8OID: types.Int, pgtype.NumericOID: types.Decimal(0),
	pgtype.Float8OID: types.Double, pgtype.BoolOID: types.Bool, pgtype.TextOID: types.Text, pgtype.VarcharOID: types.Text,
	pgtype.TimestamptzOID: types.Timestamp, pgtype.DateOID: types.Date, pgtype.IntervalOID: types.Interval,
}

// Plain returns what Decode has given for a use that has a type of its own, such as a column: an array as a []any, and a date or an interval as text.
func Plain(argument any) any {
	stored, ok := argument.(govalue.Stored)
	if !ok {
		return argument
	} else if stored.Type.IsNested() {
		return govalue.To(stored.Type, stored.Value)
	}
	return string(convert.Append(nil, stored.Type, stored.Value))
}
