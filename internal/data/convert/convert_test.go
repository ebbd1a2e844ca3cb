package convert

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
)

var money = types.Type{Kind: types.KindDecimal, Precision: 6, Scale: 2}

// matches reports whether a result is the wanted text, or an error with the words after a "!".
func matches(got []byte, err error, want string) bool {
	if words, isError := strings.CutPrefix(want, "!"); isError {
		return err != nil && strings.Contains(err.Error(), words)
	}
	return err == nil && string(got) == want
}

var parseTests = []struct {
	t          types.Type
	text, want string
}{
	{types.Text, " a ", " a "},
	{types.Int, " +12\t", "12"},
	{types.Int, "-9223372036854775808", "-9223372036854775808"},
	{types.Int, "9223372036854775808", "!overflows INT"},
	{types.Int, "1.5", "!DECIMAL or DOUBLE"},
	{types.Int, "0x10", "!cannot read '0x10' as INT"},
	{types.Int, "1_000", "!cannot read"},
	{types.Int, "", "!cannot read"},
	{types.Int, "\x1b[2J", `!'\x1b[2J'`},
	{money, "1.005", "1.01"},
	{money, "-.5", "-0.50"},
	{money, "-0.001", "0.00"},
	{money, "12e2", "1200.00"},
	{money, "9999.995", "!overflows DECIMAL(6,2)"},
	{money, "1e99999999999999999999", "!out of range"},
	{money, "1e-99999999999999999999", "0.00"},
	{money, ".", "!cannot read"},
	{money, "1e", "!cannot read"},
	{money, "NaN", "!cannot read"},
	{types.Double, "2.0", "2"},
	{types.Double, "-0", "0"},
	{types.Double, "0.000001", "0.000001"},
	{types.Double, "0.0000001", "1e-7"},
	{types.Double, "1e20", "100000000000000000000"},
	{types.Double, "1E21", "1e+21"},
	{types.Double, "nan", "NaN"},
	{types.Double, "-inf", "-Infinity"},
	{types.Double, "Infinity", "Infinity"},
	{types.Double, "1e999", "!out of range"},
	{types.Double, "0x1p3", "!cannot read"},
	{types.Double, "1_0", "!cannot read"},
	{types.Bool, "YES", "true"},
	{types.Bool, " f", "false"},
	{types.Bool, "2", "!true or false"},
	{types.Timestamp, "2026-01-02 03:04", "2026-01-02T03:04:00Z"},
	{types.Interval, "90 seconds", "90 seconds"},
	{types.Interval, "1 Hour 30min", "90 minutes"},
	{types.Interval, "1 day -01:00:00", "23 hours"},
	{types.Interval, "-1.5s", "-1500 milliseconds"},
	{types.Interval, "60", "1 minute"},
	{types.Interval, "0:00", "0 seconds"},
	{types.Interval, "-9223372036854775808 us", "-9223372036854775808 microseconds"},
	{types.Interval, "99999999 weeks", "!out of range"},
	{types.Interval, "1 fortnight", "!microsecond to week"},
	{types.Interval, "1 month", "!no fixed length"},
	{types.Months, "1.5 years -36h", "1 year 6 months -1 day -12 hours"},
	{types.Months, "10001 years", "!10,000 years"},
	{types.Date, "2024-02-29 23:00-05:00", "2024-02-29"},
	{types.Date, "2023-02-29", "!as DATE"},
	{types.Interval, "1 hour 30", "!cannot read"},
	{types.Interval, "", "!cannot read"},
}

func TestParse(t *testing.T) {
	for _, test := range parseTests {
		v, err := Parse(test.t, test.text)
		if got := Append(nil, test.t, v); !matches(got, err, test.want) {
			t.Errorf("%q as %s = %s, %v; want %s", test.text, test.t, got, err, test.want)
		}
	}
}

func FuzzParsedValuesReadBack(f *testing.F) {
	for _, test := range parseTests {
		f.Add(test.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, as := range []types.Type{types.Int, money, types.Decimal(30), types.Double, types.Bool, types.Timestamp, types.Interval} {
			v, err := Parse(as, text)
			if err != nil {
				continue
			}
			printed := string(Append(nil, as, v))
			if again, err := Parse(as, printed); err != nil || again != v {
				t.Errorf("%q as %s prints as %q, which reads as %v, %v", text, as, printed, again, err)
			}
		}
	})
}

var commonForms = []struct {
	t    types.Type
	text string
}{
	{types.Int, "1234567"},
	{money, "1234.5"},
	{types.Double, "1234.567"},
	{types.Bool, "false"},
	{types.Timestamp, "2026-01-02T03:04:05.678Z"},
	{types.Interval, "90 seconds"},
}

func TestCommonFormsDoNotAllocate(t *testing.T) {
	buf := make([]byte, 0, 64)
	for _, form := range commonForms {
		if count := testing.AllocsPerRun(10, func() {
			v, _ := Parse(form.t, form.text)
			Append(buf, form.t, v)
		}); count > 0 {
			t.Errorf("%s allocates %v times", form.t, count)
		}
	}
}

func BenchmarkCommonForms(b *testing.B) {
	buf := make([]byte, 0, 64)
	for _, form := range commonForms {
		v, _ := Parse(form.t, form.text)
		b.Run("parse "+form.t.String(), func(b *testing.B) {
			for b.Loop() {
				_, _ = Parse(form.t, form.text)
			}
		})
		b.Run("append "+form.t.String(), func(b *testing.B) {
			for b.Loop() {
				Append(buf, form.t, v)
			}
		})
	}
}
