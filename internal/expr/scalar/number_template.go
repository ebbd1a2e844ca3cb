package scalar

import (
	"regexp"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/decimal"
	"github.com/streamsql/streamsql/internal/data/types"
)

func numberTemplateForms() []form {
	return []form{{names: "to_char", takes: takes(aNumber, aText), gives: types.Text, prepare: func(c *call) error {
		from := c.Params[0]
		return withCompiled(1, noOption, compileNumberTemplate, func(t *numberTemplate, args []types.Value) (types.Value, error) {
			return t.apply(from, args[0])
		})(c)
	}}}
}

// numberTemplate is the part of PostgreSQL's templates for numbers that places digits.
type numberTemplate struct {
	trims                           bool
	prefix, whole, fraction, suffix string
	out                             builder
}

var numberTemplateParts = regexp.MustCompile(`^(FM)?([$€£]?)((?:[09][09,]{0,99})?)(?:\.([09]{1,99}))?(%?)$`)

func compileNumberTemplate(text, _ string) (numberTemplate, error) {
	parts := numberTemplateParts.FindStringSubmatch(strings.NewReplacer("G", ",", "D", ".").Replace(strings.ToUpper(text)))
	if parts == nil || parts[3]+parts[4] == "" {
		return numberTemplate{}, errorf("%s is not a supported template for a number", diag.Quote(text)).
			WithHint("write 9 or 0 for each digit, with commas and a point, as in 'FM999,990.00'")
	}
	return numberTemplate{trims: parts[1] != "", prefix: parts[2], whole: parts[3], fraction: parts[4], suffix: parts[5]}, nil
}

func (t *numberTemplate) apply(from types.Type, v types.Value) (types.Value, error) {
	scale, finite := len(t.fraction), true
	var rounded types.Value
	if from == types.Double {
		rounded, finite = convert.FloatToDecimal(v.Float(), scale, decimal.HalfAwayFromZero)
	} else {
		rounded = decimal.Rescale(v, from.Scale, scale)
	}
	if !finite {
		return textResult(spell(from, v))
	}
	digits, negative := strings.CutPrefix(spell(types.Decimal(scale), rounded), "-")
	whole, fraction, _ := strings.Cut(digits, ".")
	if whole == "0" && scale > 0 {
		whole = ""
	}
	places := len(t.whole) - strings.Count(t.whole, ",")
	if len(whole) > places {
		whole, fraction = strings.Repeat("#", places), strings.Repeat("#", scale)
	}
	var shown []byte
	for _, c := range []byte(t.whole) {
		switch {
		case c == ',' && len(shown) > 0:
			shown = append(shown, c)
		case c != ',' && places <= len(whole):
			shown = append(shown, whole[len(whole)-places])
		case c == '0' || len(shown) > 0:
			shown = append(shown, '0')
		}
		if c != ',' {
			places--
		}
	}
	sign := " "
	if t.out.add(t.prefix); t.trims {
		kept := strings.LastIndexByte(t.fraction, '0') + 1
		sign, fraction = "", fraction[:kept]+strings.TrimRight(fraction[kept:], "0")
		if len(shown)+len(fraction) == 0 {
			shown = []byte("0")
		}
	} else {
		t.out.repeat(" ", int64(len(t.whole)-len(shown)))
	}
	if negative {
		sign = "-"
	}
	t.out.add(sign + string(shown) + "."[:min(scale, 1)] + fraction + t.suffix)
	return t.out.result()
}
