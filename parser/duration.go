package parser

import (
	"math/big"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

const (
	// maxDurationBits leaves room to add a duration to any time.
	maxDurationBits = 62
	// maxAmountLength keeps the arithmetic cheap. No amount that fits needs more characters.
	maxAmountLength = 60
	// longestMonth is in microseconds. It serves only to bound a count of months.
	longestMonth = 31 * 86400e6
)

// unitNamed returns the unit that a word in upper case names, or ast.NoUnit.
func unitNamed(key string) ast.Unit {
	switch strings.TrimSuffix(key, "S") {
	case "MICROSECOND":
		return ast.Microsecond
	case "MILLISECOND":
		return ast.Millisecond
	case "SECOND":
		return ast.Second
	case "MINUTE":
		return ast.Minute
	case "HOUR":
		return ast.Hour
	case "DAY":
		return ast.Day
	case "WEEK":
		return ast.Week
	case "MONTH":
		return ast.Month
	}
	return ast.NoUnit
}

// isForeignUnit reports whether t is a unit elsewhere. After a number, such a word must not pass for
// an alias: "ts + 1 year" would add a second.
func (t token) isForeignUnit() bool {
	switch strings.TrimSuffix(t.key, "S") {
	case "YEAR", "NANOSECOND", "MSEC", "SEC", "HR":
		return true
	}
	return t.key == "MS" || t.key == "MINS"
}

func startsDuration(t token) bool {
	return t.kind == numberToken || t.kind == stringToken || t.kind == parameterToken || t.key == "-" || t.key == "INTERVAL"
}

// atIntervalLiteral tells the keyword INTERVAL from a column of that name.
func (p *parser) atIntervalLiteral() bool {
	return p.at("INTERVAL") && (p.next.kind == stringToken || p.next.kind == numberToken)
}

// duration reads a count or a length of time, in any unit but MONTH.
func (p *parser) duration() *ast.Duration {
	d := p.calendarDuration()
	if d.Unit == ast.Month {
		panic(diag.Errorf(d.Pos, "a month has no fixed length, so only TUMBLE takes MONTH").WithHint("count in days: 30 DAYS"))
	}
	return d
}

// interval reads a duration in an expression. There its text may be any that a cast reads, such as '1 month 2 days' or '01:30:00'.
func (p *parser) interval() ast.Expr {
	pos, text := p.pos(), p.next.unquoted()
	if unit := p.after(p.next); p.at("INTERVAL") && p.next.kind == stringToken && unitNamed(unit.key) == ast.NoUnit && !unit.isForeignUnit() {
		_, notDuration := durationOfText(pos, text)
		for _, t := range []types.Type{types.Interval, types.Months} {
			if _, err := convert.Parse(t, text); notDuration != nil && err == nil {
				p.take()
				return &ast.Literal{Pos: pos, Kind: t.Kind, Text: p.take().unquoted()}
			}
		}
	}
	return p.calendarDuration()
}

// calendarDuration reads 10, 10 SECONDS, '10' SECOND or '10 seconds', the last three also after INTERVAL.
func (p *parser) calendarDuration() *ast.Duration {
	if p.tok.kind == parameterToken {
		return p.durationParameter()
	}
	pos := p.pos()
	negative := p.accept("-")
	needsUnit := p.accept("INTERVAL")
	if p.accept("-") {
		negative = !negative
	}
	if p.tok.kind != numberToken && p.tok.kind != stringToken {
		panic(p.expected("a number or a duration"))
	}
	amount := p.take()
	if amount.kind == numberToken {
		amount.text = strings.ReplaceAll(amount.text, ",", "") // See joinThousands.
	}
	var d *ast.Duration
	var err *diag.Error
	switch unit := unitNamed(p.tok.key); {
	case unit != ast.NoUnit:
		p.take()
		d, err = newDuration(pos, strings.TrimSpace(amount.unquoted()), unit)
	case p.accept("YEAR") || p.accept("YEARS"):
		years := strings.TrimSpace(amount.unquoted())
		if count := exactAmount(years); count != nil {
			years = count.Mul(count, big.NewRat(12, 1)).FloatString(6)
		}
		d, err = newDuration(pos, years, ast.Month)
	case p.tok.isForeignUnit() || needsUnit && amount.kind == numberToken:
		panic(p.expected("a unit").WithHint(unitsHint))
	case amount.kind == stringToken:
		d, err = durationOfText(pos, amount.unquoted())
	default:
		d, err = newDuration(pos, amount.text, ast.NoUnit)
	}
	if err != nil {
		panic(err)
	}
	if negative {
		d.Count = -d.Count
	}
	return d
}

// durationOfText converts "10 seconds" or "1 hour 30 minutes".
func durationOfText(pos diag.Pos, text string) (*ast.Duration, *diag.Error) {
	const mostWords = 2 * int(ast.Month)
	malformed := diag.Errorf(pos, "%s is not a duration", diag.Quote(text)).
		WithHint("write a number and a unit, such as '10 seconds'; " + unitsHint)
	if len(text) > mostWords*maxAmountLength {
		return nil, malformed
	}
	words := strings.Fields(strings.ToUpper(text))
	if len(words) == 0 || len(words)%2 != 0 {
		return nil, malformed
	}
	total, smallest := new(big.Rat), ast.Month
	for i := 0; i < len(words); i += 2 {
		amount, unit := exactAmount(words[i]), unitNamed(words[i+1])
		if amount == nil || unit == ast.NoUnit || unit == ast.Month && len(words) > 2 {
			return nil, malformed
		}
		total.Add(total, amount.Mul(amount, lengthOf(unit)))
		smallest = min(smallest, unit)
	}
	return wholeDuration(pos, total, smallest)
}

func newDuration(pos diag.Pos, number string, unit ast.Unit) (*ast.Duration, *diag.Error) {
	amount := exactAmount(number)
	if amount == nil {
		return nil, diag.Errorf(pos, "%s cannot be a count or a duration", diag.Quote(number)).
			WithHint("write a plain number, such as 10 or 1.5")
	}
	return wholeDuration(pos, amount.Mul(amount, lengthOf(unit)), unit)
}

// exactAmount converts digits with an optional sign and point, and returns nil for anything else.
func exactAmount(number string) *big.Rat {
	if len(number) > maxAmountLength || strings.Trim(number, "+-.0123456789") != "" {
		return nil
	}
	amount, _ := new(big.Rat).SetString(number)
	return amount
}

// lengthOf returns a unit's length in microseconds, or 1 for no unit.
func lengthOf(unit ast.Unit) *big.Rat {
	if unit == ast.Month {
		return big.NewRat(longestMonth, 1)
	}
	return big.NewRat(max(unit.Microseconds(), 1), 1)
}

// wholeDuration expresses a length in the given unit, or in the largest smaller one that divides it.
func wholeDuration(pos diag.Pos, length *big.Rat, unit ast.Unit) (*ast.Duration, *diag.Error) {
	for ; ; unit-- {
		count := new(big.Rat).Quo(length, lengthOf(unit))
		switch {
		case count.IsInt() && length.Num().BitLen() > maxDurationBits:
			return nil, diag.Errorf(pos, "this count or duration is too large")
		case count.IsInt():
			return &ast.Duration{Pos: pos, Count: count.Num().Int64(), Unit: unit}, nil
		case unit == ast.NoUnit:
			return nil, diag.Errorf(pos, "a count must be a whole number").WithHint("for a time, add a unit: 1.5 SECONDS")
		case unit == ast.Month:
			return nil, diag.Errorf(pos, "a number of months must be whole")
		case unit == ast.Microsecond:
			return nil, diag.Errorf(pos, "a duration must be a whole number of microseconds")
		}
	}
}
