package schema_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/schema"
	"github.com/streamsql/streamsql/parser"
)

const signature = "(n INT) : INT { INSERT INTO RETURN VALUES (n) }"

// declare declares each statement of a script, up to the first error.
func declare(t *testing.T, names *schema.Catalog, text string) error {
	t.Helper()
	statements, err := parser.Parse(parser.Script{Name: "script.sql", Text: text}, parser.Limits{})
	if err != nil {
		t.Fatal(err)
	}
	for _, statement := range statements {
		if err := names.Declare(statement.(ast.Declaration)); err != nil {
			return err
		}
	}
	return nil
}

func TestDeclare(t *testing.T) {
	tests := []struct{ name, script, want string }{
		{"a table and an aggregate may share a name", "TABLE f (n INT); AGGREGATE f" + signature, ""},
		{"so may a plain and a window aggregate", "AGGREGATE f" + signature + "; WINDOW AGGREGATE f" + signature, ""},
		{"a stream and a view may not", "STREAM s (n INT);\nVIEW S AS SELECT 1", "script.sql:2:6: S is declared twice"},
		{"nor a function and an aggregate", "CREATE FUNCTION f(n INT) RETURNS INT AS n;\nAGGREGATE f" + signature, "script.sql:2:11: f is declared twice"},
		{"stdout is taken", "TABLE Stdout (n INT)", "script.sql:1:7: the name Stdout is taken"},
		{"but not as a function", "CREATE FUNCTION stdout(n INT) RETURNS INT AS n", ""},
	}
	for _, test := range tests {
		var got string
		if err := declare(t, new(schema.Catalog), test.script); err != nil {
			got, _, _ = strings.Cut(err.Error(), "\n")
		}
		if got != test.want {
			t.Errorf("%s: got the error %q, want %q", test.name, got, test.want)
		}
	}
}

func TestNestedCatalogSeesOutwardOnly(t *testing.T) {
	outer := new(schema.Catalog)
	inner := outer.Nested()
	if err := declare(t, outer, "TABLE Zone (n INT); TABLE hidden (n INT); AGGREGATE f"+signature); err != nil {
		t.Fatal(err)
	}
	if err := declare(t, inner, "TABLE hidden (w TEXT); TABLE own (n INT)"); err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		from   *schema.Catalog
		name   string
		holder *schema.Catalog
		text   string
	}{
		{inner, "ZONE", outer, "TABLE Zone (n INT)"},
		{inner, "hidden", inner, "TABLE hidden (w TEXT)"},
		{outer, "hidden", outer, "TABLE hidden (n INT)"},
		{outer, "own", nil, ""},
		{inner, "f", nil, ""},
	}
	for i, test := range tests {
		var text string
		declaration, holder := test.from.Lookup(schema.Relations, test.name)
		if declaration != nil {
			text = declaration.Text()
		}
		if text != test.text || holder != test.holder {
			t.Errorf("look-up %d, of %s: got %q in %p, want %q in %p", i, test.name, text, holder, test.text, test.holder)
		}
	}
	if got, want := outer.Names(schema.Relations), []string{"Zone", "hidden"}; !slices.Equal(got, want) {
		t.Errorf("got the relations %q, want %q", got, want)
	}
	if got, want := inner.Names(schema.Functions), []string{"f"}; !slices.Equal(got, want) {
		t.Errorf("got the functions %q, want %q", got, want)
	}
}
