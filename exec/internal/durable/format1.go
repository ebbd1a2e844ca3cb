package durable

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector/infer"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Format 1 knew a statement by a hash of its text, and an operator by its place in the plan. So the migration picks
// out the statements that have those hashes, plans them alone with the rules of that time, and names their state as
// that plan would. Nothing else knows of format 1, and nothing here may follow later changes to the engine.

// format1Rules returns the rules that every query of format 1 was planned with.
func format1Rules(saved *checkpoint.Saved) func(string) bool {
	for r := saved.Part("flags"); r.Next(); {
		if name, value := r.Text(), r.Text(); name == "--unoptimized" && value == "true" {
			return plan.Only()
		}
	}
	return plan.Only(strings.Fields(`markOneRowTables dropDistinct expandAny limitRank mergeFilters pushFilter pushJoinTests avoidCrossJoin
		mergeProjects keepLeaders aggregatePanes slideFrames reportInstants guardExists hoistGuard hashJoin computeKey seekRows indexRows
		keepTotals seekFirst sortByThreshold stampLast aggregateSessions skipInstants findTwins`)...)
}

type migration struct {
	*job.Settings
	ids
	keys  map[ast.Statement]string
	added *checkpoint.Snapshot
	moves map[string]string // from a prefix or a part to its new name, or to "" if it is replaced
}

// migrateFormat1 returns the settings' checkpoint as format 2 has it. The files stay as they are.
func migrateFormat1(settings *job.Settings, statements []ast.Statement, planner Planner) *checkpoint.Saved {
	m := migration{Settings: settings, keys: map[ast.Statement]string{}, added: new(checkpoint.Snapshot), moves: map[string]string{"statements": ""}}
	script, err := planner(m.find(statements), format1Rules(m.Saved))
	diag.Must(err)
	m.ids = newIDs(script)
	saveRegister(script.Register, m.added)
	root := checkpoint.Scope{Saved: m.Saved, Snapshot: m.added}
	for _, table := range script.Tables {
		m.moves["table/"+m.nameOf(table.Name, table.Pos)+"/"] = m.tableScope(root, table).Prefix
	}
	for _, stream := range script.Streams {
		m.moveStream(stream, root.In("stream").In(m.nameOf(stream.Name, stream.Pos)), m.streamScope(root, stream))
	}
	for _, query := range script.Queries {
		key := m.keys[query.Source]
		if query.IsCopy() {
			key += ":sink"
		}
		if from := root.In("query").In(key); from.Read("inputs").Next() {
			m.moveQuery(query, from, m.queryScope(root, query))
		}
	}
	migrated := m.Saved.Renamed(m.rename)
	migrated.AddBytes(m.added.Bytes())
	return migrated
}

// rename applies the longest move that fits.
func (m migration) rename(part string) []string {
	for end := len(part); end > 0; end = strings.LastIndexByte(part[:end-1], '/') + 1 {
		if to, moves := m.moves[part[:end]]; moves && to == "" {
			return nil
		} else if moves {
			return []string{to + part[end:]}
		}
	}
	return []string{part}
}

// find returns the statements that the checkpoint has, in its order, and sees to it that they get their columns.
func (m migration) find(statements []ast.Statement) (found []ast.Statement) {
	stored, inferred := map[string]bool{}, map[ast.Statement][]infer.Column{}
	for r := m.Saved.Part("statements"); r.Next(); {
		stored[r.Text()] = true
	}
	m.Inferred.Recall = func(name ast.Name, _ string, guesses iter.Seq[[]infer.Column]) []infer.Column {
		statement := statementAt(statements, name.Pos)
		for columns := range guesses {
			if !declares(statement, name.Pos) { // The columns of a file in FROM were not even hashed.
				return columns
			} else if stored[format1Key(statement, columns)] {
				inferred[statement] = columns
				return columns
			}
		}
		return nil
	}
	diag.Must(m.Inferred.Fill(new(schema.Catalog), statements))
	byKey, seen := map[string]ast.Statement{}, map[string]int{}
	for _, statement := range statements {
		key := format1Key(statement, inferred[statement])
		if seen[key]++; seen[key] > 1 {
			key += fmt.Sprint("-", seen[key])
		}
		m.keys[statement], byKey[key] = key, statement
	}
	for r := m.Saved.Part("statements"); r.Next(); {
		statement, place, text := byKey[r.Text()], r.Text(), r.Text()
		if found = append(found, statement); statement == nil {
			diag.Must(diag.Errorf(diag.Pos{}, "the checkpoint in %s is of an earlier release, and was taken of a statement that has been changed or removed: at %s, %s", diag.Quote(m.State), place, text).
				WithHint("put it back as it was until this release has taken a checkpoint, " + startAfresh))
		}
	}
	return found
}

