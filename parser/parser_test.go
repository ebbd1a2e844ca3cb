package parser

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// validScripts returns the scripts of the golden trees.
func validScripts(t testing.TB) []string {
	var scripts []string
	for _, c := range slices.Concat(readGolden(t, "statements.txt"), readGolden(t, "queries.txt")) {
		scripts = append(scripts, c.script)
	}
	for _, c := range readGolden(t, "expressions.txt") {
		scripts = append(scripts, "SELECT "+c.script)
	}
	return scripts
}

// walk calls visit for each node under v. An absent name is no node.
func walk(v reflect.Value, visit func(ast.Node)) {
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		walk(v.Elem(), visit)
	case reflect.Slice:
		for i := range v.Len() {
			walk(v.Index(i), visit)
		}
	case reflect.Struct:
		if v.Type() == reflect.TypeFor[diag.Pos]() || v.Type() == reflect.TypeFor[types.Type]() || v.Interface() == (ast.Name{}) {
			return
		}
		if node, ok := v.Interface().(ast.Node); ok {
			visit(node)
		}
		for _, field := range v.Fields() {
			walk(field, visit)
		}
	}
}

// checkOutcome checks what holds for any text: nodes and errors are placed in it, and an error
// speaks of SQL alone.
func checkOutcome(t *testing.T, text string) {
	statements, err := parse(text)
	if err != nil {
		var fault *Error
		if !errors.As(err, &fault) || fault.Line == 0 || statements != nil {
			t.Fatalf("%q: got %v and %v, want only a placed error", text, statements, err)
		}
		for _, leak := range []string{"%!", "token"} {
			if strings.Contains(err.Error(), leak) && !strings.Contains(text, leak) {
				t.Fatalf("%q: the error says %q: %v", text, leak, err)
			}
		}
	}
	for _, statement := range statements {
		walk(reflect.ValueOf(statement), func(node ast.Node) {
			if pos := node.Position(); pos.File == nil || scan(pos.File.Text, pos.Offset).offset != pos.Offset {
				t.Fatalf("%q: a %T is not placed at a token", text, node)
			}
		})
		if again, want := dumpAll(mustParse(t, statement.Text())), dumpAll([]Statement{statement}); again != want {
			t.Fatalf("%q: its text %q gives\n%s\nwant\n%s", text, statement.Text(), again, want)
		}
	}
}

func TestEveryNodeHasAPosition(t *testing.T) {
	for _, script := range validScripts(t) {
		checkOutcome(t, script)
	}
}

func TestPositions(t *testing.T) {
	const script = "SELECT RSTREAM(-1 + f(x).y) FROM s [NOW] LEFT JOIN t ON a NOT IN (b) UNION u"
	var got []string
	walk(reflect.ValueOf(mustParse(t, script)[0].(*ast.Insert).Query), func(node ast.Node) {
		if _, isName := node.(ast.Name); !isName {
			got = append(got, reflect.TypeOf(node).Name()+"@"+scan(script, node.Position().Offset).text)
		}
	})
	const want = "Query@SELECT SetOperation@UNION ToStream@RSTREAM Query@SELECT Select@SELECT Binary@+ Literal@- " +
		"Field@y Call@f Column@x Join@LEFT Source@s Window@[ Source@t Unary@a InList@IN Column@a Column@b " +
		"Select@u Star@u Source@u"
	if strings.Join(got, " ") != want {
		t.Errorf("got  %s\nwant %s", strings.Join(got, " "), want)
	}
}

