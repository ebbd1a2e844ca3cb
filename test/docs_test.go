package test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/streamsql/streamsql"

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	noError(t, err)
	return string(text)
}

var goBlock = regexp.MustCompile("(?s)```go\n(.*?)```")

func TestTheManualQuotesItsGoFromExamples(t *testing.T) {
	words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
	var examples string
	for _, pattern := range []string{"../example*_test.go", "../planner/example*_test.go", "../sqldriver/example*_test.go"} {
		paths, err := filepath.Glob(pattern)
		noError(t, err)
		for _, path := range paths {
			examples += words(readText(t, path))
		}
	}
	for _, page := range []string{"../docs/embedding.md", "../docs/extending.md", "../docs/database-sql.md"} {
		quotes := goBlock.FindAllStringSubmatch(readText(t, page), -1)
		if len(quotes) == 0 {
			t.Errorf("%s has no Go", page)
		}
		for _, quote := range quotes {
			if !strings.Contains(examples, words(quote[1])) {
				t.Errorf("%s: no example has\n%s", page, quote[1])
			}
		}
	}
}

func TestAnotherModuleRunsTheProgramInTheREADME(t *testing.T) {
	if testing.Short() {
		t.Skip("it builds a program")
	}
	example := regexp.MustCompile(goBlock.String() + "\\s*```text\n(.*?)```").FindStringSubmatch(readText(t, "../README.md"))
	if example == nil {
		t.Fatal("the README has no Go with its output after it")
	}
	checkout, err := filepath.Abs("..")
	noError(t, err)
	folder := t.TempDir()
	mustWriteFile(t, filepath.Join(folder, "main.go"), example[1])
	// The checkout's requirements stand in for "go mod tidy", which would need the network.
	for _, name := range []string{"go.mod", "go.sum"} {
		mustWriteFile(t, filepath.Join(folder, name), readText(t, filepath.Join(checkout, name)))
	}
	goCommand := func(args ...string) string {
		command := exec.CommandContext(t.Context(), "go", args...)
		command.Dir, command.Env = folder, append(os.Environ(), "GOPROXY=off", "GOWORK=off")
		output, err := command.CombinedOutput()
		if err != nil {
			t.Fatalf("go %q: %v\n%s", args, err, output)
		}
		return string(output)
	}
	goCommand("mod", "edit", "-module", "example.com/host", "-require", module+"@v0.0.0", "-replace", module+"="+checkout)
	if got := goCommand("run", "."); got != example[2] {
		t.Errorf("got\n%swant\n%s", got, example[2])
	}
}
