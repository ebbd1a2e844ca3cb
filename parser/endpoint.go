package parser

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

func (p *parser) location() ast.Name { return p.quotedText("a file name or a URI") }

// endpoint reads a URI and its options.
func (p *parser) endpoint() ast.Endpoint {
	uri := p.location()
	endpoint := ast.Endpoint{Pos: uri.Pos, URI: uri.Text}
	p.addOptions(&endpoint)
	return endpoint
}

// addOptions reads "WITH (option, …)" if it is there.
func (p *parser) addOptions(endpoint *ast.Endpoint) {
	if !p.accept("WITH") {
		return
	}
	endpoint.Options = append(endpoint.Options, parenthesized(p, p.option)...)
	seen := map[string]bool{}
	for _, option := range endpoint.Options {
		if seen[option.Name.Key()] {
			panic(repeated(option.Name.Pos, "the option "+diag.Quote(option.Name.Text)))
		}
		seen[option.Name.Key()] = true
	}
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
		option.Value = strings.ToLower(strings.Join(strings.Fields(p.spanFrom(start).Text()), " "))
	default:
		panic(p.expected("the option's value"))
	}
	return option
}
