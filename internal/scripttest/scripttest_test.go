package scripttest

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// read makes a file of cases. In its text, ~~~ stands for a fence of backticks.
func read(t *testing.T, name, text string) (*File, error) {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(strings.ReplaceAll(text, "~~~", "```")), 0o666); err != nil {
		t.Fatal(err)
	}
	return Read(path)
}

func TestWrongExpectationFailsUntilItIsRewritten(t *testing.T) {
	tests := []struct {
		name, file     string
		before, after  string // around the expectation
		wrong, right   string
		place, inError string
	}{
		{
			name: "a wrong row", file: "a.txt", before: "=== one\nSELECT 1 AS n\n", after: "\n=== next\nSELECT 2 AS n\n>>> stdout\nn\n2\n",
			wrong: ">>> stdout\nn\n7\n", right: ">>> stdout\nn\n1\n", place: "a.txt:3: one", inError: "-7\n+1\n",
		},
		{
			name: "no expectation, with shared text and files", file: "a.txt", before: "TABLE t (n INT) SOURCE 't.csv';\n<<< file t.csv\n5\n\n=== one\nSELECT * FROM t\n",
			right: ">>> stdout\nn\n5\n", place: "a.txt:7: one", inError: "+5\n",
		},
		{
			name: "a failure is no warning", file: "a.txt", before: "=== one\nSELECT n\n",
			wrong: ">>> stderr\nscript.sql:1:8: unknown column n\n  SELECT n\n         ^\n",
			right: ">>> error\nscript.sql:1:8: unknown column n\n  SELECT n\n         ^\n", place: "a.txt:3: one", inError: "+>>> error\n",
		},
		{
			name: "a file that ends in a blank line", file: "a.txt", before: "=== one\nSELECT NULL AS n\n<<< run --sink 'stdout=my out.csv'\n",
			wrong: ">>> file my out.csv\nn\n", right: ">>> file my out.csv\nn\n\n>>> end\n", place: "a.txt:4: one", inError: "+>>> end\n",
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
			err = file.Check(t.Context(), file.Cases[0])
			if err == nil || !strings.Contains(err.Error(), test.place) || !strings.Contains(err.Error(), test.inError) {
				t.Errorf("got the error %v\nwant one with %q and %q", err, test.place, test.inError)
			}
			if err := file.Rewrite(t.Context()); err != nil {
				t.Fatal(err)
			}
			if want := strings.ReplaceAll(test.before+test.right+test.after, "~~~", "```"); file.text != want {
				t.Errorf("the rewritten file differs:\n%s", Diff(want, file.text))
			}
			for _, c := range file.Cases {
				if err := file.Check(t.Context(), c); err != nil {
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

func TestFilesStayInTheirFolder(t *testing.T) {
	c := &Case{Script: "SELECT 1", Files: map[string]string{"../outside.csv": "1\n"}}
	t.Setenv("TMPDIR", t.TempDir())
	if _, err := c.Run(t.Context()); err == nil {
		t.Error("the case ran")
	}
}

func TestSplitWords(t *testing.T) {
	if got, want := splitWords(` -e  "SELECT 'a b'" x='1 2'`), []string{"-e", "SELECT 'a b'", "x=1 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The stretches that Rewrite replaces must lie in the text, in order.
func FuzzParse(f *testing.F) {
	f.Add("<<< explain\n=== one\nSELECT 1\n<<< stdin\n1\n\n>>> stdout\n1\n\n=== two\n")
	f.Add("```sql explain\nSELECT 1\n```\n```text\n```\n```error\nno\n```\n")
	f.Fuzz(func(t *testing.T, text string) {
		text += "\n"
		for _, parse := range []func(path, text string) ([]*Case, error){parseText, parseMarkdown} {
			cases, _ := parse("fuzz", text)
			offsets := []int{0}
			for _, c := range cases {
				for _, e := range c.expectations {
					offsets = append(offsets, e.start, e.end)
				}
			}
			if !slices.IsSorted(append(offsets, len(text))) {
				t.Errorf("got the offsets %d in %d bytes", offsets, len(text))
			}
		}
	})
}
