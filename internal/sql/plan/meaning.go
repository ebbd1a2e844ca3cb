package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Meanings gives fingerprints to the nodes of a plan, bound or rewritten, and to their columns. If two nodes agree
// in their rows, and two of their columns agree, those hold the same values. Which other columns are carried along
// makes no difference, so a select list does not disturb what lies below it. Aliases and places do not count.
//
// Checkpoints hold these fingerprints, so what is hashed here and in each operator's describe must never change.
type Meanings struct {
	done        map[*Node]*meaning
	definitions map[string]definition
}

type meaning struct {
	rows     string
	state    string // what the operator holds, whichever columns and calls it holds it for
	columns  map[*Column]string
	results  []string // see Step
	fallible []string // likewise, for a step that reads the node
}

// definition is how a column is computed from others of the same row.
type definition struct {
	expr  *Expr
	scope *scope
}

// scope is the columns that an operator can read, and the printer that spells them by their meanings.
type scope struct {
	printer
	*Meanings
	node    *Node
	below   string // the rows of its inputs
	columns map[*Column]string
	outer   *scope
}

// NewMeanings returns Meanings that have met no node.
func NewMeanings() *Meanings {
	return &Meanings{done: map[*Node]*meaning{}, definitions: map[string]definition{}}
}

// Digest returns the fingerprint of some texts.
func Digest(parts ...string) string {
	var text []byte
	for _, part := range parts {
		text = append(append(strconv.AppendInt(text, int64(len(part)), 10), ':'), part...)
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:8])
}

// Rows returns the fingerprint of n's rows.
func (m *Meanings) Rows(n *Node) string { return m.of(n, nil).rows }

// Columns returns the fingerprints of some columns of n.
func (m *Meanings) Columns(n *Node, columns Columns) []string {
	known := m.of(n, nil).columns
	return Map(columns, func(c *Column) string { return known[c] })
}

func (m *Meanings) of(n *Node, outer *scope) *meaning {
	if known := m.done[n]; known != nil {
		return known
	}
	s := &scope{Meanings: m, node: n, columns: map[*Column]string{}, outer: outer}
	s.printer = printer{exact: true, numbers: map[*Column]int{}, scope: s}
	join, _ := n.Op.(*Join)
	inputs := make([]*meaning, len(n.Inputs))
	for i, input := range n.Inputs {
		if inputs[i] = m.of(input, outer); i == 0 {
			s.below = inputs[0].rows
		} else {
			s.below = Digest(s.below, inputs[i].rows)
		}
		for c, text := range inputs[i].columns {
			// A column of another side is not the one of that name on the first, nor is one that may be padded.
			if i > 0 || join != nil && join.Kind == FullJoin {
				text = Digest(s.below, text)
			}
			if _, taken := s.columns[c]; !taken {
				s.columns[c] = text
			}
		}
		if join != nil {
			outer = s // The right side may read the left.
		}
	}
	found := s.operator(inputs)
	if n.StateKind() == "" {
		found.fallible = append(found.fallible, fallibleOf(inputs)...)
	}
	columns := make(map[*Column]string, len(n.Columns))
	for _, c := range n.Columns {
		if columns[c] = found.columns[c]; columns[c] != "" {
			continue
		}
		if columns[c] = s.columns[c]; columns[c] == "" {
			columns[c] = Digest(found.rows, s.column(c))
		}
	}
	if found.columns = columns; len(n.Free) == 0 {
		m.done[n] = found
	}
	return found
}

