package pgvalue

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// epoch is when PostgreSQL's times count from, in microseconds since 1970.
const epoch = 946_684_800_000_000

// AppendField appends a value after its length, as a row or an array holds it. Values are those of streamsql.Row.Values, except that
// JSON is its text. In binary, a value must be of the given type, unless that is text.
func AppendField(out []byte, oid OID, isBinary bool, value any) []byte {
	out = append(out, 0xff, 0xff, 0xff, 0xff)
	if start := len(out); value != nil {
		if isBinary {
			out = appendBinary(out, oid, value)
		} else {
			out = AppendText(out, oid, value)
		}
		binary.BigEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	}
	return out
}

// AppendText appends a value that is not NULL as PostgreSQL prints it.
func AppendText(out []byte, oid OID, value any) []byte {
	if oid == pgtype.IntervalOID {
		return appendInterval(out, intervalOf(value))
	}
	switch v := value.(type) {
	case string:
		return append(out, v...)
	case int64:
		return strconv.AppendInt(out, v, 10)
	case float64:
		return appendFloat(out, v)
	case bool:
		return append(out, strconv.FormatBool(v)[0])
	case decimal.Decimal:
		return append(out, v.StringFixed(-v.Exponent())...)
	case time.Time:
		if oid == pgtype.DateOID {
			return v.AppendFormat(out, time.DateOnly)
		}
		return v.AppendFormat(out, "2006-01-02 15:04:05.999999-07")
	case time.Duration:
		return appendInterval(out, intervalOf(v))
	case []any:
		return appendArray(out, ElementOf(oid), v)
	}
	return fmt.Append(out, value)
}

func appendFloat(out []byte, f float64) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(out, "Infinity"...)
	case math.IsInf(f, -1):
		return append(out, "-Infinity"...)
	case size >= 1e15 || size < 1e-4 && f != 0:
		return strconv.AppendFloat(out, f, 'e', -1, 64)
	}
	return strconv.AppendFloat(out, f, 'f', -1, 64)
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendArray(out []byte, element OID, values []any) []byte {
	out = append(out, '{')
	for i, value := range values {
		if i > 0 {
			out = append(out, ',')
		}
		if value == nil {
			out = append(out, "NULL"...)
			continue
		}
		start := len(out)
		out = AppendText(out, element, value)
		if text := out[start:]; len(text) == 0 || bytes.EqualFold(text, []byte("null")) || bytes.ContainsAny(text, "{},\"\\ \t\n\r\v\f") {
			out = append(out[:start], `"`+arrayEscapes.Replace(string(text))+`"`...)
		}
	}
	return append(out, '}')
}

// intervalOf takes a Duration, or the engine's text for what no Duration holds.
func intervalOf(value any) pgtype.Interval {
	var months, rest int64
	switch v := value.(type) {
	case time.Duration:
		rest = v.Microseconds()
	case string:
		if plain, err := convert.Parse(types.Interval, v); err == nil {
			rest = plain.N
		} else if mixed, err := convert.Parse(types.Months, v); err == nil {
			months, rest = convert.SplitMonths(mixed.N)
		}
	}
	return pgtype.Interval{Months: int32(months), Days: int32(rest / convert.Day), Microseconds: rest % convert.Day}
}

func appendInterval(out []byte, v pgtype.Interval) []byte {
	start, afterNegative := len(out), false
	sign := func(n int64) int64 {
		if len(out) > start {
			out = append(out, ' ')
		}
		if n < 0 {
			out = append(out, '-')
		} else if afterNegative {
			out = append(out, '+')
		}
		afterNegative = n < 0
		return max(n, -n)
	}
	for i, count := range [...]int32{v.Months / 12, v.Months % 12, v.Days} {
		if count != 0 {
			size := sign(int64(count))
			out = append(strconv.AppendInt(out, size, 10), [...]string{" year", " mon", " day"}[i]...)
			if count != 1 {
				out = append(out, 's')
			}
		}
	}
	if v.Microseconds != 0 || len(out) == start {
		clock := time.UnixMicro(sign(v.Microseconds)).UTC()
		out = clock.AppendFormat(out, "15:04:05.999999")
	}
	return out
}

func appendBinary(out []byte, oid OID, value any) []byte {
	order := binary.BigEndian
	switch oid {
	case pgtype.BoolOID:
		if value.(bool) {
			return append(out, 1)
		}
		return append(out, 0)
	case pgtype.Int2OID:
		return order.AppendUint16(out, uint16(value.(int64)))
	case pgtype.Int4OID, pgtype.OIDOID:
		return order.AppendUint32(out, uint32(value.(int64)))
	case pgtype.Int8OID:
		return order.AppendUint64(out, uint64(value.(int64)))
	case pgtype.Float8OID:
		return order.AppendUint64(out, math.Float64bits(value.(float64)))
	case pgtype.TimestamptzOID:
		return order.AppendUint64(out, uint64(value.(time.Time).UnixMicro()-epoch))
	case pgtype.DateOID:
		return order.AppendUint32(out, uint32((value.(time.Time).UnixMicro()-epoch)/convert.Day))
	case pgtype.IntervalOID:
		v := intervalOf(value)
		return order.AppendUint32(order.AppendUint32(order.AppendUint64(out, uint64(v.Microseconds)), uint32(v.Days)), uint32(v.Months))
	case pgtype.NumericOID:
		v := value.(decimal.Decimal)
		number := pgtype.Numeric{Int: v.Coefficient(), Exp: v.Exponent(), Valid: true}
		out, _ = pgtype.NumericCodec{}.PlanEncode(nil, oid, pgtype.BinaryFormatCode, number).Encode(number, out) // Every DECIMAL fits.
		return out
	}
	if element := ElementOf(oid); element != 0 {
		return appendBinaryArray(out, element, value.([]any))
	}
	return AppendText(out, oid, value)
}

func appendBinaryArray(out []byte, element OID, values []any) []byte {
	header := []uint32{1, 0, element, uint32(len(values)), 1} // dimensions, any NULL, type, length, first index
	if len(values) == 0 {
		header = []uint32{0, 0, element}
	}
	for _, value := range values {
		if value == nil {
			header[1] = 1
		}
	}
	for _, word := range header {
		out = binary.BigEndian.AppendUint32(out, word)
	}
	for _, value := range values {
		out = AppendField(out, element, true, value)
	}
	return out
}
