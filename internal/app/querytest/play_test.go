package querytest_test

import (
	"flag"
	"testing"

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

var rewrite = flag.Bool("rewrite", false, "make the files under testdata expect what they give now")

func TestSteps(t *testing.T) { scripttest.Test(t, *rewrite, "testdata/*.sqltest") }
