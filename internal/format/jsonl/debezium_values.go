package jsonl

import (
	"encoding/base64"
	"encoding/json"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// isPlaceholder reports whether a value stands for a large one that an update has left as it was.
// Debezium spells its default placeholder to suit the column's type.
func isPlaceholder(value string) bool {
	const (
		text    = "__debezium_unavailable_value"
		binary  = "X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="
		hex     = "5f5f646562657a69756d5f756e617661696c61626c655f76616c7565"
		uuid    = "b68a35a7-17ad-35b3-af2a-ae46edb4545a"
		numbers = "[95,95,100,101,98,101,122,105,117,109,95,117,110,97,118,97,105,108,97,98,108,101,95,118,97,108,117,101]"
		longest = 1024 // with one number on each indented line
	)
	if len(value) < len(text) || len(value) > longest {
		return false
	}
	if value[0] == '[' || value[0] == '{' {
		value = strings.Join(strings.Fields(value), "")
	}
	switch value {
	case text, binary, hex, numbers, `["` + text + `"]`, `["` + binary + `"]`, `["` + hex + `"]`, `["` + uuid + `"]`, `{"` + text + `":"` + text + `"}`:
		return true
	}
	return false
}

// connectSchema is Kafka Connect's description of a value.
type connectSchema struct {
	Type, Name, Field string
	Parameters        struct{ Scale json.Number }
	Fields            []connectSchema
}

// meaning is what a logical type stands for, however it is spelled.
type meaning uint8

const (
	plainValue meaning = iota
	aDate
	wallTimestamp
	zonedTimestamp
	timeOfDay
	aDuration
	aDecimal
)

// logicalType says how to read a column's values. Its zero value is for one that no schema describes.
type logicalType struct {
	meaning
	schema *connectSchema
	nanos  int64 // in the unit that it counts; 0 if it is spelled as text
}

func logicalTypeOf(schema *connectSchema) logicalType {
	of := func(m meaning, unit time.Duration) logicalType { return logicalType{m, schema, int64(unit)} }
	switch schema.Name {
	case "io.debezium.time.Date", "org.apache.kafka.connect.data.Date":
		return of(aDate, 24*time.Hour)
	case "io.debezium.time.IsoDate":
		return of(aDate, 0)
	case "io.debezium.time.Timestamp", "org.apache.kafka.connect.data.Timestamp":
		return of(wallTimestamp, time.Millisecond)
	case "io.debezium.time.MicroTimestamp":
		return of(wallTimestamp, time.Microsecond)
	case "io.debezium.time.NanoTimestamp":
		return of(wallTimestamp, time.Nanosecond)
	case "io.debezium.time.IsoTimestamp":
		return of(wallTimestamp, 0)
	case "io.debezium.time.ZonedTimestamp":
		return of(zonedTimestamp, 0)
	case "io.debezium.time.Time", "org.apache.kafka.connect.data.Time":
		return of(timeOfDay, time.Millisecond)
	case "io.debezium.time.MicroTime":
		return of(timeOfDay, time.Microsecond)
	case "io.debezium.time.NanoTime":
		return of(timeOfDay, time.Nanosecond)
	case "io.debezium.time.ZonedTime", "io.debezium.time.IsoTime":
		return of(timeOfDay, 0)
	case "io.debezium.time.MicroDuration":
		return of(aDuration, time.Microsecond)
	case "io.debezium.time.NanoDuration":
		return of(aDuration, time.Nanosecond)
	case "org.apache.kafka.connect.data.Decimal", "io.debezium.data.VariableScaleDecimal":
		return of(aDecimal, 0)
	}
	return of(plainValue, 0)
}

// logicalReader reads the values whose JSON does not say what they mean.
type logicalReader struct {
	config *decode.Config
	clock  convert.WallClock
	schema string        // the text of the last one, which the next event is likely to repeat
	types  []logicalType // that it gives each field
}

func newLogicalReader(config *decode.Config) logicalReader {
	return logicalReader{config: config, clock: convert.NewWallClock(config.TimeZone), types: make([]logicalType, len(config.Fields))}
}

// useSchema takes the types from an envelope's schema, which is empty if it has none.
func (r *logicalReader) useSchema(text string) decode.Problem {
	if text == r.schema {
		return decode.Problem{}
	}
	var envelope connectSchema
	if text != "" && json.Unmarshal([]byte(text), &envelope) != nil {
		return decode.Problem{Cause: "the schema is not one of Kafka Connect", Hint: "it needs an array of objects under fields, each with a field, a type and perhaps a name"}
	}
	r.schema = strings.Clone(text)
	clear(r.types)
	for _, image := range envelope.Fields {
		if image.Field == "before" || image.Field == "after" {
			r.describe(image.Fields)
		}
	}
	return decode.Problem{}
}

// describe sets the types of the fields that are in an image. A name with dots is a path.
func (r *logicalReader) describe(image []connectSchema) {
	for i, field := range r.config.Fields {
		for within, path := image, field.Name; ; {
			if found := schemaNamed(within, path); found != nil {
				r.types[i] = logicalTypeOf(found)
				break
			}
			first, rest, isPath := strings.Cut(path, ".")
			parent := schemaNamed(within, first)
			if !isPath || parent == nil {
				break
			}
			within, path = parent.Fields, rest
		}
	}
}

// schemaNamed returns the member that is the best match for a name, or nil.
func schemaNamed(members []connectSchema, name string) (found *connectSchema) {
	loose := decode.LooseName(name)
	for i := range members {
		switch key := members[i].Field; {
		case key == name:
			return &members[i]
		case strings.EqualFold(key, name), found == nil && decode.LooseName(key) == loose:
			found = &members[i]
		}
	}
	return found
}

// convert reads the text of a field's value, whose JSON starts with the byte first. It reports false
// if the value is to be read as in any other JSON.
func (r *logicalReader) convert(field int, first byte, text string) (_ types.Value, converted bool, _ error) {
	logical, to := r.types[field], r.config.Fields[field].Type
	isNumber, isTime := first == '-' || '0' <= first && first <= '9', to == types.Timestamp || to == types.Date || to == types.Interval
	switch {
	case first == '{' && (logical.meaning == aDecimal || logical.schema == nil && to.IsNumber()):
		var scaled struct {
			Scale json.Number
			Value string
		}
		if json.Unmarshal([]byte(text), &scaled) != nil || scaled.Value == "" {
			return types.Value{}, false, misfit(text, "a decimal", "")
		}
		value, err := decimalOf(scaled.Value, scaled.Scale, to)
		return value, true, err
	case logical.meaning == aDecimal && first == '"':
		value, err := decimalOf(text, logical.schema.Parameters.Scale, to)
		return value, true, err
	case logical.meaning == plainValue || logical.meaning == aDecimal:
		return types.Value{}, false, r.checkPlain(logical.schema, to, isNumber, text)
	case isTime && (to == types.Interval) != (logical.meaning == timeOfDay || logical.meaning == aDuration):
		return types.Value{}, false, diag.Errorf(diag.Pos{}, "a value of %s is no %s", logical.schema.Name, to).
			WithHint("declare a date or a timestamp as TIMESTAMP, and a time of day or a duration as INTERVAL or TEXT")
	case isTime, to == types.Text && isNumber:
		value, err := r.timeOf(logical, to, text)
		return value, true, err
	}
	return types.Value{}, false, nil
}

// checkPlain refuses a value that has no logical type, if it could be one that has lost it.
func (r *logicalReader) checkPlain(schema *connectSchema, to types.Type, isNumber bool, text string) error {
	const sendSchemas = "have the connector send schemas (value.converter.schemas.enable = true)"
	switch {
	case isNumber && (to == types.Timestamp || to == types.Date) && r.config.TimeFormat == "":
		return diag.Errorf(diag.Pos{}, "no schema gives the unit of %s", diag.Excerpt(text)).WithHint(sendSchemas + ", or set time_format = 'epoch_ms' or the like")
	case isNumber && to == types.Interval:
		return diag.Errorf(diag.Pos{}, "no schema gives the unit of %s", diag.Excerpt(text)).WithHint(sendSchemas + ", or declare the column as INT")
	case isNumber || !to.IsNumber():
		return nil
	case schema != nil && schema.Type == "bytes":
		return misfit(text, to.String(), "the schema says that it is bytes; declare the column as TEXT")
	case schema != nil || r.config.DecimalSeparator != 0 || len(text)%4 != 0 || text == "":
		return nil
	}
	// Digits alone are the base64 of very few integers, all negative, so a column that is in base64 shows it by others.
	if _, isInt := convert.ParseInt(text); isInt && to == types.Int {
		return nil
	}
	if _, err := base64.StdEncoding.DecodeString(text); err != nil {
		return nil //nolint:nilerr // It is no base64, so it has one meaning at most.
	}
	return diag.Errorf(diag.Pos{}, "%s may be a decimal in base64, and no schema gives its scale", diag.Quote(text)).
		WithHint(sendSchemas + "; or give it decimal.handling.mode = string, and say so here with decimal_separator = '.'")
}

func misfit(text, what, hint string) error {
	return diag.Errorf(diag.Pos{}, "cannot read %s as %s", diag.Quote(text), what).WithHint("%s", hint)
}

// decimalOf reads digits that are in base64, big-endian and in two's complement.
func decimalOf(encoded string, scaleText json.Number, to types.Type) (types.Value, error) {
	const mostBytes, largestScale = 4096, 16383 // keep the arithmetic quick
	bytes, err := base64.StdEncoding.DecodeString(encoded)
	if err != nil || len(bytes) == 0 || len(bytes) > mostBytes {
		return types.Value{}, misfit(encoded, "a decimal in base64", "")
	}
	scale, err := strconv.Atoi(string(scaleText))
	if err != nil || scale > largestScale || scale < -largestScale {
		return types.Value{}, misfit(string(scaleText), "the scale of a decimal", "")
	}
	digits := new(big.Int).SetBytes(bytes)
	if bytes[0] >= 0x80 {
		digits.Sub(digits, new(big.Int).Lsh(big.NewInt(1), uint(8*len(bytes))))
	}
	number, power := new(big.Rat), new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(max(scale, -scale))), nil)
	if scale < 0 {
		number.SetInt(digits.Mul(digits, power))
	} else {
		number.SetFrac(digits, power)
	}
	if to == types.Int && number.IsInt() {
		scale = 0
	}
	return convert.Parse(to, number.FloatString(max(scale, 0)))
}