func declares(statement ast.Statement, name diag.Pos) bool {
	d, ok := statement.(ast.Declaration)
	return ok && d.Declared().Pos == name
}

func format1Key(statement ast.Statement, inferred []infer.Column) string {
	text := []byte(statement.Position().File.Normalize(statement.Text()))
	for _, column := range inferred {
		text = fmt.Appendf(text, " %q %s", strings.ToLower(column.Name), column.Type)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

// nameOf returns what a stream or a table went by. A file in FROM went by its place in its statement.
func (m migration) nameOf(name string, pos diag.Pos) string {
	statement := m.relations[pos].entry.Source
	if declares(statement, pos) {
		return strings.ToLower(name)
	}
	return fmt.Sprint(m.keys[statement], ":", len(pos.File.Normalize(pos.File.Text[statement.Position().Offset:pos.Offset])))
}

func (m migration) moveStream(stream *plan.Stream, from, to checkpoint.Scope) {
	m.moves[from.Prefix], m.moves[from.Prefix+"fields"] = to.Prefix, ""
	if r := from.Read("fields"); r.Next() {
		to.Write("numbers").Bool(r.Bool()).End()
		for w := to.Write("fields"); r.More(); {
			w.Text(stream.FieldMeaning(int(r.Int()))).End()
		}
	}
}

func (m migration) moveQuery(query *plan.Query, from, to checkpoint.Scope) {
	m.moves[from.Prefix], m.moves[from.Prefix+"operators"] = to.Prefix, ""
	r, w, counts, fits := from.Read("operators"), to.Write("operators"), map[string]int{}, true
	for _, step := range plan.NewMeanings().Steps(format1Order(query)) {
		kind := step.Node.StateKind()
		counts[kind]++
		name := fmt.Sprint(kind, "#", counts[kind], "/")
		if fits = fits && r.Next() && r.Text() == name && r.Text() == format1Shape(step.Node); fits {
			m.moves[from.Prefix+name] = to.In(step.Name).Prefix
			operator.WriteStep(w, step).Encoded(r.Rest()).End()
		}
	}
	if !fits || r.Next() {
		diag.Must(diag.Errorf(query.Source.Position(), "this query is not planned as it was for the checkpoint in %s", diag.Quote(m.State)).
			WithHint("give it the same sources and functions as before, " + startAfresh))
	}
}

// format1Order returns a query's nodes on streams, each before those that it was the first to read.
func format1Order(query *plan.Query) (order []*plan.Node) {
	seen := map[*plan.Node]bool{}
	var visit func(n *plan.Node)
	visit = func(n *plan.Node) {
		if n = cmp.Or(query.Twins[n], n); n.Timeless || seen[n] {
			return
		}
		seen[n], order = true, append(order, n)
		inputs := slices.Clone(n.Inputs)
		join, _ := n.Op.(*plan.Join)
		if _, isThreshold := n.Op.(*plan.Threshold); isThreshold || join != nil && join.Probe {
			slices.Reverse(inputs)
		}
		for _, input := range inputs {
			visit(input)
		}
	}
	visit(query.Root)
	return order
}

// format1Shape spells the types of what a node takes and gives.
func format1Shape(n *plan.Node) string {
	return strings.Join(plan.Map(append(slices.Clone(n.Inputs), n), func(n *plan.Node) string {
		return strings.Join(plan.Map(n.Columns, func(c *plan.Column) string { return c.Type.String() }), " ")
	}), ";")
}
