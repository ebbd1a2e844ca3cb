package durable

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// meaning tells whether a checkpoint belongs to a script. All the statements that it was taken of must
// be there still, in their order, and those that have been added must leave them alone.
type meaning struct {
	keys  map[diag.Pos]string // of each statement
	saved map[string]bool     // the keys that the checkpoint has
}

const startAfresh = "or start afresh with another --state folder"

func newMeaning(script *plan.Script) meaning {
	m, seen := meaning{keys: map[diag.Pos]string{}, saved: map[string]bool{}}, map[string]int{}
	for _, statement := range script.Source {
		key := statementKey(statement, inferredColumns(statement))
		if seen[key]++; seen[key] > 1 {
			key += fmt.Sprint("-", seen[key])
		}
		m.keys[statement.Position()] = key
	}
	return m
}

func statementKey(statement ast.Statement, inferred []types.Column) string {
	text := []byte(statement.Position().File.Normalize(statement.Text()))
	for _, column := range inferred {
		text = fmt.Appendf(text, " %q %s", strings.ToLower(column.Name), column.Type)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(text))
}

func inferredColumns(statement ast.Statement) []types.Column {
	var columns []ast.ColumnDef
	if stream, ok := statement.(*ast.CreateStream); ok && stream.Inferred {
		columns = stream.Columns
	} else if table, ok := statement.(*ast.CreateTable); ok && table.Inferred {
		columns = table.Columns
	}
	return plan.Map(columns, func(d ast.ColumnDef) types.Column { return types.Column{Name: d.Name.Text, Type: d.Type} })
}

func (m meaning) isOld(statement ast.Statement) bool { return m.saved[m.keys[statement.Position()]] }

// statementAt returns the statement that a place is in.
func (c *Checkpointer) statementAt(pos diag.Pos) ast.Statement {
	return c.Script.Source[slices.IndexFunc(c.Script.Source, func(s ast.Statement) bool {
		start := s.Position()
		return start.File == pos.File && start.Offset <= pos.Offset && pos.Offset < start.Offset+len(s.Text())
	})]
}

func (c *Checkpointer) keyAt(pos diag.Pos) string {
	return c.meaning.keys[c.statementAt(pos).Position()]
}

// nameOf returns what a stream or a table goes by in a checkpoint. Those that FROM 'file' stands for
// may share a name, so they go by their statement too.
func (c *Checkpointer) nameOf(name string, pos diag.Pos) string {
	if pos.File.Text[pos.Offset] == '\'' {
		earlier := pos.File.Normalize(pos.File.Text[c.statementAt(pos).Position().Offset:pos.Offset])
		return fmt.Sprint(c.keyAt(pos), ":", len(earlier))
	}
	return strings.ToLower(name)
}

// flags returns the settings that change what a script gives.
func (c *Checkpointer) flags() map[string]string {
	flags := map[string]string{
		"--final": strconv.FormatBool(c.Final), "--timestamps": strconv.FormatBool(c.Timestamps), "--no-header": strconv.FormatBool(c.NoHeader),
		"--unoptimized": strconv.FormatBool(c.Unoptimized), "--format": c.Format, "--at-end": "flush",
	}
	if c.StopAtEnd {
		flags["--at-end"] = "stop"
	}
	if c.Format == "table" { // It is the default on a terminal, and means csv for any file.
		flags["--format"] = "csv"
	}
	return flags
}

func (c *Checkpointer) saveMeaning(to checkpoint.Scope) {
	w, flags := to.Write("flags"), c.flags()
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		w.Text(name).Text(flags[name]).End()
	}
	c.saveInferred(to.Write("inferred"))
	w = to.Write("statements")
	for _, statement := range c.Script.Source {
		w.Text(c.meaning.keys[statement.Position()]).Text(statement.Position().Place()).Text(brief(statement)).End()
	}
}

// brief returns the start of a statement, without comments, and without what may be secret.
func brief(statement ast.Statement) string {
	text, _, _ := strings.Cut(statement.Position().File.Normalize(statement.Text()), " with (")
	return diag.Excerpt(text)
}

// checkMeaning aborts unless the script may go on from the checkpoint.
func (c *Checkpointer) checkMeaning(from checkpoint.Scope) {
	flags := c.flags()
	for saved := from.Read("flags"); saved.Next(); {
		if name, value := saved.Text(), saved.Text(); flags[name] != value {
			diag.Must(diag.Errorf(diag.Pos{}, "the checkpoint in %s was taken with %s = %s", diag.Quote(c.State), name, value).WithHint("run with the same flags, " + startAfresh))
		}
	}
	rest := c.Script.Source
	for saved := from.Read("statements"); saved.Next(); {
		key, place, text := saved.Text(), saved.Text(), saved.Text()
		at := slices.IndexFunc(rest, func(s ast.Statement) bool { return c.meaning.keys[s.Position()] == key })
		if at < 0 {
			var pos diag.Pos
			if len(rest) > 0 {
				pos = rest[0].Position()
			}
			diag.Must(diag.Errorf(pos, "the checkpoint in %s was taken of a statement that has been changed, moved or removed: at %s, %s", diag.Quote(c.State), place, text).
				WithHint("put it back as it was, " + startAfresh))
		}
		c.meaning.saved[key], rest = true, rest[at+1:]
	}
	c.checkAdditions()
	c.checkShadows()
}

// checkShadows aborts if a new function or aggregate takes over a call in an old statement.
func (c *Checkpointer) checkShadows() {
	for _, call := range c.Script.Calls {
		caller, declaration := c.statementAt(call.Pos), c.statementAt(call.Declared)
		if c.meaning.isOld(caller) && !c.meaning.isOld(declaration) {
			diag.Must(diag.Errorf(declaration.Position(), "this is new since the checkpoint in %s, and would change the statement at %s, which is not", diag.Quote(c.State), caller.Position().Place()).
				WithHint("give it another name, " + startAfresh))
		}
	}
}

func (c *Checkpointer) checkAdditions() {
	refuse := func(statement ast.Statement, name string, declared diag.Pos) {
		if !c.meaning.isOld(statement) && c.meaning.saved[c.keyAt(declared)] {
			diag.Must(diag.Errorf(statement.Position(), "this is new since the checkpoint in %s, and would change %s, which is not", diag.Quote(c.State), name).
				WithHint("give it a stream or a table of its own, " + startAfresh))
		}
	}
	for _, statement := range c.Script.Setup {
		if statement.Stream != nil {
			refuse(statement.Source, statement.Stream.Name, statement.Stream.Pos)
		}
		for _, table := range statement.Written {
			refuse(statement.Source, table.Name, table.Pos)
		}
	}
	for _, query := range c.Script.Queries {
		if query.Stream != nil {
			refuse(query.Source, query.Stream.Name, query.Stream.Pos)
		}
		for _, table := range query.Written {
			refuse(query.Source, table.Name, table.Pos)
		}
	}
}
