package querytest_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/app/cli"
	"github.com/streamsql/streamsql/internal/app/querytest"
)

var runner = cli.TestRunner()

// read makes a file of cases. In its text, ~~~ stands for a fence of backticks.
func read(t *testing.T, name, text string) (*querytest.File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "~~~", "```")), 0o666); err != nil {
		t.Fatal(err)
	}
	return querytest.Read(path)
}

func checkText(t *testing.T, file *querytest.File, want string) {
	t.Helper()
	if got, err := os.ReadFile(file.Path); err != nil || string(got) != want {
		t.Errorf("the file differs (%v):\n%s", err, querytest.Diff(want, string(got)))
	}
}

func TestWrongExpectationFailsUntilItIsUpdated(t *testing.T) {
	tests := []struct {
		name, file     string
		before, after  string // around the expectation
		wrong, right   string
		place, inError string
	}{
		{
			name: "a wrong row", file: "a.txt", before: "=== one\nSELECT 1 AS n\n", after: "\n=== next\nSELECT 2 AS n\n>>> stdout\nn\n2\n",
			wrong: ">>> stdout\nn\n7\n", right: ">>> stdout\nn\n1\n", place: "a.txt:5: one", inError: "-7\n+1",
		},
		{
			name: "no expectation, with shared text and files", file: "a.txt", before: "TABLE t (n INT) SOURCE 't.csv';\n<<< file t.csv\n5\n\n=== one\nSELECT * FROM t\n",
			right: ">>> stdout\nn\n5\n", place: "a.txt:7: one", inError: "+5",
		},
		{
			name: "a failure is no warning", file: "a.txt", before: "=== one\nSELECT n\n",
			wrong: ">>> stderr\nscript.sql:1:8: unknown column n\n  SELECT n\n         ^\n",
			right: ">>> error\nscript.sql:1:8: unknown column n\n  SELECT n\n         ^\n", place: "a.txt:3: one", inError: "+>>> error\n",
		},
		{
			name: "a file that ends in a blank line", file: "a.txt", before: "=== one\nSELECT NULL AS n\n<<< run --sink 'stdout=my out.csv'\n",
			wrong: ">>> file my out.csv\nn\n", right: ">>> file my out.csv\nn\n\n>>> end\n", place: "a.txt:6: one", inError: "+>>> end",
		},
		{
			name: "no expectation, and no output", file: "a.txt", before: "=== one\nTABLE t (n INT)\n", after: "\n-- The end.\n",
			right: ">>> nothing\n", place: "a.txt:3: one: the case does not say what it expects", inError: "+>>> nothing",
		},
		{
			name: "output that looks like a comment", file: "a.txt", before: "=== one\nVALUES (NULL), ('-- a')\n<<< run --no-header\n",
			wrong: ">>> nothing\n", right: ">>> stdout\n\n-- a\n>>> end\n", place: "a.txt:4: one", inError: "+-- a",
		},
		{
			name: "comments between sections", file: "a.txt", before: "=== one\nSELECT 1 AS n; STREAM s (n INT) TARGET 'o.csv' ; INSERT INTO s VALUES (2)\n\n-- First.\n", after: "\n-- Last.\n",
			wrong: ">>> stdout\nn\n\n-- Gone.\n>>> stderr\nno\n\n-- Kept.\n>>> file o.csv\n",
			right: ">>> stdout\nn\n1\n\n-- Kept.\n>>> file o.csv\nn\n2\n\n-- Gone.\n", place: "a.txt:7: one", inError: "->>> stderr",
		},
		{
			name: "the line ends of Windows", file: "a.txt", before: "=== one\r\nSELECT 1 AS n\r\n>>> stdout\r\nn\r\n",
			wrong: "2\r\n", right: "1\r\n", place: "a.txt:5: one", inError: "-2\n+1",
		},
		{
			name: "control characters", file: "a.txt", before: "=== one\nSELECT 'a\x1b[2J' AS n\n>>> stdout\nn\n",
			right: "a\x1b[2J\n", place: "a.txt:5: one", inError: `+a\x1b[2J`,
		},
		{
			name: "output in the wrong step", file: "a.txt", before: "=== one\nSTREAM s (n INT); SELECT n FROM s\n<<< insert s\n1\n",
			wrong: ">>> nothing\n\n-- Then.\n<<< close\n>>> stdout\nn\n1\n", right: ">>> stdout\nn\n1\n\n-- Then.\n<<< close\n>>> nothing\n",
			place: "a.txt:5: one", inError: "+>>> stdout",
		},
		{
			name: "output after the last expectation", file: "a.txt", before: "=== one\nSTREAM s (n INT); SELECT n FROM s\n>>> nothing\n<<< insert s\n1\n",
			right: ">>> stdout\nn\n1\n", place: "a.txt:6: one", inError: "+1",
		},
		{
			name: "a test in a page", file: "a.md", before: "Text.\n~~~sqltest\n=== one\nSELECT 1 AS n\n", after: "~~~\n",
			right: ">>> stdout\nn\n1\n", place: "a.md:5: one", inError: "+1",
		},
		{
			name: "an example with a file and flags", file: "a.md", after: "~~~\n",
			before: "~~~csv file=t.csv\n5\n~~~\n~~~sql flags=\"--no-header --source t=t.csv\"\nTABLE t (n INT); SELECT * FROM t\n~~~\nIt gives:\n~~~csv\n",
			wrong:  "6\n", right: "5\n", place: "a.md:9: line 4", inError: "-6\n+5\n",
		},
		{
			name: "an example that hides an error", file: "a.md", before: "~~~sql\nSELECT n\n~~~\n~~~csv\n~~~\n",
			right: "\n~~~error\nscript.sql:1:8: unknown column n\n  SELECT n\n         ^\n~~~\n", place: "a.md:6: line 1", inError: "unknown column n",
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			file, err := read(t, test.file, test.before+test.wrong+test.after)
			if err != nil {
				t.Fatal(err)
			}
			err = runner.Check(t.Context(), file, file.Cases[0])
			if err == nil || !strings.Contains(err.Error(), test.place) || !strings.Contains(err.Error(), test.inError) {
				t.Errorf("got the error %v\nwant one with %q and %q", err, test.place, test.inError)
			}
			if changed, err := runner.Update(t.Context(), file); err != nil || !changed {
				t.Fatalf("got %v, %v; want a change", changed, err)
			}
			checkText(t, file, strings.ReplaceAll(test.before+test.right+test.after, "~~~", "```"))
			for _, c := range file.Cases {
				if err := runner.Check(t.Context(), file, c); err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestMalformedFile(t *testing.T) {
	tests := []struct{ file, text, want string }{
		{"a.txt", "SELECT 1\n>>> stdout\n", "a.txt:2: output belongs to a case"},
		{"a.txt", "=== one\n>>> stdot\n", "a.txt:2: there is no marker >>> stdot"},
		{"a.txt", "=== one\n>>> stdout\n<<< stdin\n", "a.txt:3: <<< stdin cannot follow the output"},
		{"a.txt", "=== one\n<<< run --final\nSELECT 1\n", "a.txt:2: <<< run takes no text"},
		{"a.txt", "=== one\n>>> nothing\nn\n", "a.txt:2: >>> nothing takes no text"},
		{"a.txt", "=== one\n>>> stdout n\n", "a.txt:2: >>> stdout stands alone"},
		{"a.txt", "=== one\n>>> end\n", "a.txt:2: >>> end must follow output"},
		{"a.txt", "=== one\n<<< insrt s\n", "a.txt:2: there is no marker <<< insrt\nhint: did you mean <<< insert?"},
		{"a.txt", "=== one\n<<< insert\n1\n", "a.txt:2: <<< insert needs a name"},
		{"a.txt", "=== one\n<<< insert s\n", "a.txt:2: <<< insert needs rows"},
		{"a.txt", "=== one\n<<< insert s\n1\n-- A remark.\na\"b\n", "a.txt:5: bare \""},
		{"a.txt", "=== one\n<<< advance s 10\n", "a.txt:2: write <<< advance STREAM to TIME"},
		{"a.txt", "=== one\n<<< wait -1 hour\n", "a.txt:2: <<< wait needs a time"},
		{"a.txt", "=== one\n<<< explain\n<<< close s\n", "a.txt:1: <<< explain runs nothing"},
		{"a.txt", "=== one\n<<< stdin\n1\n<<< close s\n", "a.txt:1: a case with steps has no standard input"},
		{"a.txt", "=== one\n<<< close\n", "a.txt:2: <<< close needs a stream's name"},
		{"a.md", "\n~~~sqltest\nSELECT 1\n~~~\n", "a.md:2: this block has no case"},
		{"a.md", "~~~sql\nSELECT 1\n~~~\n", "a.md:1: this example needs"},
		{"a.md", "~~~sql\nSELECT 1\n~~~\n~~~csv file=next.csv\n~~~\n", "a.md:1: this example needs"},
		{"a.md", "- an item\n  ~~~sql\n", "a.md:2: an example must start at the margin"},
		{"a.md", "\n~~~sql\nSELECT 1\n", "a.md:2: this block is never closed"},
	}
	for _, test := range tests {
		if _, err := read(t, test.file, test.text); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%q: got the error %v, want %q", test.text, err, test.want)
		}
	}
}

func TestUpdateRefusesOutputThatWouldNotReadBack(t *testing.T) {
	for _, value := range []string{"=== two", "<<< close", ">>> no such marker"} {
		text := "=== one\nSELECT '" + value + "' AS n\n"
		file, err := read(t, "a.txt", text)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := runner.Update(t.Context(), file); err == nil || !strings.Contains(err.Error(), "a.txt:3: the file was left as it is") {
			t.Errorf("%s: got the error %v", value, err)
		}
		checkText(t, file, text)
	}
}

func TestFilesStayInTheTemporaryFolder(t *testing.T) {
	file, err := read(t, "a.txt", "=== one\n<<< file "+strings.Repeat("../", 100)+"outside.csv\n1\n>>> nothing\n")
	if err != nil {
		t.Fatal(err)
	}
	if err := runner.Check(t.Context(), file, file.Cases[0]); err == nil || !strings.Contains(err.Error(), "cannot make the file") {
		t.Errorf("got the error %v", err)
	}
}
