package pgcatalog

import (
	"context"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

type emptySession struct{}

func (emptySession) Catalog() *catalog.Catalog       { return catalog.New() }
func (emptySession) Database() string                { return "db" }
func (emptySession) User() string                    { return "ann" }
func (emptySession) IsReadOnly() bool                { return false }
func (emptySession) ProcessID() int64                { return 1 }
func (emptySession) Settings() map[string]string     { return nil }
func (emptySession) Setting(string) (string, error)  { return "a,b", nil }
func (emptySession) Set(string, *string, bool) error { return nil }

// answer runs a query, and encodes its rows as a client could ask.
func answer(ctx context.Context, sql string) error {
	query, err := Parse(pgsql.Scan(sql))
	if err != nil {
		return err
	}
	columns, rows, err := query.Run(ctx, emptySession{}, []any{"1", int64(2)})
	for _, row := range rows {
		for i, value := range row {
			pgvalue.AppendField(nil, columns[i].Type, true, value)
		}
	}
	return err
}

func TestEveryTableCanBeRead(t *testing.T) {
	if len(definitions()) != strings.Count(declarations, "\nCREATE ") {
		t.Error("some of catalog.sql has not been read")
	}
	for name := range definitions() {
		if err := answer(t.Context(), "SELECT * FROM "+name); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestNoFunctionPanics(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel() // for pg_sleep
	args := []any{nil, int64(-1), "pg_class", "{1,NULL}", []any{}, vector{int64(1)}, true}
	for _, f := range functions {
		for _, a := range args {
			for _, b := range args {
				for count := f.least; count <= 3; count++ {
					func() {
						defer pgsql.Catch(new(error))
						newRun(ctx, emptySession{}, nil).apply(f, []any{a, b, b}[:count:count])
					}()
				}
			}
		}
	}
}

func TestCostlyQueriesAreRefused(t *testing.T) {
	nested := func(count int, before, inner, after string) string {
		return "SELECT " + strings.Repeat(before, count) + inner + strings.Repeat(after, count)
	}
	for _, sql := range []string{
		nested(1000, "(", "1", ")"), nested(1000, "", "1", "+1"), nested(1000, "", "1", " UNION SELECT 1"), nested(50, "(", "1", " BETWEEN 1 AND 2)"),
		nested(50, "replace(", "'aa'", ", 'a', 'aaaa')"), nested(50, "ARRAY(SELECT ", `'"'`, ")"), nested(50, "ARRAY[", `'"'`, "]::text"),
		nested(50, "(SELECT array_agg(x) FROM (SELECT ", `'"'`, " AS x) t)"), nested(50, "ARRAY(SELECT ", `'"'`, ")::text"),
		"SELECT generate_series(1, 9223372036854775807)",
		"WITH RECURSIVE t (n) AS (SELECT 1 UNION ALL SELECT n FROM t) SELECT * FROM t",
	} {
		if fault, ok := errors.AsType[*pgsql.Error](answer(t.Context(), sql)); !ok || fault.Code != pgsql.OverLimit {
			t.Errorf("%.60s gives %v", sql, fault)
		}
	}
}

func FuzzQuery(f *testing.F) {
	transcript, err := os.ReadFile("../testdata/transcript/catalog.txt")
	if err != nil {
		f.Fatal(err)
	}
	for example := range strings.SplitSeq(string(transcript), "\n\n") {
		sql, _, _ := strings.Cut(example, "\n----")
		f.Add(sql)
	}
	f.Fuzz(func(t *testing.T, sql string) {
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		_ = answer(ctx, sql) // It must not panic.
	})
}