// operator returns the meaning of the scope's node, with those of its columns that are neither passed on nor spelled.
// Each case leaves out what only adds a column. Any other operator means all that it describes.
func (s *scope) operator(inputs []*meaning) *meaning {
	n, found := s.node, &meaning{columns: map[*Column]string{}}
	var layout string
	switch op := n.Op.(type) {
	case *Project:
		found.rows = s.below
		for _, item := range op.Items {
			if found.columns[item.Column] = s.define(item.Expr); item.Expr.MayFail && !n.InsertOnly() {
				found.fallible = append(found.fallible, found.columns[item.Column])
			}
		}
	case *Scan:
		found.rows = Digest("Scan", strings.ToLower(op.Stream.Name), op.Stream.Clock.String(), SpellEndpoints(op.Stream.Sources...))
		for i, field := range op.Fields {
			found.columns[op.Columns[i]] = op.Stream.FieldMeaning(field)
		}
	case *TableScan:
		if len(inputs) > 0 {
			found.rows = s.describing(op, s.printer.columns(n.Input().Columns))
			break
		}
		found.rows = s.describing(&TableScan{Table: op.Table, Keys: op.Keys, Range: op.Range, Order: op.Order}, op.Table.Meaning())
		for i, field := range op.Fields {
			found.columns[op.Columns[i]] = Digest(strconv.Itoa(field), spellColumn(op.Table.Field(field)))
		}
	case *Union:
		found.rows = Digest("Union", s.below)
		for at, c := range op.Columns {
			parts := []string{found.rows}
			for i, input := range n.Inputs {
				parts = append(parts, inputs[i].columns[input.Columns[at]])
			}
			found.columns[c] = Digest(parts...)
		}
	case *Number: // It holds no rows back, so what is above it need not know of it.
		found.rows, found.columns[op.Column] = s.below, Digest(s.below, "Number")
	case *Window:
		found.rows = s.describing(op.only(nil))
		s.addWindow(op, found.rows)
	case *Burst:
		found.rows = s.describing(&Burst{Window: op.Window.only(nil)})
		s.addWindow(op.Window, found.rows)
	case *Stamp:
		found.rows = s.describing(&Stamp{Grid: op.Grid})
		s.addWindow(&Window{Kind: SlideWindow, Bounds: op.Bounds}, found.rows)
	case *Rank:
		unnumbered := *op
		unnumbered.Result = nil
		found.rows = s.describing(&unnumbered)
	case *Aggregate:
		bare := *op
		bare.Grouping = Grouping{}
		layout = s.group(found, op.Grouping, s.describing(&bare, strconv.FormatBool(len(op.Calls) > 0)))
	case *Pane:
		layout = s.group(found, op.Grouping, s.describing(&Pane{Grid: op.Grid, Partial: op.Partial, Merge: op.Merge}))
	case *Sessions:
		bare := s.describing(&Sessions{Window: op.Window.only(nil)})
		s.addWindow(op.Window, bare)
		s.group(found, op.Grouping, bare)
	case *Over:
		layout = s.over(found, op)
	case *ToStream:
		// Which rows cancel, and the order of the others, depend on all that is shown. What it holds does not.
		blind := *op
		blind.Visible = nil
		found.rows, found.state = s.describing(op), s.describing(&blind)
		for _, c := range op.Visible {
			found.columns[c], found.results = Digest(found.rows, s.column(c)), append(found.results, s.column(c))
		}
	default:
		found.rows = s.describing(op, Map(n.routines, func(r *Routine) string { return r.Meaning })...)
	}
	if found.state == "" {
		found.state = Digest(found.rows, layout)
	}
	return found
}

// describing returns the fingerprint of an operator that stands in for the node's own.
func (s *scope) describing(op Op, more ...string) string {
	return Digest(append(more, s.below, strings.ToLower(op.describe(&s.printer, s.node)))...)
}

