package plan

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// inspect visits the syntax of the Go files that match a pattern.
func inspect(t *testing.T, pattern string, visit func(ast.Node)) {
	paths, err := filepath.Glob(pattern)
	if err != nil || len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for n := range ast.Preorder(file) {
			visit(n)
		}
	}
}

// casesIn returns the operators that have a case in some switch of a file.
func casesIn(t *testing.T, path string) (names []string) {
	inspect(t, path, func(n ast.Node) {
		if clause, ok := n.(*ast.CaseClause); ok {
			names = append(names, Map(clause.List, func(e ast.Expr) string { return strings.TrimPrefix(types.ExprString(e), "*plan.") })...)
		}
	})
	return names
}

// The evaluators lie above this package, so the compiler cannot demand their part of an operator.
func TestEvaluatorsHandleEveryOperator(t *testing.T) {
	const exec, uda = "../../../exec/internal/operator/build.go", "../../../uda/compile.go"
	onlyOnStreams := strings.Fields("Scan Start Window Burst Ticks Stamp Pane Sessions Runs Leaders During ToStream Threshold")
	givenByStage := strings.Fields("Exchange Replay")

	var operators, onlyOnTables []string
	inspect(t, "*.go", func(n ast.Node) {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Name.Name == "derive" {
				operators = append(operators, strings.TrimPrefix(types.ExprString(n.Recv.List[0].Type), "*"))
			}
		case *ast.TypeSpec:
			if strings.Contains(types.ExprString(n.Type), "onTables") {
				onlyOnTables = append(onlyOnTables, n.Name.Name)
			}
		}
	})
	for path, exempt := range map[string][]string{exec: onlyOnTables, uda: onlyOnStreams} {
		exempt = slices.Concat(exempt, givenByStage)
		handled := casesIn(t, path)
		for _, name := range operators {
			if has, wanted := slices.Contains(handled, name), !slices.Contains(exempt, name); has != wanted {
				t.Errorf("%s has a case for %s: %t, want %t", path, name, has, wanted)
			}
		}
		for _, name := range exempt {
			if !slices.Contains(operators, name) {
				t.Errorf("%s is no operator", name)
			}
		}
	}
}
