package parser

import (
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/host/govalue"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// parameter reads $n, and gives it its value. The value is never scanned as SQL.
func (p *parser) parameter() *ast.Parameter {
	pos, text := p.pos(), p.take().text
	number, err := strconv.Atoi(text[1:])
	if p.unbound && err == nil && number >= 1 && number <= maxListItems && (number > len(p.args) || p.args[number-1] == nil) {
		if number <= len(p.args) {
			p.argsUsed[number-1] = true
		}
		return &ast.Parameter{Pos: pos, Unbound: number}
	}
	if err != nil || number < 1 || number > len(p.args) {
		panic(diag.Errorf(pos, "no value is given for %s", diag.Excerpt(text)).
			WithHint("parameters count from $1, and a Go program passes their values after the script"))
	}
	parameter := &ast.Parameter{Pos: pos}
	if parameter.Type, parameter.Value, err = govalue.Constant(p.args[number-1]); err != nil {
		panic(diag.At(pos, err))
	}
	p.argsUsed[number-1] = true
	return parameter
}

// boundParameter reads one without whose value there can be no plan.
func (p *parser) boundParameter() *ast.Parameter {
	parameter := p.parameter()
	if parameter.Unbound > 0 {
		panic(diag.Errorf(parameter.Pos, "the plan depends on this value, so it cannot be left for later").
			WithHint("write it out, or run the statement with its values and without preparing it"))
	}
	return parameter
}

// textParameter reads a parameter that stands for a string, such as a file's name.
func (p *parser) textParameter(what string) ast.Name {
	parameter := p.boundParameter()
	if parameter.Type != types.Text || parameter.Value.Null {
		panic(diag.Errorf(parameter.Pos, "this is %s, so its value must be a string", what))
	}
	return ast.Name{Pos: parameter.Pos, Text: parameter.Value.S}
}

// durationParameter reads a parameter that stands for a count, perhaps before a unit, or for a duration.
func (p *parser) durationParameter() *ast.Duration {
	parameter, unit := p.boundParameter(), unitNamed(p.tok.key)
	switch {
	case parameter.Value.Null || parameter.Type != types.Int && parameter.Type != types.Interval:
		panic(diag.Errorf(parameter.Pos, "this is a count or a duration, so its value must be an integer or a time.Duration"))
	case parameter.Type == types.Interval:
		unit = ast.Microsecond
	case unit != ast.NoUnit:
		p.take()
	}
	d, err := newDuration(parameter.Pos, strconv.FormatInt(parameter.Value.N, 10), unit)
	if err != nil {
		panic(err)
	}
	return d
}

func (p *parser) checkArgsUsed() {
	if at := slices.Index(p.argsUsed, false); at >= 0 && !govalue.IsStored(p.args[at]) {
		panic(diag.Errorf(p.posAt(0), "a value is given for $%d, which the script does not use", at+1).WithHint("pass one value for each parameter"))
	}
}