func fallibleOf(inputs []*meaning) (all []string) {
	for _, input := range inputs {
		all = append(all, input.fallible...)
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// FieldMeaning returns the fingerprint of a field. It goes by its name, since a select list may move it.
func (s *Stream) FieldMeaning(field int) string {
	namesakes := 0
	for _, c := range s.Fields[:field] {
		if strings.EqualFold(c.Name, s.Fields[field].Name) {
			namesakes++
		}
	}
	return Digest(strconv.Itoa(namesakes), spellColumn(s.Fields[field]))
}

// boundOf follows the fingerprint of a window's bound, and leads to that of the column which decides its value. A time
// SLIDE window has no such column, since its bounds have one value at any instant.
const boundOf = " of "

func (s *scope) addWindow(w *Window, rows string) {
	id := ""
	if w.Kind != SlideWindow {
		id = Digest(rows, "id")
	}
	s.columns[w.Start], s.columns[w.End], s.columns[w.ID] = Digest(rows, "start")+boundOf+id, Digest(rows, "end")+boundOf+id, id
}

// group gives a grouping operator its meaning, and returns the layout of its keys.
func (s *scope) group(found *meaning, g Grouping, operator string) (layout string) {
	keys := Map(g.Keys, s.column)
	splitting, _ := Split(keys, func(key string) bool {
		_, id, isBound := strings.Cut(key, boundOf)
		return !isBound || id != "" && !slices.Contains(keys, id)
	})
	slices.Sort(splitting)
	found.rows = Digest(operator, Digest(splitting...))
	for _, call := range g.Calls {
		result := Digest(found.rows, call.spelling(&s.printer))
		if found.columns[call.Result], found.results = result, append(found.results, result); !call.Func.Safe && !s.node.InsertOnly() {
			found.fallible = append(found.fallible, result)
		}
	}
	return Digest(keys...)
}

// over gives an Over its meaning. A built-in call gives one result for each row, unless it has a SLIDE.
func (s *scope) over(found *meaning, op *Over) (layout string) {
	shaping := []string{s.below, s.order(op.Order), fmt.Sprint(slices.ContainsFunc(op.Calls, func(call OverCall) bool { return call.Peers }))}
	for _, call := range op.Calls {
		frame := strings.ToLower(call.Frame.describe(&s.printer))
		text := Digest(frame, strconv.FormatInt(call.Lag, 10), s.printer.columns(call.Args))
		switch {
		case call.Routine != nil:
			text = Digest(text, call.Routine.Meaning)
			shaping = append(shaping, text)
		case call.BuiltIn != nil:
			text = Digest(text, call.BuiltIn.spelling(&s.printer))
		}
		if call.Slide > 1 && !slices.Contains(shaping, frame) {
			shaping = append(shaping, frame)
		}
		found.results = append(found.results, text)
	}
	found.rows = Digest(shaping...)
	for i, call := range op.Calls {
		for at, c := range call.Results {
			found.columns[c] = Digest(found.rows, found.results[i], strconv.Itoa(at))
		}
	}
	if op.Calls[0].Closes() { // It keeps each partition's last row with the frame.
		return s.printer.columns(s.node.Input().Columns)
	}
	return ""
}

// known returns the fingerprint of a column that the operator reads, or "" for one that it makes.
func (s *scope) known(c *Column) string {
	for depth, at := "", s; at != nil; depth, at = depth+"^", at.outer {
		if text, found := at.columns[c]; found {
			return depth + text
		}
	}
	if s.node.Free.Has(c) { // a parameter, or SQLCODE
		return Digest("$", strings.ToLower(c.Name))
	}
	return ""
}

// fingerprint is the same whether or not the parts of e have been given columns of their own.
func (s *scope) fingerprint(e *Expr) string {
	switch e.Op {
	case Ref:
		return s.column(e.Column)
	case Now:
		return Digest("CURRENT_TIME", s.below)
	}
	return Digest(s.spell(e), spellType(e.Type))
}

func (s *scope) subplan(e *Expr) string {
	found := s.of(e.Query, s)
	if e.Op == Exists {
		return found.rows
	}
	return Digest(found.rows, found.columns[e.Query.Columns[0]])
}

func (s *scope) define(e *Expr) string {
	text := s.fingerprint(e)
	if e.Op != Ref && !e.HasNow && !e.HasQuery {
		s.definitions[text] = definition{e, s}
	}
	return text
}

// Compute returns an expression that gives the column with a fingerprint from others of the same row, or nil if there
// is none. For a fingerprint and its type, given returns what reads it, or nil.
func (m *Meanings) Compute(column string, t types.Type, given func(string, types.Type) *Expr) *Expr {
	d, isDefined := m.definitions[column]
	if e := given(column, t); e != nil || !isDefined {
		return e
	}
	whole := true
	e := d.expr.Replace(func(part *Expr) *Expr {
		if part.Op != Ref {
			return given(d.scope.fingerprint(part), part.Type)
		}
		operand := m.Compute(d.scope.fingerprint(part), part.Type, given)
		whole = whole && operand != nil
		return operand
	})
	if !whole {
		return nil
	}
	return e
}
