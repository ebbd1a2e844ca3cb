package querytest

import (
	"slices"
	"strings"
	"testing"
)

func TestSplitWords(t *testing.T) {
	if got, want := splitWords(` -e  "SELECT 'a b'" x='1 2'`), []string{"-e", "SELECT 'a b'", "x=1 2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// The stretches that Update replaces lie in the text, in order. And whatever the layout around them, a file
// that has been updated expects what it was given, and has kept the comments that stood outside its sections.
func FuzzParse(f *testing.F) {
	f.Add("<<< explain\n=== one\nSELECT 1\n<<< stdin\n1\n\n>>> stdout\n1\n\n=== two\n", "1\n")
	f.Add("=== a\n<<< insert s\n1,\"\",\n-- b\n>>> nothing\n-- c\n<<< advance s to 1\n>>> stdout\n\n>>> end\n\n-- d\n>>> error\n<<< wait 1h\n<<< close\n", "\n-- e\n")
	f.Add("```sql explain\nSELECT 1\n```\n```text\n```\n```error\nno\n```\n```sqltest\n=== one\n```\n", "")
	f.Fuzz(func(t *testing.T, text, output string) {
		text += "\n"
		for _, path := range []string{"fuzz.md", "fuzz.txt"} {
			file, err := File{Path: path}.with(text)
			if err != nil {
				continue
			}
			offsets := []int{0}
			for _, c := range file.Cases {
				for _, e := range c.expectations {
					offsets = append(offsets, e.start, e.end)
				}
			}
			if !slices.IsSorted(append(offsets, len(text))) {
				t.Fatalf("got the offsets %d in %d bytes", offsets, len(text))
			}
			if path == "fuzz.txt" && !slices.ContainsFunc(slices.Collect(strings.Lines(output+"\n")), isMarker) {
				checkUpdate(t, file, output)
			}
		}
	})
}

func checkUpdate(t *testing.T, file *File, output string) {
	if output != "" {
		output += "\n"
	}
	text, outcomes := file.text, make([][]Outcome, len(file.Cases))
	for i, c := range slices.Backward(file.Cases) {
		outcomes[i] = slices.Repeat([]Outcome{{Stdout: output}}, len(c.expectations))
		text = c.spell(text, outcomes[i])
	}
	if updated, err := file.with(text); err != nil || !updated.expects(outcomes) {
		t.Fatalf("the update does not read back (%v):\n%s", err, text)
	}
	sections := splitSections(file.text, span{end: len(file.text)})
	for i, s := range sections[1:] {
		if gap := strings.TrimSpace(file.text[sections[i].end:s.start]); !strings.Contains(text, gap) {
			t.Fatalf("the update lost %q:\n%s", gap, text)
		}
	}
}
