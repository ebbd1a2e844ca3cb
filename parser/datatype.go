package parser

import (
	"cmp"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

const (
	typeNames = "INT INTEGER BIGINT SMALLINT DOUBLE REAL FLOAT DECIMAL NUMERIC TEXT CHAR VARCHAR STRING BOOLEAN DATE TIMESTAMP INTERVAL ARRAY STRUCT JSON"
	typesHint = "the types are INT, DOUBLE, DECIMAL(p,s), TEXT, BOOLEAN, DATE, TIMESTAMP, INTERVAL, JSON, ARRAY<T>, ROW(name T, …), MAP<K, V> and REF(table)"
)

// typeNamed returns the type that a word in upper case names by itself, or types.Unknown.
func typeNamed(key string) types.Type {
	switch key {
	case "INT", "INTEGER", "BIGINT", "SMALLINT", "TINYINT", "INT2", "INT4", "INT8":
		return types.Int
	case "DOUBLE", "REAL", "FLOAT", "FLOAT4", "FLOAT8":
		return types.Double
	case "DECIMAL", "NUMERIC":
		return types.Decimal(types.QuotientScale)
	case "TEXT", "CHAR", "CHARACTER", "VARCHAR", "STRING", "BYTE":
		return types.Text
	case "BOOLEAN", "BOOL":
		return types.Bool
	case "TIMESTAMP", "TIMESTAMPTZ", "TIMESTAMP_LTZ", "DATETIME":
		return types.Timestamp
	case "DATE":
		return types.Date
	case "INTERVAL":
		return types.Interval
	}
	return types.Unknown
}

// columnType reads the type after a column's name, which some declarations leave out.
func (p *parser) columnType() types.Type {
	if p.at(",") || p.at(")") {
		return types.Unknown
	}
	return p.dataType()
}

// plainType reads a type that is not nested.
func (p *parser) plainType() types.Type {
	if p.accept("REF") {
		p.expect("(")
		table := p.name("a table's name")
		p.expect(")")
		return types.Type{Kind: types.KindRef, Table: table.Key()}
	}
	named := typeNamed(p.tok.key)
	if named == types.Unknown {
		panic(p.unknownType())
	}
	switch p.take().key {
	case "DOUBLE":
		p.accept("PRECISION")
	case "CHAR", "CHARACTER":
		p.accept("VARYING")
	case "INTERVAL":
		if p.acceptPair("YEAR", "TO") {
			p.expect("MONTH")
			return types.Months
		}
	}
	if p.accept("(") {
		if named.Kind == types.KindDecimal {
			named = p.decimalDigits()
		} else {
			p.typeParameter() // A length or a precision changes nothing that is stored.
		}
		p.expect(")")
	}
	if named == types.Timestamp && (p.acceptPair("WITH", "TIME") || p.acceptPair("WITHOUT", "TIME")) {
		p.expect("ZONE")
	}
	return named
}

// castTo reads the type of a cast, where the p of TIMESTAMP(p) counts.
func (p *parser) castTo(cast *ast.Cast) *ast.Cast {
	if digits := p.after(p.next); typeNamed(p.tok.key) == types.Timestamp && p.next.key == "(" {
		cast.Digits = number(p.posAt(digits.offset), cmp.Or(digits.text, "0"))
	}
	if cast.Type = p.dataType(); cast.Type.IsNested() {
		cast.Digits = nil
	}
	return cast
}

func (p *parser) unknownType() *diag.Error {
	if p.tok.kind != wordToken || p.tok.isReserved() {
		return p.expected("a type")
	}
	err := diag.Errorf(p.pos(), "unknown type %s", diag.Quote(p.tok.text))
	if p.at("TIME") {
		return err.WithHint("use TIMESTAMP, or INTERVAL for the time since midnight")
	}
	err.Hint = cmp.Or(dialectHint(p.prev, p.tok, p.next), spellingHint(p.tok, typeNames), typesHint)
	return err
}

// decimalDigits reads the inside of DECIMAL(p) or DECIMAL(p,s).
func (p *parser) decimalDigits() types.Type {
	decimal, pos := types.Decimal(0), p.pos()
	if decimal.Precision = p.typeParameter(); decimal.Precision == 0 {
		panic(diag.Errorf(pos, "a DECIMAL's precision must be at least 1"))
	}
	if p.accept(",") {
		pos = p.pos()
		decimal.Scale = p.typeParameter()
	}
	if decimal.Scale > decimal.Precision {
		panic(diag.Errorf(pos, "the scale %d is more than the precision %d", decimal.Scale, decimal.Precision).
			WithHint("DECIMAL(p,s) has p digits in all, s of them after the point"))
	}
	if decimal.Scale > types.MaxScale {
		panic(diag.Errorf(pos, "a DECIMAL's scale can be at most %d", types.MaxScale))
	}
	return decimal
}

func (p *parser) typeParameter() int {
	n, err := strconv.ParseInt(p.tok.text, 10, 32)
	if err != nil {
		panic(p.expected("a whole number from 0 to 2147483647"))
	}
	p.take()
	return int(n)
}
