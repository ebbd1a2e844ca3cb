package parser

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

type endpointSyntax struct {
	URI     part[location] `parser:"@@"`
	Options *optionsSyntax `parser:"@@?"`
}

type optionsSyntax struct {
	List []part[ast.Option] `parser:"'WITH' '(' @@ (',' @@)* ')'"`
}

// endpoint returns the URI with its own options and any that come later in the statement.
func (s endpointSyntax) endpoint(later *optionsSyntax) ast.Endpoint {
	endpoint := ast.Endpoint{Pos: s.URI.value().Pos, URI: s.URI.value().Text}
	seen := map[string]bool{}
	for _, options := range []*optionsSyntax{s.Options, later} {
		if options == nil {
			continue
		}
		for _, item := range options.List {
			option := item.value()
			if seen[option.Name.Key()] {
				panic(repeated(option.Name.Pos, "the option "+diag.Quote(option.Name.Text)))
			}
			seen[option.Name.Key()] = true
			endpoint.Options = append(endpoint.Options, option)
		}
	}
	return endpoint
}

// option reads "name = value".
func (p *parser) option() ast.Option {
	var option ast.Option
	if p.tok.kind == stringToken {
		option.Name = p.quotedText("an option's name")
	} else {
		option.Name = p.anyName("an option's name")
	}
	p.expect("=")
	start := p.pos()
	switch {
	case p.tok.kind == stringToken || p.tok.kind == quotedToken:
		option.Value = p.take().unquoted()
		option.Duration, _ = durationOfText(start, option.Value) // Most text is no duration.
	case p.tok.kind == parameterToken:
		option.Value = p.textParameter("an option").Text
		option.Duration, _ = durationOfText(start, option.Value)
	case p.tok.kind == wordToken && !p.atIntervalLiteral():
		option.Value = strings.ToLower(p.take().text)
	case p.tok.kind == numberToken && p.next.kind != wordToken:
		option.Value = p.take().text
		option.Duration, _ = newDuration(start, option.Value, ast.NoUnit) // Nor is a fraction.
	case startsDuration(p.tok):
		option.Duration = p.duration()
		option.Value = p.spanFrom(start).Text()
	default:
		panic(p.expected("the option's value"))
	}
	return option
}
