package test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

func TestRejectedRowsCanBeMendedAndReadAgain(t *testing.T) {
	const declare = "CREATE STREAM s (n INT, note TEXT) SOURCE "
	for _, c := range []struct{ name, file, text, options, again, from, to, want string }{
		{name: "a header in another order", file: "a.csv", text: "note;x;n\na;;1\n\"b\nc\";;2x\nd;;3x\n", from: "x\"", to: "\"", want: "2,\"b\nc\"\n3,d\n"},
		{name: "no header", file: "a.tsv", text: "1\ta\n2x\tb,c\n", from: "2x", to: "2", want: "2,\"b,c\"\n"},
		{name: "JSON", file: "a.json", text: "[{\"n\":1},\n{\"n\":\"2x\",\n\"note\":\"b\"}]", from: "2x", to: "2", want: "2,b\n"},
		{name: "a pattern", file: "a.log", text: "1 a\n2x b\n", options: "format = 'regex'", again: `, pattern = '(?P<n>\S+) (?P<note>.*)'`, from: "2x", to: "2", want: "2,b\n"},
		{name: "by an option", file: "a.csv", text: "1,a\nnone,b\n", again: ", null = 'none'", want: ",b\n"},
		{name: "another encoding", file: "a.csv", text: "1,a\n2,caf\xe9\n", again: ", encoding = 'latin1'", want: "2,café\n"},
		{name: "bytes that are mended", file: "a.csv", text: "1,a\n2,caf\xe9\n", from: `caf\ufffd`, to: "tea", want: "2,tea\n"},
	} {
		t.Run(c.name, func(t *testing.T) {
			options := inFolder(t, map[string]string{c.file: c.text, "other.csv": "1\nx\n"})
			options.State, options.Rejects, options.NoHeader = "", "kept.jsonl", true
			with := ""
			if c.options != "" {
				with = " WITH (" + c.options + c.again + ")"
			}
			_, err := runText(t.Context(), options, declare+"'"+c.file+"'"+with+"; CREATE STREAM o (v INT) SOURCE 'other.csv'; SELECT * FROM s; SELECT * FROM o")
			noError(t, err)
			if kept := readText(t, "kept.jsonl"); c.from != "" {
				mended := strings.ReplaceAll(strings.ReplaceAll(kept, c.from, c.to), `"header":"note;;n"`, `"header":"note;x;n"`)
				mustWriteFile(t, "kept.jsonl", "\ufeff"+strings.ReplaceAll(mended, "\n", "\r\n"))
			}
			options.Rejects = ""
			mustResume(t, options, declare+"'kept.jsonl' WITH (format = 'rejects'"+c.again+"); SELECT * FROM s", c.want)
		})
	}
}

func TestReadingRejectsAgain(t *testing.T) {
	const lines = `{"stream":"s","format":"csv","delimiter":",","raw":"1"}
{"stream":"s","format":"csv","delimiter":",","raw":"1","repeat":true}
{"stream":"s","format":"jsonl","raw":"{\"n\":2}"}
not JSON
{"stream":"s","format":null,"raw":"3"}
{"stream":"s","format":"csv","raw":"\"4"}
{"stream":"S","format":"csv","raw":"5"}
`
	options := inFolder(t, map[string]string{"streamsql-rejects.jsonl": lines})
	var warnings []string
	options.State, options.NoHeader, options.OnError = "", true, streamsql.Skip
	options.Warn = func(message string) { warnings = append(warnings, message) }
	const source = " (n INT) SOURCE 'streamsql-rejects.jsonl' WITH (format = 'rejects'"
	mustResume(t, options, "STREAM mended"+source+", stream = 's'); SELECT * FROM mended", "1\n2\n5\n")
	mustResume(t, options, "STREAM mended"+source+"); SELECT * FROM mended", "")
	for _, part := range []string{"jsonl:4: ", "jsonl:5: the record was not kept whole", "jsonl:6: ", "set stream = 's'"} {
		if all := strings.Join(warnings, "\n"); !strings.Contains(all, part) {
			t.Errorf("%q is missing from\n%s", part, all)
		}
	}
	_, err := runText(t.Context(), options, "STREAM s"+source+", follow = true); SELECT * FROM s")
	wantErrorWith(t, err, "the format rejects is for a source that ends")
}

func TestAReplayErasesNoResults(t *testing.T) {
	options := inFolder(t, map[string]string{"kept": `{"stream":"s","format":"csv","raw":"2"}`, "out.csv": "n\n1\n"})
	options.State = ""
	const script = "STREAM s (n INT) SOURCE 'kept' WITH (format = 'rejects'); STREAM o TARGET 'out.csv' %s AS SELECT * FROM s"
	_, err := runText(t.Context(), options, fmt.Sprintf(script, ""))
	wantErrorWith(t, err, "holds results that the rejected rows alone cannot make again")
	if mustResume(t, options, fmt.Sprintf(script, "WITH (append = true)"), ""); readText(t, "out.csv") != "n\n1\n2\n" {
		t.Errorf("the file has %q", readText(t, "out.csv"))
	}
}

func TestQueriesThatEachReadAFileKeepItsBadRowOnce(t *testing.T) {
	options := inFolder(t, map[string]string{"a.csv": "1\nx\n"})
	var firsts int
	options.State, options.OnError = "", streamsql.Skip
	options.OnReject = func(rows []streamsql.RejectedRow) error {
		if !rows[0].Repeat {
			firsts++
		}
		return nil
	}
	engine := openEngine(t, options, "CREATE STREAM s (n INT) SOURCE 'a.csv'")
	for range 3 {
		for _, err := range queryOf(t, engine, "SELECT * FROM s").Rows() {
			noError(t, err)
		}
	}
	if noError(t, engine.Close()); firsts != 1 {
		t.Errorf("%d are not repeats", firsts)
	}
}