// timeOf reads a date, a time or a duration.
func (r *logicalReader) timeOf(logical logicalType, to types.Type, text string) (types.Value, error) {
	micros, ok := logical.micros(text)
	if !ok {
		return types.Value{}, misfit(text, logical.schema.Name, "if it is out of range, as infinity is, declare the column as what it is sent as: INT or TEXT")
	}
	switch {
	case to == types.Timestamp && logical.meaning != zonedTimestamp:
		if micros = r.clock.Instant(micros); !convert.IsTimestamp(micros) {
			return types.Value{}, misfit(text, to.String(), "")
		}
	case to == types.Date:
		micros -= convert.SinceMultiple(micros, convert.Day)
	case to != types.Text:
	case logical.meaning == aDate:
		return types.Value{S: time.UnixMicro(micros).UTC().Format(time.DateOnly)}, nil
	case logical.meaning == wallTimestamp:
		return types.Value{S: time.UnixMicro(micros).UTC().Format("2006-01-02T15:04:05.999999")}, nil
	default:
		return types.Value{S: clockText(micros)}, nil
	}
	return types.Value{N: micros}, nil
}

// micros returns the microseconds since 1970 or since midnight, or of a duration.
func (l logicalType) micros(text string) (micros int64, ok bool) {
	count, isCount := convert.ParseInt(text)
	switch perUnit := l.nanos / 1000; {
	case l.nanos == 0 && l.meaning == timeOfDay:
		at, err := time.Parse("15:04:05Z07:00", text)
		if err != nil { // Java leaves out seconds that are zero.
			at, err = time.Parse("15:04Z07:00", text)
		}
		return convert.SinceMultiple(at.UnixMicro(), (24 * time.Hour).Microseconds()), err == nil
	case l.nanos == 0:
		value, err := convert.Parse(types.Timestamp, strings.TrimSuffix(text, "Z"))
		return value.N, err == nil
	case !isCount || perUnit > 0 && (count > math.MaxInt64/perUnit || count < -math.MaxInt64/perUnit):
		return 0, false
	case perUnit == 0:
		micros = time.Unix(0, count).UnixMicro()
	default:
		micros = count * perUnit
	}
	return micros, l.meaning == timeOfDay || l.meaning == aDuration || convert.IsTimestamp(micros)
}

// clockText spells a length of time in hours, minutes and seconds. MySQL's TIME may be negative, or
// longer than a day.
func clockText(micros int64) string {
	sign, hour := "", time.Hour.Microseconds()
	if micros < 0 {
		sign, micros = "-", -micros
	}
	if micros < 10*hour {
		sign += "0"
	}
	return sign + strconv.FormatInt(micros/hour, 10) + time.UnixMicro(micros%hour).UTC().Format(":04:05.999999")
}
