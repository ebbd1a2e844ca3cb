package planner_test

import (
	"flag"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/scripttest"
	"github.com/streamsql/streamsql/parser"
	"github.com/streamsql/streamsql/planner"
)

var rewrite = flag.Bool("rewrite", false, "make the files under testdata expect the plans that they give now")

// Each file is for one rule, with cases where it applies and where it must not.
func TestPlans(t *testing.T) {
	scripttest.Test(t, *rewrite, "testdata/*.txt")
}

func TestNoCatalogIsAnEmptyOne(t *testing.T) {
	statements, err := parser.Parse(parser.Script{Text: "STREAM s (n INT); SELECT n FROM s"}, parser.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	if plan, err := planner.Build(nil, statements, planner.Options{}); err != nil || len(plan.Queries()) != 1 {
		t.Errorf("got %v and the error %v", plan, err)
	}
}

func TestIncludeIsForTheCallerToResolve(t *testing.T) {
	statements, err := parser.Parse(parser.Script{Name: "script.sql", Text: "INCLUDE 'schema.sql'"}, parser.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	const want = "script.sql:1:1: INCLUDE is not available here"
	if _, err := planner.Build(catalog.New(), statements, planner.Options{}); err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got the error %v, want %s", err, want)
	}
}
