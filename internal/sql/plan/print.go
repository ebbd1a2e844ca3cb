package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// printer spells the parts of a plan: for people, or if exact, for comparing.
type printer struct {
	clock   Clock
	exact   bool
	uses    map[string]int  // if not: how many of the columns in sight have each name
	numbers map[*Column]int // if exact: columns go by the order in which they were met
	scope   *scope          // if set too: columns and expressions go by their meanings
}

// Fingerprint returns text that is equal for two nodes only if, given equal inputs, they give
// equal output.
func (n *Node) Fingerprint() string {
	p := &printer{exact: true, numbers: map[*Column]int{}}
	for _, input := range n.Inputs {
		p.columns(input.Columns)
	}
	text := n.Op.describe(p, n)
	for _, input := range n.Inputs {
		if input.Timeless {
			text += p.whole(input)
		}
	}
	return text
}

// Name returns the name of n's operator, as EXPLAIN shows it.
func (n *Node) Name() string { return strings.Fields(n.Op.describe(new(printer), n))[0] }

// Brief returns the start of n's line in EXPLAIN, for a message.
func (n *Node) Brief() string { return diag.Excerpt(n.Op.describe(new(printer), n)) }

// whole spells a node with everything below it.
func (p *printer) whole(n *Node) string {
	return "{" + list(n.Inputs, p.whole) + n.Op.describe(p, n) + "}"
}

func list[T any](elements []T, spell func(T) string) string {
	return strings.Join(Map(elements, spell), ", ")
}

// clause returns the text after its opening words, or nothing if there is no text.
func clause(opening, text string) string {
	if text == "" {
		return ""
	}
	return opening + text
}

func forEach(keys Columns) string { return clause(" for each ", new(printer).columns(keys)) }

func count(n int64) string {
	if n == Forever {
		return "UNBOUNDED"
	}
	return strconv.FormatInt(n, 10)
}

func (p *printer) column(c *Column) string {
	if !p.exact {
		if c.From != "" && p.uses[strings.ToLower(c.Name)] > 1 {
			return c.From + "." + c.Name
		}
		return c.Name
	}
	if p.scope != nil {
		if text := p.scope.known(c); text != "" {
			return text
		}
	}
	if _, met := p.numbers[c]; !met {
		p.numbers[c] = len(p.numbers)
	}
	return "#" + strconv.Itoa(p.numbers[c])
}

func (p *printer) columns(columns Columns) string { return list(columns, p.column) }

// named adds the column's name to the text that defines it, unless that says nothing new.
func (p *printer) named(text string, c *Column) string {
	if name := p.column(c); !strings.EqualFold(name, text) {
		return text + " AS " + name
	}
	return text
}

// added spells the optional columns that an operator adds.
func (p *printer) added(columns ...*Column) string {
	text := clause(" with ", p.columns(Columns{}.With(columns...)))
	if p.exact {
		text += fmt.Sprint(Map(columns, func(c *Column) bool { return c == nil }))
	}
	return text
}

func (p *printer) fields(fields []int, columns Columns) string {
	if p.exact {
		return fmt.Sprint(fields, p.columns(columns))
	}
	return " (" + p.columns(columns) + ")"
}

func (p *printer) order(order Order) string {
	return list(order, func(key SortKey) string { return p.column(key.Column) + direction(key.Descending, key.NullsFirst) })
}

func (t *Table) spellOrder(order []FieldOrder) string {
	return list(order, func(key FieldOrder) string {
		return t.Field(key.Field).Name + direction(key.Descending, key.NullsFirst)
	})
}

func direction(descending, nullsFirst bool) string {
	switch {
	case descending && nullsFirst:
		return " DESC"
	case descending:
		return " DESC NULLS LAST"
	case nullsFirst:
		return " NULLS FIRST"
	}
	return ""
}

func (p *printer) fieldTests(t *Table, tests []FieldTest) string {
	return strings.Join(Map(tests, func(test FieldTest) string {
		return fmt.Sprint(t.Field(test.Field).Name, " ", test.Comparison, " ", p.operand(test.Value))
	}), " AND ")
}

func (p *printer) ticks(n int64) string { return p.clock.Spell(n) }

// Spell returns a number of ticks as a script would write it.
func (c Clock) Spell(ticks int64) string {
	if ticks == Forever || c.Type != types.Timestamp {
		return count(ticks)
	}
	lengths := []int64{86400e6, 3600e6, 60e6, 1e6, 1e3, 1}
	unit := slices.IndexFunc(lengths, func(length int64) bool { return ticks%length == 0 })
	return plural(ticks/lengths[unit], [...]string{"DAY", "HOUR", "MINUTE", "SECOND", "MILLISECOND", "MICROSECOND"}[unit])
}

func plural(n int64, unit string) string {
	if n != 1 {
		unit += "S"
	}
	return fmt.Sprint(n, " ", unit)
}

func (p *printer) grid(g Grid) string {
	text := "RANGE " + p.ticks(g.Size) + " SLIDE " + p.ticks(g.Slide)
	switch {
	case g.Months:
		text = "TUMBLE " + plural(g.Slide, "MONTH")
	case g.Cumulates:
		text = "CUMULATE " + p.ticks(g.Size) + " by " + p.ticks(g.Slide)
	case g.Tumbles():
		text = "TUMBLE " + p.ticks(g.Slide)
	}
	if g.Origin != 0 && g.Origin == 4*86400e6/g.Tick && g.Slide%(7*86400e6/g.Tick) == 0 && g.Tumbles() {
		text += " from Monday"
	} else if g.Origin != 0 {
		text += " offset " + p.ticks(g.Origin)
	}
	if g.Zone != nil {
		text += " AT TIME ZONE '" + g.Zone.String() + "'"
	}
	return text + ofResults(g.Lag)
}

