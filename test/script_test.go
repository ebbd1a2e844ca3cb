package test

import (
	"flag"
	"testing"
	_ "time/tzdata" // Time zones mean the same on every machine, as they do in the command.

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

var rewrite = flag.Bool("rewrite", false, "make the files under testdata, and the docs, expect what they give now")

func TestScripts(t *testing.T) {
	scripttest.Test(t, *rewrite, "../testdata/script/*.txt")
}

func TestDocs(t *testing.T) {
	scripttest.Test(t, *rewrite, "../README.md", "../docs/*.md")
}

// The order of this script's warnings depends on the batches, so it cannot be a case in a file.
func TestJumpAtTheEndOfAFileLetsNoOtherIn(t *testing.T) {
	folder := t.TempDir()
	mustWriteFile(t, folder+"/a1.csv", "t\n1\n500\n")
	mustWriteFile(t, folder+"/a2.csv", "t\n1\n")
	script := "STREAM a (t INT) ORDER BY t SOURCE '" + folder + `/a*.csv' WITH (partitioned = true, max_jump = 10);
		INSERT INTO a VALUES (3), (900), (4); SELECT * FROM a`
	for _, flags := range scripttest.Configurations() {
		if got := scripttest.Command(t.Context(), "", append([]string{"run", "--on-error", "skip", "-e", script}, flags...)...); got.Stdout != "t\n1\n1\n3\n4\n" {
			t.Errorf("with %q\n%s", flags, got)
		}
	}
}
