package streamsql_test

import (
	"flag"
	"testing"
	_ "time/tzdata" // Time zones mean the same on every machine, as they do in the command.

	"github.com/streamsql/streamsql/internal/scripttest"
)

var rewrite = flag.Bool("rewrite", false, "make the files under testdata, and the docs, expect what they give now")

func TestScripts(t *testing.T) {
	scripttest.Test(t, *rewrite, "testdata/script/*.txt")
}

func TestDocs(t *testing.T) {
	scripttest.Test(t, *rewrite, "README.md", "docs/*.md")
}