func ofResults(lag int64) string {
	if lag > 0 {
		return ", of results"
	}
	return ""
}

func (p *printer) moment(m Moment) string {
	switch {
	case m.Offset > 0:
		return p.operand(m.Expr) + " + " + p.ticks(m.Offset)
	case m.Offset < 0:
		return p.operand(m.Expr) + " - " + p.ticks(-m.Offset)
	}
	return p.expr(m.Expr)
}

func (p *printer) tests(tests []*Expr) string {
	if len(tests) == 1 {
		return p.expr(tests[0])
	}
	return p.expr(NewTest(And, tests...))
}

// String spells e for people.
func (e *Expr) String() string { return new(printer).expr(e) }

func (e *Expr) isInfix() bool {
	return e.Op == Call && len(e.Args) == 2 && strings.ContainsAny(e.Func.Name, "+-*/%|&~<>^")
}

// operand spells e, in parentheses if it has an operator of its own.
func (p *printer) operand(e *Expr) string {
	if p.scope == nil && (e.isInfix() || slices.Contains([]ExprOp{Compare, Not, IsNull, In, And, Or, Any}, e.Op)) {
		return "(" + p.expr(e) + ")"
	}
	return p.expr(e)
}

func (p *printer) expr(e *Expr) string {
	if p.scope != nil {
		return p.scope.fingerprint(e)
	}
	return p.spell(e)
}

func (p *printer) spell(e *Expr) string {
	switch e.Op {
	case Ref:
		return p.column(e.Column)
	case Constant:
		return p.constant(e)
	case Now:
		return "CURRENT_TIME"
	case Call, Try:
		return p.call(e)
	case Compare:
		return fmt.Sprint(p.operand(e.Args[0]), " ", e.Comparison, " ", p.operand(e.Args[1]))
	case Not:
		return "NOT " + p.operand(e.Args[0])
	case IsNull:
		return p.operand(e.Args[0]) + " IS NULL"
	case In:
		return p.operand(e.Args[0]) + " IN (" + list(e.Args[1:], p.expr) + ")"
	case And:
		return strings.Join(Map(e.Args, func(arg *Expr) string {
			if arg.Op == Or || arg.Op == And {
				return p.operand(arg)
			}
			return p.expr(arg)
		}), " AND ")
	case Or:
		return strings.Join(Map(e.Args, p.expr), " OR ")
	case Case, Switch:
		return p.cases(e)
	case Exists, Scalar, Any:
		return p.subquery(e)
	}
	name := map[ExprOp]string{NullIf: "nullif", Coalesce: "coalesce", Single: "single"}[e.Op]
	return name + "(" + list(e.Args, p.expr) + ")"
}

func (p *printer) constant(e *Expr) string {
	if p.exact {
		return fmt.Sprintf("%s %t %d %q", spellType(e.Type), e.Value.Null, e.Value.N, e.Value.S)
	}
	return Literal(e.Type, e.Value)
}

// Literal returns a value as a script would write it, cut short if it is long.
func Literal(t types.Type, v types.Value) string {
	if v.Null {
		return "NULL"
	}
	text := string(convert.Append(nil, t, v))
	switch t.Kind {
	case types.KindText, types.KindTimestamp, types.KindInterval, types.KindDate, types.KindMonths:
		return diag.Quote(text)
	}
	return diag.Excerpt(text)
}

func (p *printer) call(e *Expr) string {
	switch {
	case e.Func.Name[0] == '.':
		return p.operand(e.Args[0]) + e.Func.Name
	case e.Func.Name[0] == '[':
		return p.operand(e.Args[0]) + "[" + strings.Join(Map(e.Args[1:], p.expr), ":") + "]"
	case strings.HasSuffix(e.Func.Name, " ANY"):
		return p.operand(e.Args[0]) + " " + e.Func.Name + " (" + p.expr(e.Args[1]) + ")"
	case e.isInfix():
		return p.operand(e.Args[0]) + " " + e.Func.Name + " " + p.operand(e.Args[1])
	case e.Func.Name != "cast":
		return e.Func.Name + "(" + list(e.Args, p.expr) + ")"
	}
	text := "CAST(" + p.expr(e.Args[0]) + " AS " + e.Type.String() + ")"
	if e.Op == Try {
		text = "TRY_" + text
	}
	if p.exact {
		text += strconv.Itoa(e.Type.Scale)
		if e.Type.IsNested() {
			text += spellType(e.Type)
		}
	}
	return text
}

func (p *printer) cases(e *Expr) string {
	words, args := []string{"CASE"}, e.Args
	if e.Op == Switch {
		words, args = append(words, p.expr(args[0])), args[1:]
	}
	for ; len(args) > 1; args = args[2:] {
		words = append(words, "WHEN", p.expr(args[0]), "THEN", p.expr(args[1]))
	}
	return strings.Join(append(words, "ELSE", p.expr(args[0]), "END"), " ")
}

func (p *printer) subquery(e *Expr) string {
	query := "(subquery)"
	if p.scope != nil {
		query = p.scope.subplan(e)
	} else if p.exact {
		query = p.whole(e.Query)
	}
	switch e.Op {
	case Exists:
		return "EXISTS " + query
	case Any:
		return fmt.Sprint(p.operand(e.Args[0]), " ", e.Comparison, " ANY ", query)
	}
	return query
}
