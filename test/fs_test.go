package test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/streamsql/streamsql"
)

// bareFS has nothing but Open, and its files nothing but Read. It fails a test that asks it for a
// path outside itself.
type bareFS struct {
	t     *testing.T
	files fstest.MapFS
}

func (b bareFS) Open(name string) (fs.File, error) {
	if !fs.ValidPath(name) {
		b.t.Errorf("the FS was asked for %q", name)
	}
	file, err := b.files.Open(name)
	if _, isFolder := file.(fs.ReadDirFile); err != nil || isFolder {
		return file, err
	}
	return struct{ fs.File }{file}, nil
}

func TestFilesComeFromTheHostsFS(t *testing.T) {
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	fmt.Fprint(packer, "n\n3\n")
	packer.Close()
	files := fstest.MapFS{
		"data/a.csv": {Data: []byte("n\n1\n")}, "data/b.csv": {Data: []byte("n\n2\n")}, "data/c.csv.gz": {Data: packed.Bytes()},
		"jobs/sum.sql":   {Data: []byte("INCLUDE 'table.sql'; INCLUDE './table.sql'; SELECT sum(n) FROM t;")},
		"jobs/table.sql": {Data: []byte("INCLUDE 'sum.sql'; TABLE t SOURCE '../data/b.csv';")},
	}
	for i := range 100 { // more than are kept open
		files[fmt.Sprintf("many/%d.csv", i)] = &fstest.MapFile{Data: []byte("n\n" + strings.Repeat("1\n", 5000))}
	}
	outside := filepath.Join(t.TempDir(), "outside.csv")
	mustWriteFile(t, outside, "n\n9\n")
	for _, offered := range []fs.FS{files, bareFS{t, files}} {
		options := streamsql.Options{FS: offered, NoHeader: true}
		for script, want := range map[string]string{
			"TABLE t (n INT) SOURCE 'data/a.csv'; SELECT sum(n) FROM t":               "1\n",
			"TABLE t SOURCE 'data'; SELECT sum(n) FROM t":                             "6\n",
			"TABLE t SOURCE './data/*.csv'; SELECT sum(n) FROM t":                     "3\n",
			"TABLE t (n INT); LOAD FROM 'data/c.csv.gz' INTO t; SELECT sum(n) FROM t": "3\n",
			"INCLUDE 'jobs/sum.sql'":                                                  "2\n",
			"STREAM s (n INT) ORDER BY n SOURCE 'many' WITH (partitioned = true); SELECT ISTREAM(count(*)) FROM s WHERE n = 1 GROUP BY n": "500000\n",
		} {
			if got, err := runText(t.Context(), options, script); got != want || err != nil {
				t.Errorf("%s gave %q and %v, want %q", script, got, err, want)
			}
		}
		if _, err := streamsql.Run(t.Context(), options, streamsql.File("jobs/sum.sql")); err != nil {
			t.Error(err)
		}
		options.AllowFiles = true
		for script, want := range map[string]string{
			"TABLE t SOURCE '" + outside + "'":  "outside the files",
			"TABLE t SOURCE 'data/../../a.csv'": "outside the files",
			"TABLE t SOURCE '../*/*.csv'":       "outside the files",
			"INCLUDE '../sum.sql'":              "outside the files",
			"TABLE t SOURCE 'go.mod'":           "does not exist",
			"TABLE t SOURCE 'data/aa.csv'":      "a.csv?",
			"STREAM s (n INT) SOURCE 'data/a.csv' WITH (follow = true); SELECT n FROM s": "cannot follow",
		} {
			_, err := runText(t.Context(), options, script)
			wantErrorWith(t, err, want)
		}
	}
}

func TestAnFSAllowsNoWriting(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "a.csv")
	mustWriteFile(t, path, "n\n1\n")
	script := "STREAM s (n INT) SOURCE 'a.csv'; STREAM copy (n INT) TARGET '" + path + "'; INSERT INTO copy SELECT n FROM s"
	_, err := runText(t.Context(), streamsql.Options{FS: os.DirFS(dir)}, script)
	wantErrorWith(t, err, "is an input of this run")
	_, err = runText(t.Context(), streamsql.Options{FS: fstest.MapFS{"a.csv": {Data: []byte("n\n2\n")}}}, script)
	wantErrorWith(t, err, "has not allowed files")
	if data, _ := os.ReadFile(path); string(data) != "n\n1\n" {
		t.Errorf("the file now holds %q", data)
	}
}
