package parser

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

var rewrite = flag.Bool("rewrite", false, "rewrite the golden files in testdata")

// A goldenCase is a script, a line "----" and what the script gives. Blank lines separate cases.
type goldenCase struct{ script, want string }

func readGolden(t testing.TB, name string) []goldenCase {
	t.Helper()
	content, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	var cases []goldenCase
	for text := range strings.SplitSeq(strings.TrimSpace(string(content)), "\n\n") {
		script, want, _ := strings.Cut(text, "\n----\n")
		cases = append(cases, goldenCase{script, want})
	}
	return cases
}

func checkGolden(t *testing.T, name string, run func(script string) string) {
	var texts []string
	for _, c := range readGolden(t, name) {
		got := run(c.script)
		if got != c.want && !*rewrite {
			t.Errorf("%s\ngot:\n%s\nwant:\n%s", c.script, got, c.want)
		}
		texts = append(texts, c.script+"\n----\n"+got+"\n")
	}
	if *rewrite {
		if err := os.WriteFile("testdata/"+name, []byte(strings.Join(texts, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func parse(text string) ([]Statement, error) {
	return Parse(Script{Name: "q.sql", Text: text}, Limits{})
}

func mustParse(t testing.TB, text string) []Statement {
	t.Helper()
	statements, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return statements
}

func TestStatements(t *testing.T) {
	checkGolden(t, "statements.txt", func(script string) string { return dumpAll(mustParse(t, script)) })
}

func TestQueries(t *testing.T) {
	checkGolden(t, "queries.txt", func(script string) string {
		return dump(reflect.ValueOf(mustParse(t, script)[0].(*ast.Insert).Query))
	})
}

func TestExpressions(t *testing.T) {
	checkGolden(t, "expressions.txt", func(script string) string {
		var lines []string
		for _, item := range selectItems(t, "SELECT "+script) {
			lines = append(lines, strings.TrimSuffix(dump(reflect.ValueOf(item.Expr))+" AS "+item.Alias.Text, " AS "))
		}
		return strings.Join(lines, "\n")
	})
}

func TestErrors(t *testing.T) {
	checkGolden(t, "errors.txt", func(script string) string {
		_, err := parse(script)
		var fault *Error
		if !errors.As(err, &fault) {
			t.Fatalf("%s\ngot %v, want an *Error", script, err)
		}
		return strings.TrimSuffix(fmt.Sprintf("%s:%d:%d: %s\nhint: %s", fault.File, fault.Line, fault.Column, fault.Cause, fault.Hint), "\nhint: ")
	})
}

func selectItems(t *testing.T, query string) []ast.SelectItem {
	t.Helper()
	return mustParse(t, query)[0].(*ast.Insert).Query.Body.(*ast.Select).Items
}

func dumpAll(statements []Statement) string {
	var lines []string
	for _, statement := range statements {
		lines = append(lines, dump(reflect.ValueOf(statement)))
	}
	return strings.Join(lines, "\n")
}

// dump prints a tree on one line, without positions, select items' text and fields that are zero.
func dump(v reflect.Value) string {
	if v.Kind() == reflect.Pointer || v.Kind() == reflect.Interface {
		return dump(v.Elem())
	}
	if text, ok := dumpLeaf(v.Interface()); ok {
		return text
	}
	var parts []string
	if v.Kind() == reflect.Slice {
		for i := range v.Len() {
			parts = append(parts, dump(v.Index(i)))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	}
	for field, value := range v.Fields() {
		switch {
		case value.IsZero() || field.Name == "Pos" || field.Name == "Span" || field.Name == "Spans" || field.Name == "Text":
		case field.Name == "Quantifier":
			parts = append(parts, map[bool]string{true: "Distinct", false: "All"}[value.Interface().(ast.Quantifier).Distinct])
		case value.Kind() == reflect.Bool:
			parts = append(parts, field.Name)
		case field.Name == "Header" || field.Name == "Expr" || field.Name == "Body" || field.Name == "Name":
			parts = append(parts, dump(value))
		default:
			parts = append(parts, field.Name+":"+dump(value))
		}
	}
	name := v.Type().Name()
	if _, isNode := v.Interface().(ast.Node); !isNode {
		name = ""
	}
	return name + "{" + strings.Join(parts, " ") + "}"
}

func dumpLeaf(leaf any) (string, bool) {
	units := []string{"", "us", "ms", "s", "min", "h", "d", "w", "mon"}
	switch leaf := leaf.(type) {
	case string:
		return fmt.Sprintf("%q", leaf), true
	case ast.Name:
		return leaf.Text, true
	case ast.Header:
		return strings.TrimSpace(leaf.Conflict.String() + " " + leaf.Name.Text), true
	case ast.Column:
		return strings.TrimPrefix(leaf.Table.Text+"."+leaf.Name.Text, "."), true
	case ast.Literal:
		return fmt.Sprintf("%s(%s)", types.Type{Kind: leaf.Kind}, leaf.Text), true
	case ast.Binary:
		return fmt.Sprintf("(%s %s %s)", dump(reflect.ValueOf(leaf.Left)), leaf.Operator, dump(reflect.ValueOf(leaf.Right))), true
	case ast.Unary:
		return fmt.Sprintf("(%s %s)", leaf.Operator, dump(reflect.ValueOf(leaf.Operand))), true
	case ast.Duration:
		if leaf.Unbounded {
			return "unbounded", true
		}
		return fmt.Sprint(leaf.Count, units[leaf.Unit]), true
	case types.Type:
		if leaf.Kind == types.KindDecimal {
			return fmt.Sprintf("DECIMAL(%d,%d)", leaf.Precision, leaf.Scale), true
		}
		return leaf.String(), true
	case ast.Unit:
		return units[leaf], true
	case ast.StreamOperator:
		return []string{"", "istream", "dstream", "rstream"}[leaf], true
	case ast.SetOperator:
		return []string{"union", "intersect", "except"}[leaf], true
	case int:
		return fmt.Sprint(leaf), true
	case ast.FrameUnit:
		return leaf.String(), true
	case ast.JoinKind:
		return []string{"inner", "left", "right", "full"}[leaf], true
	case ast.RoutineKind:
		return []string{"aggregate", "window", "function"}[leaf], true
	}
	return "", false
}
