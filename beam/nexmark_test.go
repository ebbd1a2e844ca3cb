package sqlbeam_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	sqlbeam "github.com/streamsql/streamsql/beam"
)

const nexmark = "../testdata/nexmark/"

// eachQuery runs a subtest for each NEXMark script that does not read the clock, or with -short for a few.
func eachQuery(t *testing.T, test func(*testing.T, streamsql.Script)) {
	pattern := "*/q*.sql"
	if testing.Short() {
		pattern = "*/q[45].sql"
	}
	paths, err := filepath.Glob(nexmark + pattern)
	if err != nil || len(paths) == 0 {
		t.Fatal("found no queries", err)
	}
	for _, path := range paths {
		if name := strings.TrimSuffix(strings.TrimPrefix(path, nexmark), ".sql"); name != "standard/q12" {
			t.Run(name, func(t *testing.T) { test(t, streamsql.File(path)) })
		}
	}
}

// The outputs have each row's instant, and must be the same bytes.
func TestNexmark(t *testing.T) {
	eachQuery(t, func(t *testing.T, script streamsql.Script) {
		want := locally(t, script)
		for _, groups := range []int{1, 16} {
			t.Run(fmt.Sprint(groups, " key groups"), func(t *testing.T) {
				wantText(t, onPrism(t, sqlbeam.InSmallRounds(sqlbeam.Options{KeyGroups: groups}, false), script), want)
			})
		}
	})
}

func TestNexmarkOnSeparateJobServer(t *testing.T) {
	endpoint := startServer(t)
	for _, name := range []string{"standard/q5", "standard/q13", "standard/q20", "cql/q4", "streammill/q6"} {
		t.Run(name, func(t *testing.T) {
			path := nexmark + name + ".sql"
			got := runCommand(t, "run", "--runner", "universal", "--endpoint", endpoint, "--environment_type", "LOOPBACK", "--timestamps", path)
			wantText(t, got.Stderr+got.Stdout, locally(t, streamsql.File(path)))
		})
	}
}
