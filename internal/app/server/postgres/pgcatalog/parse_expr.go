package pgcatalog

import (
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

type op uint8

const (
	opConstant  op = iota // value, of the type oid
	opParameter           // value is its index
	opColumn              // table.name
	opStar                // table.*
	opCall                // of a function or an operator
	opCast                // to oid
	opCase                // a condition and a result, and so on, and then the last result
	opAnd
	opOr
	opQuantified // args[0] name ANY (args[1]), or ALL if value is false
	opExists
	opScalar // the one value of a query
	opRows   // all of its values, as an array
)

type expr struct {
	op          op
	at          pgsql.Token
	table, name string
	value       any
	oid         pgvalue.OID
	args        []*expr
	query       *query

	// These are for aggregates and window functions.
	isDistinct, isWindow bool
	filter               *expr
	partition            []*expr
	order                []sortKey
}

// The levels of precedence.
const (
	orLevel = iota + 1
	andLevel
	notLevel
	isLevel
	compareLevel
	inLevel
	otherLevel
	sumLevel
	productLevel
	signLevel
)

var levels = map[string]int{
	"or": orLevel, "and": andLevel, "is": isLevel, "isnull": isLevel, "notnull": isLevel,
	"=": compareLevel, "<>": compareLevel, "!=": compareLevel, "<": compareLevel, "<=": compareLevel, ">": compareLevel, ">=": compareLevel,
	"not": inLevel, "in": inLevel, "between": inLevel, "like": inLevel, "ilike": inLevel,
	"operator": otherLevel, "||": otherLevel, "~": otherLevel, "!~": otherLevel, "~*": otherLevel, "!~*": otherLevel, "~~": otherLevel, "!~~": otherLevel,
	"&": otherLevel, "|": otherLevel, "<<": otherLevel, ">>": otherLevel, "@>": otherLevel, "<@": otherLevel,
	"+": sumLevel, "-": sumLevel, "*": productLevel, "/": productLevel, "%": productLevel,
}

// bareFunctions are called with no parentheses.
var bareFunctions = []string{"current_user", "session_user", "current_role", "user", "current_schema", "current_catalog"}

func constant(value any, oid pgvalue.OID) *expr { return &expr{op: opConstant, value: value, oid: oid} }

func call(name string, args ...*expr) *expr { return &expr{op: opCall, name: name, args: args} }

func negated(e *expr, isNegated bool) *expr {
	if isNegated {
		return call("not", e)
	}
	return e
}

func (p *parser) expr() *expr { return p.above(0) }

// exprs reads some in parentheses.
func (p *parser) exprs() []*expr {
	p.Expect("(")
	all := list(p, p.expr)
	p.Expect(")")
	return all
}

// above reads an expression whose operators bind tighter than a level.
func (p *parser) above(level int) (e *expr) {
	defer nest(&p.depth)()
	switch {
	case p.Accept("not"):
		e = call("not", p.above(notLevel))
	case p.Accept("-"):
		e = call("-", constant(int64(0), int4), p.above(signLevel))
	default:
		e = p.suffixes(p.primary())
	}
	for p.Is(p.Text) && levels[p.Text] > level && (!p.Is("not") || p.Peek().Is("in", "between", "like", "ilike")) {
		isNegated := p.Accept("not")
		e = negated(p.infix(e), isNegated)
	}
	return e
}

func (p *parser) infix(left *expr) *expr {
	at := p.Take()
	name, level := at.Text, levels[at.Text]
	switch name {
	case "or":
		return &expr{op: opOr, args: []*expr{left, p.above(level)}}
	case "and":
		return &expr{op: opAnd, args: []*expr{left, p.above(level)}}
	case "isnull", "notnull":
		return negated(call("is", left, constant(nil, 0)), name == "notnull")
	case "is":
		isNegated := p.Accept("not") != p.Accept("distinct", "from")
		return negated(call("is", left, p.above(level)), isNegated)
	case "between":
		low := p.above(level)
		p.Expect("and")
		return &expr{op: opAnd, args: []*expr{call(">=", left, low), call("<=", left, p.above(level))}}
	case "in":
		among := &expr{op: opRows}
		if p.Peek().Is("select", "with", "values") {
			among.query = p.subquery()
		} else {
			among = call("array", p.exprs()...)
		}
		return &expr{op: opQuantified, at: at, name: "=", value: true, args: []*expr{left, among}}
	case "operator":
		p.Expect("(", "pg_catalog", ".")
		name = p.Take().Text
		p.Expect(")")
	}
	if p.Is("any", "some", "all") {
		isAny, among := !p.Take().Is("all"), p.primary()
		if among.op == opScalar {
			among.op = opRows
		}
		return &expr{op: opQuantified, at: at, name: name, value: isAny, args: []*expr{left, among}}
	}
	e := call(name, left, p.above(level))
	if e.at = at; strings.HasSuffix(name, "like") && p.Accept("escape") {
		e.args = append(e.args, p.primary())
	}
	return e
}

func (p *parser) suffixes(e *expr) *expr {
	for {
		switch {
		case p.Accept("::"):
			e = p.castOf(e)
		case p.Accept("["):
			e = call("[]", e, p.expr())
			p.Expect("]")
		case p.Accept("."):
			e = call(".", e, constant(p.Name(), text))
		case p.Accept("collate"):
			if p.Name(); p.Accept(".") {
				p.Name()
			}
		default:
			return e
		}
	}
}

func (p *parser) castOf(e *expr) *expr {
	at := p.Token
	name, oid := p.typeName()
	if oid == 0 {
		panic(pgsql.Errorf(pgsql.UnknownName, "type %s does not exist", pgsql.Quote(name)).At(at))
	}
	return &expr{op: opCast, name: name, oid: oid, args: []*expr{e}}
}

// typeName gives the OID 0 for one that is unknown.
func (p *parser) typeName() (name string, oid pgvalue.OID) {
	if name = p.Name(); p.Accept(".") {
		name = p.Name()
	}
	for p.Is("precision", "varying", "with", "without", "time", "zone") {
		name += " " + p.Take().Text
	}
	if p.Is("(") {
		p.exprs()
	}
	if oid = typeNamed(name); p.Accept("[", "]") && oid != 0 {
		oid = arrayOf(oid)
	}
	return name, oid
}

func (p *parser) primary() *expr {
	if p.Is(reserved...) && !p.Is("left", "right") || p.Kind == pgsql.End || p.Kind == pgsql.Symbol && !p.Is("(", "*") {
		panic(p.Unexpected("an expression"))
	}
	switch at := p.Take(); {
	case at.Kind == pgsql.String:
		return constant(at.Text, 0)
	case at.Kind == pgsql.Number:
		return number(at)
	case at.Kind == pgsql.Parameter:
		n, err := strconv.ParseUint(at.Text, 10, 16)
		if err != nil || n == 0 {
			panic(pgsql.Errorf(pgsql.Syntax, "parameters run from $1 to $65535").At(at))
		}
		return &expr{op: opParameter, value: int(n - 1)}
	case at.Is("null"):
		return constant(nil, 0)
	case at.Is("true", "false"):
		return constant(at.Is("true"), boolean)
	case at.Is("*"):
		return &expr{op: opStar, at: at}
	case at.Is("("):
		return p.parenthesized()
	case at.Is("case"):
		return p.choice()
	case at.Is("cast"):
		p.Expect("(")
		e := p.expr()
		p.Expect("as")
		e = p.castOf(e)
		p.Expect(")")
		return e
	case at.Is("exists"):
		return &expr{op: opExists, name: "exists", query: p.subquery()}
	case at.Is("array") && p.Is("("):
		return &expr{op: opRows, name: "array", query: p.subquery()}
	case at.Is("array"):
		e := call("array")
		if p.Expect("["); !p.Is("]") {
			e.args = list(p, p.expr)
		}
		p.Expect("]")
		return e
	case at.Is(bareFunctions...) && !p.Is("("):
		return call(at.Text)
	default:
		return p.named(at)
	}
}

func number(at pgsql.Token) *expr {
	if n, err := strconv.ParseInt(at.Text, 10, 64); err == nil && n == int64(int32(n)) {
		return constant(n, int4)
	} else if err == nil {
		return constant(n, int8)
	}
	return &expr{op: opCast, oid: pgtype.Float8OID, args: []*expr{constant(at.Text, 0)}}
}

func (p *parser) parenthesized() (e *expr) {
	if p.startsQuery() {
		e = &expr{op: opScalar, query: p.query()}
	} else if all := list(p, p.expr); len(all) > 1 {
		e = call("array", all...) // Rows compare as arrays do.
	} else {
		e = all[0]
	}
	p.Expect(")")
	return e
}

func (p *parser) choice() *expr {
	e, otherwise := &expr{op: opCase, name: "case"}, constant(nil, 0)
	var subject *expr
	if !p.Is("when") {
		subject = p.expr()
	}
	for p.Accept("when") {
		condition := p.expr()
		if subject != nil {
			condition = call("=", subject, condition)
		}
		p.Expect("then")
		e.args = append(e.args, condition, p.expr())
	}
	if p.Accept("else") {
		otherwise = p.expr()
	}
	p.Expect("end")
	e.args = append(e.args, otherwise)
	return e
}

// named reads a column or a call, past its first name.
func (p *parser) named(at pgsql.Token) *expr {
	e := &expr{op: opColumn, at: at, name: at.Text}
	for p.Accept(".") {
		if e.table = e.name; p.Accept("*") {
			e.op = opStar
			return e
		}
		e.name = p.Name()
	}
	if p.Is("(") {
		return p.call(e.name, at)
	} else if oid := typeNamed(e.name); oid != 0 && p.Kind == pgsql.String {
		return &expr{op: opCast, name: e.name, oid: oid, args: []*expr{p.primary()}}
	}
	return e
}

func (p *parser) call(name string, at pgsql.Token) *expr {
	p.Expect("(")
	e := &expr{op: opCall, at: at, name: name, isDistinct: p.Accept("distinct")}
	isReversed := name == "trim" && p.Is("both", "leading", "trailing") // as in trim(BOTH 'x' FROM text)
	if isReversed {
		e.name = map[string]string{"both": "btrim", "leading": "ltrim", "trailing": "rtrim"}[p.Take().Text]
		p.Accept("from")
	}
	if name == "position" {
		sought := p.above(inLevel)
		p.Expect("in")
		e.name, e.args = "strpos", []*expr{p.expr(), sought}
	}
	for more := !p.Is(")") && !p.Accept("*"); more; more = p.AcceptAny(",", "from", "for") {
		e.args = append(e.args, p.expr())
	}
	if isReversed {
		slices.Reverse(e.args)
	}
	e.order = p.order()
	if p.Expect(")"); p.Accept("filter", "(", "where") {
		e.filter = p.expr()
		p.Expect(")")
	}
	if e.isWindow = p.Accept("over", "("); e.isWindow {
		if p.Accept("partition", "by") {
			e.partition = list(p, p.expr)
		}
		e.order = p.order()
		p.Expect(")")
	}
	return e
}