func TestTextAndWhere(t *testing.T) {
	var got []string
	for _, s := range mustParse(t, "\ufeffSELECT 'é' ;; DELETE FROM t -- all\r\n;\r\n  CREATE AGGREGATE f() : INT { } UPDATE t SET größe = 1") {
		file, line, column := s.Location()
		got = append(got, fmt.Sprintf("%s:%d:%d %s", file, line, column, s.Text()))
	}
	want := []string{"q.sql:1:1 SELECT 'é'", "q.sql:1:15 DELETE FROM t", "q.sql:3:3 CREATE AGGREGATE f() : INT { }", "q.sql:3:34 UPDATE t SET größe = 1"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSelectItemText(t *testing.T) {
	items := selectItems(t, "SELECT a+ /* one */\n 1 AS x,t . *, ( SELECT  'a  b',c ) y")
	inner := items[2].Expr.(*ast.Subquery).Query.Body.(*ast.Select).Items
	var got []string
	for _, item := range slices.Concat(items, inner) {
		got = append(got, item.Text)
	}
	if want := []string{"a+ 1", "t . *", "( SELECT 'a  b',c )", "'a  b'", "c"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestSharedPointers(t *testing.T) {
	statements := mustParse(t, `AGGREGATE f() : INT { INITIALIZE: TERMINATE: {} ITERATE: {} }
		AGGREGATE g() : INT { SELECT 1 } SELECT * FROM s [TUMBLE 1]`)
	if f := statements[0].(*ast.CreateRoutine); f.Initialize != f.Terminate || f.Initialize == f.Iterate {
		t.Error("labels share a block exactly when none is between them")
	}
	if g := statements[1].(*ast.CreateRoutine); g.Initialize != g.Iterate {
		t.Error("a body with no labels is both INITIALIZE and ITERATE")
	}
	if w := statements[2].(*ast.Insert).Query.Body.(*ast.Select).From[0].(*ast.Source).Window; w.Range != w.Slide {
		t.Error("TUMBLE is both RANGE and SLIDE")
	}
}

func TestKeywordsAsNames(t *testing.T) {
	const (
		aliases = "expire state value sum count day key first last start final time source at line window_start type target " +
			"memory idle range rows now timestamp interval text user output end date year table stream view values insert update " +
			"all any filter partition session slide primary index offset window exists cast istream by to été 名前"
		columnsOnly = "left right full inner order group limit over set using like between"
	)
	scripts := map[string]string{
		aliases: "TABLE @ (a INT); SELECT a @, b AS @ FROM @ @ JOIN u AS @ ON 1; INSERT INTO @ SELECT * FROM s [NOW] @; @ UNION ALL @",
		aliases + " " + columnsOnly: "STREAM s (@ INT, b INT) ORDER BY @; INSERT INTO s (@, b) VALUES (1, 2); UPDATE t SET @ = @ - 1; " +
			"SELECT @, s.@, (@), f(@) OVER (PARTITION BY b, @ ROWS 1 PRECEDING), @ FROM s [PARTITION BY b, @ ROWS 1] " +
			"WHERE @ > 1 AND @ IS NULL GROUP BY @ ORDER BY @ DESC",
	}
	for words, script := range scripts {
		pattern := dumpAll(mustParse(t, strings.ReplaceAll(script, "@", "`@`")))
		for word := range strings.FieldsSeq(words) {
			if got, want := dumpAll(mustParse(t, strings.ReplaceAll(script, "@", word))), strings.ReplaceAll(pattern, "@", word); got != want {
				t.Errorf("%s:\ngot  %s\nwant %s", word, got, want)
			}
		}
	}
}

// TestPrecedence compares random chains with a reference that splits each at its loosest operator.
func TestPrecedence(t *testing.T) {
	loosestFirst := [][]string{{"||"}, {"+", "-"}, {"*", "/", "%"}}
	var group func(words []string) string
	group = func(words []string) string {
		for _, level := range loosestFirst {
			for i, word := range slices.Backward(words) {
				if slices.Contains(level, word) {
					return "(" + group(words[:i]) + " " + word + " " + group(words[i+1:]) + ")"
				}
			}
		}
		return words[0]
	}
	random, operators := rand.New(rand.NewPCG(1, 2)), slices.Concat(loosestFirst...)
	for range 500 {
		words := []string{"a"}
		for i := range random.IntN(8) {
			words = append(words, operators[random.IntN(len(operators))], fmt.Sprint("c", i))
		}
		if got := dump(reflect.ValueOf(selectItems(t, "SELECT "+strings.Join(words, " "))[0].Expr)); got != group(words) {
			t.Fatalf("got %s, want %s", got, group(words))
		}
	}
}

// TestDamagedScripts drops, swaps in and cuts at tokens, which reaches most errors of every rule.
func TestDamagedScripts(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, script := range validScripts(t) {
		var tokens []token
		for tok := scan(script, 0); tok.kind != endToken; tok = scan(script, tok.end()) {
			tokens = append(tokens, tok)
		}
		for _, tok := range tokens {
			before, after := script[:tok.offset], script[tok.end():]
			checkOutcome(t, before)
			checkOutcome(t, before+" "+after)
			checkOutcome(t, before+" "+tokens[random.IntN(len(tokens))].text+" "+after)
		}
	}
}

func TestInvalidUTF8(t *testing.T) {
	for _, script := range []string{"SELECT 'caf\xe9'", "SELECT \xe9", "\xff\xfeS\x00"} {
		if _, err := parse(script); err == nil || !strings.Contains(err.Error(), "is not valid UTF-8") {
			t.Errorf("%q: got %v", script, err)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	script := strings.Join(validScripts(t), "\n;")
	want := dumpAll(mustParse(t, script))
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			if statements, err := parse(script); err != nil || dumpAll(statements) != want {
				t.Errorf("a concurrent call gave another result; its error is %v", err)
			}
		})
	}
	group.Wait()
}

func FuzzParse(f *testing.F) {
	for _, script := range validScripts(f) {
		f.Add(script)
	}
	for _, c := range readGolden(f, "errors.txt") {
		f.Add(c.script)
	}
	f.Fuzz(checkOutcome)
}

func BenchmarkParse(b *testing.B) {
	script := strings.Join(validScripts(b), "\n;")
	b.SetBytes(int64(len(script)))
	for b.Loop() {
		mustParse(b, script)
	}
}

func TestComplete(t *testing.T) {
	for text, want := range map[string]bool{
		"": true, "-- note": true, "SELECT 1;": true, "SELECT 1; -- note": true, "AGGREGATE f() : INT { ITERATE: { } }": true,
		"SELECT 1": false, "SELECT ';": false, "SELECT 1 -- ;": false, "SELECT 1; /* ;": false, "SELECT 1; SELECT": false,
		"AGGREGATE f() : INT { ITERATE: { SELECT 1; }": false,
	} {
		if got := Complete(text); got != want {
			t.Errorf("Complete(%q) = %v", text, got)
		}
	}
}
