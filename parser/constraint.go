package parser

import (
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// constraints reads any of NULL, NOT NULL, DEFAULT and PRIMARY KEY after a column's type.
func (p *parser) constraints(column *ast.ColumnDef, kind string, key *[]ast.Name) {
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
		case p.primaryKey(kind, *key):
			*key = []ast.Name{column.Name}
		default:
			return
		}
	}
}

// primaryKey reads the words PRIMARY KEY if they are there.
func (p *parser) primaryKey(kind string, earlier []ast.Name) bool {
	switch pos := p.pos(); {
	case !p.acceptPair("PRIMARY", "KEY"):
		return false
	case kind != "RELATION" && kind != "TABLE":
		panic(diag.Errorf(pos, "only a TABLE or a RELATION has a PRIMARY KEY").
			WithHint("for the latest row of each key in a stream, use the window [PARTITION BY key ROWS 1]"))
	case earlier != nil:
		panic(repeated(pos, "PRIMARY KEY").WithHint("for a key of several columns, write PRIMARY KEY (a, b) after them"))
	}
	return true
}

// upsert reads the ON CONFLICT of an INSERT if it is there.
func (p *parser) upsert() *ast.Upsert {
	upsert := &ast.Upsert{Pos: p.pos()}
	if !p.acceptPair("ON", "CONFLICT") {
		return nil
	}
	if p.at("(") {
		upsert.Key = p.columnNames()
	}
	if p.expect("DO"); p.accept("NOTHING") {
		return upsert
	}
	if !p.acceptPair("UPDATE", "SET") {
		panic(p.expected("NOTHING or UPDATE SET"))
	}
	upsert.Set, upsert.Where = list(p, p.assignment), p.condition("WHERE")
	return upsert
}
