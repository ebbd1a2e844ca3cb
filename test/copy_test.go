package test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/streamsql/streamsql"
)

func TestCopyWritesTablesAndStreams(t *testing.T) {
	folder := t.TempDir()
	in, out := filepath.Join(folder, "in.csv"), filepath.Join(folder, "out.csv")
	mustWriteFile(t, in, "ts,v\n1,5\n2,6\n")
	engine, err := streamsql.Open(streamsql.Options{AllowFiles: true})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	if err := engine.Exec(t.Context(), "STREAM s ORDER BY ts SOURCE $1", in); err != nil {
		t.Fatal(err)
	}
	for sql, want := range map[string]string{
		"COPY (SELECT 1 AS a, 'x' AS b) TO $1 WITH (header = false)": "1,x\n",
		"COPY (SELECT 1 AS a WHERE false) TO $1":                     "a\n",
		"COPY (SELECT sum(v) AS n FROM s [TUMBLE 10]) TO $1":         "n\n11\n",
		"COPY (SELECT max(v) AS n FROM s) TO $1":                     "_op,n\n+,5\n-,5\n+,6\n",
	} {
		if err := engine.Exec(t.Context(), sql, out); err != nil {
			t.Fatal(err)
		}
		if got, err := os.ReadFile(out); string(got) != want {
			t.Errorf("%s wrote %q (%v), want %q", sql, got, err, want)
		}
	}
	for _, sql := range []string{"COPY (SELECT * FROM $1) TO $1", "COPY (SELECT * FROM s) TO $1"} {
		err := engine.Exec(t.Context(), sql, in)
		if left, _ := os.ReadFile(in); err == nil || len(left) == 0 {
			t.Errorf("%s gave the error %v, and left its input as %q", sql, err, left)
		}
	}
}

func TestAStatementThatBreaksAKeyLeavesALastingTableAsItWas(t *testing.T) {
	engine, err := streamsql.Open(streamsql.Options{OnError: streamsql.Fail})
	if err != nil {
		t.Fatal(err)
	}
	defer engine.Close()
	if err := engine.Exec(t.Context(), "TABLE t (id INT PRIMARY KEY) AS VALUES (1), (2)"); err != nil {
		t.Fatal(err)
	}
	for _, sql := range []string{"INSERT INTO t VALUES (10), (1)", "UPDATE t SET id = 100"} {
		if engine.Exec(t.Context(), sql) == nil {
			t.Errorf("%s did not fail", sql)
		}
	}
	query, err := engine.Query(t.Context(), "SELECT sum(id) FROM t")
	var sum int
	if err == nil {
		err = query.Each(func(row streamsql.Row) error { return row.Scan(&sum) })
	}
	if err != nil || sum != 3 {
		t.Errorf("the keys add up to %d (%v), want 3", sum, err)
	}
}
