package convert

import (
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// An interval of months is one word: its months times 2^restBits, plus the microseconds of its rest.
// So it sorts by months first, and its opposite is that of the word. Checkpoints hold it in this form.
const (
	restBits    = 46
	mostMonths  = 12 * 10_000
	longestRest = 400 * Day

	// NominalMonth is how long a month is taken to be where no date tells.
	NominalMonth = 30 * Day
)

// JoinMonths returns the interval of some months and microseconds.
func JoinMonths(months, rest int64) (types.Value, error) {
	if months < -mostMonths || months > mostMonths || rest < -longestRest || rest > longestRest {
		return types.Value{}, diag.Errorf(diag.Pos{}, "INTERVAL overflow: one with months can have up to 10,000 years, and beside them 400 days").
			WithHint("add the months and the days to a time one after the other")
	}
	return types.Value{N: months<<restBits + rest}, nil
}

// SplitMonths undoes JoinMonths.
func SplitMonths(n int64) (months, rest int64) {
	months = (n + 1<<(restBits-1)) >> restBits
	return months, n - months<<restBits
}

// MonthsIn is Unit for those that are made of months.
func MonthsIn(name string) (months int64, ok bool) {
	switch {
	case isAnyOf(name, "month", "months", "mon", "mons"):
		return 1, true
	case isAnyOf(name, "quarter", "quarters"):
		return 3, true
	case isAnyOf(name, "year", "years", "yr", "yrs", "y"):
		return 12, true
	}
	return 0, false
}

// appendMonths appends each field that is not zero, as in "1 year 2 months 3 days 4.5 seconds".
func appendMonths(buf []byte, n int64) []byte {
	if n == 0 {
		return append(buf, "0 months"...)
	}
	months, rest := SplitMonths(n)
	for _, field := range [...]struct {
		count float64
		name  string
	}{
		{float64(months / 12), " year"}, {float64(months % 12), " month"}, {float64(rest / Day), " day"},
		{float64(rest % Day / Hour), " hour"}, {float64(rest % Hour / Minute), " minute"}, {float64(rest%Minute) / Second, " second"},
	} {
		if field.count == 0 {
			continue
		}
		if buf = append(strconv.AppendFloat(buf, field.count, 'f', -1, 64), field.name...); field.count != 1 && field.count != -1 {
			buf = append(buf, 's')
		}
		buf = append(buf, ' ')
	}
	return buf[:len(buf)-1]
}
