package parser

import (
	"slices"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Template is a statement without the values that are likely to differ from one use to the next.
type Template struct {
	Text string
	Args []any // those that were given, and then the values that have been taken out
	Uses int   // of parameters, in Text
}

// TemplateOf puts parameters in place of the numbers and strings that a SELECT compares with, or that an INSERT lists. It reports
// false for any other text, or if some parameter has no value. It checks nothing else.
func TemplateOf(text string, args []any) (_ Template, ok bool) {
	prev := scan(text, 0)
	if prev.key != "SELECT" && prev.key != "INSERT" && prev.key != "WITH" {
		return Template{}, false
	}
	var out strings.Builder
	template, inserts, copied, depth := Template{Args: slices.Clip(args)}, prev.key == "INSERT", 0, 0
	for t := scan(text, prev.end()); t.kind != endToken; prev, t = t, scan(text, t.end()) {
		switch {
		case t.key == "(":
			depth++
		case t.key == ")":
			depth--
		case t.kind == parameterToken:
			if n, err := strconv.Atoi(t.text[1:]); err != nil || n > len(args) {
				return Template{}, false
			}
			template.Uses++
		case inserts && depth == 1 && (prev.key == "(" || prev.key == ",") || !inserts && slices.Contains(comparers, prev.key):
			if value, last := valueAt(text, t); value != nil && slices.Contains(closers, followerOf(text, last)) {
				template.Args, template.Uses = append(template.Args, value), template.Uses+1
				out.WriteString(text[copied:t.offset] + " $" + strconv.Itoa(len(template.Args)) + " ")
				t, copied = last, last.end()
			}
		}
	}
	if template.Text = text; copied > 0 {
		template.Text = out.String() + text[copied:]
	}
	return template, true
}

var (
	comparers = []string{"=", "<>", "<", "<=", ">", ">="}
	closers   = []string{",", ")", ";", "AND", "OR", "GROUP", "ORDER", "LIMIT"}
)

func followerOf(text string, t token) string {
	if next := scan(text, t.end()); next.kind != endToken {
		return next.key
	}
	return ";"
}

// valueAt returns the value of the literal that starts with a token, and its last token; or nil.
func valueAt(text string, t token) (value any, last token) {
	sign := ""
	if t.key == "-" {
		sign, t = "-", scan(text, t.end())
	}
	if t.kind == stringToken && sign == "" {
		return t.unquoted(), t
	} else if t.kind != numberToken {
		return nil, t
	}
	var err error
	switch literal := number(diag.Pos{}, t.text); literal.Kind {
	case types.KindInt:
		value, err = strconv.ParseInt(sign+literal.Text, 10, 64)
	case types.KindDecimal:
		value, err = decimal.NewFromString(sign + literal.Text)
	}
	if err != nil {
		return nil, t
	}
	return value, t
}
