package postgres_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// client returns the program or the jar that a variable names. .ci/run sets them all.
func client(t *testing.T, variable string) string {
	if os.Getenv(variable) == "" {
		t.Skipf("set %s to test with that client", variable)
	}
	return os.Getenv(variable)
}

// run returns what a client prints. It finds the server through the variables that libpq reads.
func (s *server) run(input, program string, args ...string) string {
	s.Helper()
	host, port, _ := strings.Cut(s.address, ":")
	command := exec.CommandContext(s.Context(), program, args...)
	command.Stdin = strings.NewReader(input)
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8", "PGHOST=" + host, "PGPORT=" + port, "PGUSER=streamsql", "PGPASSWORD=secret"}
	output, err := command.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", program, err, output)
	}
	return regexp.MustCompile(`(?m) +$`).ReplaceAllString(string(output), "")
}

func TestPsql(t *testing.T) {
	psql := client(t, "PSQL")
	got := start(t).run(string(must(os.ReadFile("testdata/clients/psql.sql"))), psql, "--no-psqlrc", "--tuples-only", "--no-align", "--set=ON_ERROR_STOP=1")
	compareWithFile(t, "testdata/clients/psql.out", got)
}

func TestPython(t *testing.T) { start(t).run("", client(t, "PYTHON"), "testdata/clients/drivers.py") }

func TestJDBC(t *testing.T) {
	start(t).run("", "java", "-Duser.timezone=Asia/Tokyo", "-cp", client(t, "JDBC"), "testdata/clients/Jdbc.java")
}

func TestTheManual(t *testing.T) {
	programs := map[string][]string{"psql": {client(t, "PSQL"), "--no-psqlrc", "--quiet"}, "python": {client(t, "PYTHON")}}
	s, page := start(t), string(must(os.ReadFile("../../../../docs/postgres.md")))
	examples := regexp.MustCompile("(?s)```(psql|python)\n(.*?)```\\s*```text\n(.*?)```").FindAllStringSubmatch(page, -1)
	if len(examples) != strings.Count(page, "```psql")+strings.Count(page, "```python") {
		t.Error("an example has no output")
	}
	for _, example := range examples {
		command := programs[example[1]]
		if got := s.run(example[2], command[0], command[1:]...); strings.TrimRight(got, "\n") != strings.TrimRight(example[3], "\n") {
			t.Errorf("%sgives\n%s", example[2], got)
		}
	}
}
