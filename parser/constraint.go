package parser

import (
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// constraints reads any of NULL, NOT NULL and DEFAULT after a column's type.
func (p *parser) constraints(column *ast.ColumnDef) {
	for nullsSettled := false; ; {
		switch pos := p.pos(); {
		case p.at("NULL") || p.at("NOT"):
			if nullsSettled {
				panic(repeated(pos, "NULL or NOT NULL"))
			}
			column.NotNull, nullsSettled = p.accept("NOT"), true
			p.expect("NULL")
		case p.accept("DEFAULT"):
			if column.Default != nil {
				panic(repeated(pos, "DEFAULT"))
			}
			column.Default = p.exprAbove(precMembership) // A NOT after it starts NOT NULL.
		default:
			return
		}
	}
}
