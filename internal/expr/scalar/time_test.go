package scalar

import (
	"math"
	"testing"
)

func TestTimeArithmetic(t *testing.T) {
	march := at("2026-03-01")
	checkExamples(t, []example{
		{"-", of(march, span("1 day")), "TIMESTAMP 2026-02-28T00:00:00Z"},
		{"-", of(march, "1 hour"), "TIMESTAMP 2026-02-28T23:00:00Z"},
		{"+", of(dec("1.5"), march), "TIMESTAMP 2026-03-01T00:00:01.500Z"},
		{"+", of(march, 0.000001), "TIMESTAMP 2026-03-01T00:00:00.000001Z"},
		{"+", of("2026-03-01", span("1s")), "TIMESTAMP 2026-03-01T00:00:01Z"},
		{"+", of(march, math.MaxInt64), "!out of range"},
		{"+", of(march, math.NaN()), "!out of range"},
		{"+", of(at("9999-12-31"), span("1 day")), "!out of range"},
		{"+", of(march, march), "!cannot apply + to TIMESTAMP and TIMESTAMP"},
		{"-", of(march, "2026-02-28 23:59:59.5"), "DOUBLE 0.5"},
		{"-", of(march, "2026-02-30"), "!no such date"},
		{"-", of(span("1h"), span("30m")), "INTERVAL 30 minutes"},
		{"-", of(span("1h")), "INTERVAL -1 hour"},
		{"*", of(dec("1.5"), span("1h")), "INTERVAL 90 minutes"},
		{"*", of(span("1h"), 0.25), "INTERVAL 15 minutes"},
		{"*", of(span("1h"), math.MaxInt64), "!overflow"},
		{"/", of(span("1s"), 3), "INTERVAL 333333 microseconds"},
		{"/", of(span("1s"), 0.0), "!division by zero"},
	})
}

func TestTimeFunctions(t *testing.T) {
	sunday := at("1967-12-31 13:04:05.678")
	checkExamples(t, []example{
		{"year", of(sunday), "INT 1967"},
		{"quarter", of(sunday), "INT 4"},
		{"month", of(sunday), "INT 12"},
		{"week", of(sunday), "INT 52"},
		{"day", of(sunday), "INT 31"},
		{"hour", of(sunday), "INT 13"},
		{"minute", of(sunday), "INT 4"},
		{"second", of(sunday), "INT 5"},
		{"hour", of("2026-01-01 07:00"), "INT 7"},
		{"hour", of("noon"), "!cannot read 'noon' as TIMESTAMP"},
		{"epoch", of(at("1970-01-01 00:00:01.5")), "DOUBLE 1.5"},
		{"epoch_ms", of(at("1969-12-31 23:59:59.9999")), "INT -1"},
		{"extract", of("DOW", sunday), "INT 0"},
		{"extract", of("isodow", sunday), "INT 7"},
		{"extract", of("doy", sunday), "INT 365"},
		{"extract", of("isoyear", at("2027-01-01")), "INT 2026"},
		{"extract", of("milliseconds", sunday), "INT 5678"},
		{"extract", of("minute", span("90m")), "INT 30"},
		{"extract", of("epoch", span("90m")), "DOUBLE 5400"},
		{"extract", of("year", span("90m")), "!not a field of INTERVAL"},
		{"date_trunc", of("quarter", sunday), "TIMESTAMP 1967-10-01T00:00:00Z"},
		{"date_trunc", of("week", sunday), "TIMESTAMP 1967-12-25T00:00:00Z"},
		{"date_trunc", of("Minute", sunday), "TIMESTAMP 1967-12-31T13:04:00Z"},
		{"date_trunc", of("fortnight", sunday), "!no unit 'fortnight'"},
		{"date_format", of(sunday, "yyyy-MM-dd'T'HH:mm:ss.S"), "TEXT 1967-12-31T13:04:05.6"},
		{"date_format", of(sunday, "%Y"), "!yyyy-MM-dd"},
		{"to_timestamp", of(1700000000.25), "TIMESTAMP 2023-11-14T22:13:20.250Z"},
		{"to_timestamp", of(1700000000000), "!milliseconds"},
		{"to_timestamp", of("2026-01-02"), "TIMESTAMP 2026-01-02T00:00:00Z"},
		{"to_timestamp", of("03/04/2026", "dd/MM/yyyy"), "TIMESTAMP 2026-04-03T00:00:00Z"},
		{"timezone", of("Europe/Paris", at("2026-07-01 10:00")), "TIMESTAMP 2026-07-01T12:00:00Z"},
		{"timezone", of("Paris", sunday), "!unknown time zone 'Paris'"},
	})
}
