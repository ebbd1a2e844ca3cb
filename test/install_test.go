package test

import (
	"encoding/json"
	"os/exec"
	"testing"
)

// "go install PACKAGE@VERSION" refuses a module whose go.mod replaces or excludes anything.
func TestBothModulesCanBeInstalledByVersion(t *testing.T) {
	for _, path := range []string{"../go.mod", "../beam/go.mod"} {
		text, err := exec.CommandContext(t.Context(), "go", "mod", "edit", "-json", path).Output()
		noError(t, err)
		var file struct{ Replace, Exclude []any }
		noError(t, json.Unmarshal(text, &file))
		if len(file.Replace)+len(file.Exclude) > 0 {
			t.Errorf("%s replaces %v and excludes %v; that belongs in beam/go.work", path, file.Replace, file.Exclude)
		}
	}
}
