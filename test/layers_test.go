package test

import (
	"os/exec"
	"path"
	"slices"
	"strings"
	"testing"
)

// layers lists the folders of the module from the bottom up. A package may import those of its own folder
// and of the layers below, and none beside it.
var layers = [][]string{
	{"internal/base"},
	{"internal/data"},
	{"internal/storage"},
	{"internal/expr", "internal/format"},
	{"internal/host"},
	{"internal/sql"},
	{"internal/expr/eval", "internal/connector", "parser", "catalog"},
	{"internal/contract"},
	{"uda"},
	{"exec", "planner"},
	{"."},
	{"kafka", "sqldriver"},
	{"internal/app"},
	{"cmd", "bench", "examples", "test"},
}

func layerOf(t *testing.T, path string) (layer int, folder string) {
	relative := strings.TrimPrefix(path+"/", module+"/")
	for i, folders := range layers {
		for _, f := range folders {
			if (strings.HasPrefix(relative, f+"/") || f == "." && relative == "") && len(f) > len(folder) {
				layer, folder = i, f
			}
		}
	}
	if folder == "" {
		t.Fatalf("%s is in no layer", path)
	}
	return layer, folder
}

// registries has, for each package that lists formats or connectors, some that are in its list.
var registries = map[string][]string{
	"internal/format/formats":    {"internal/format/jsonl", "internal/format/regex"},
	"internal/connector/schemes": {"internal/connector/tcp", "internal/connector/stdio", "internal/connector/discard"},
}

// mayImport lets only a registry, and the packages beside it, name one of its entries.
func mayImport(importer, imported string) bool {
	for registry, entries := range registries {
		if slices.Contains(entries, strings.TrimPrefix(imported, module+"/")) {
			return strings.HasPrefix(importer, module+"/"+path.Dir(registry)+"/")
		}
	}
	return true
}

func TestImportsPointOneWay(t *testing.T) {
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "../...").Output()
	noError(t, err)
	checked := 0
	for line := range strings.Lines(string(listed)) {
		paths := strings.Fields(line)
		layer, folder := layerOf(t, paths[0])
		for _, path := range paths[1:] {
			if !strings.HasPrefix(path, module) {
				continue
			}
			checked++
			if !mayImport(paths[0], path) {
				t.Errorf("%s imports %s, which it should find through the registry", paths[0], path)
			}
			if other, otherFolder := layerOf(t, path); other >= layer && otherFolder != folder {
				t.Errorf("%s imports %s, which is not below it", paths[0], path)
			}
		}
	}
	if checked == 0 {
		t.Error("found no imports")
	}
}
