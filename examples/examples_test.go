package examples_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/app/scripttest"
)

func TestEachJobIsListedAndPassesItsTests(t *testing.T) {
	index, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	jobs, err := filepath.Glob("*/job.sql")
	if err != nil || len(jobs) == 0 {
		t.Fatalf("found no job: %v", err)
	}
	for _, job := range jobs {
		t.Run(filepath.Dir(job), func(t *testing.T) {
			if !strings.Contains(string(index), "("+filepath.ToSlash(job)+")") {
				t.Error("README.md does not list it")
			}
			scripttest.Test(t, false, job+"test")
		})
	}
}
