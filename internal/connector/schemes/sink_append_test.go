package schemes

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
)

// folderText returns what each file of a folder holds.
func folderText(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	check(t, err)
	texts := map[string]string{}
	for _, entry := range entries {
		texts[entry.Name()], err = readSinkFile(filepath.Join(dir, entry.Name()))
		check(t, err)
	}
	return texts
}

func TestWhatAFreshRunDoesWithAnEarlierFile(t *testing.T) {
	const header, old, row = "id,note\n", "id,note\n7,old\n", "-1,=a\n"
	type files = map[string]string
	torn := gzipped(old)[:20]
	for name, c := range map[string]struct {
		sink         string
		supply       connector.Supply
		before, want files
		says         string
	}{
		"finite":          {"a", connector.Finite, files{"a": old}, files{"a": header + row}, ""},
		"piped":           {"a", connector.Piped, files{"a": old}, files{"a": header + row}, ""},
		"fleeting":        {"a", connector.Fleeting, files{"a": old}, files{"a": old + row}, ""},
		"once":            {"a", connector.Once, files{"a": old}, files{"a": old + row}, ""},
		"asked to":        {"a append=true", connector.Finite, files{"a": old}, files{"a": old + row}, ""},
		"asked not to":    {"a append=false", connector.Once, files{"a": old}, files{"a": header + row}, ""},
		"no file":         {"a", connector.Once, nil, files{"a": header + row}, ""},
		"empty":           {"a", connector.Once, files{"a": ""}, files{"a": header + row}, ""},
		"torn line":       {"a", connector.Once, files{"a": old + "8,o"}, files{"a": old + "8,o\n" + row}, ""},
		"from an editor":  {"a", connector.Once, files{"a": "\ufeffid,note\r\n"}, files{"a": "\ufeffid,note\r\n" + row}, ""},
		"no header":       {"a header=false", connector.Once, files{"a": "7,old\n"}, files{"a": "7,old\n" + row}, ""},
		"table":           {"a format=table", connector.Once, files{"a": "x\n"}, files{"a": "x\nid  note\n--  ----\n-1  =a\n"}, ""},
		"compressed":      {"a.gz", connector.Once, files{"a.gz": gzipped(old)}, files{"a.gz": old + row}, ""},
		"torn member":     {"a.gz", connector.Once, files{"a.gz": torn}, files{"a.gz": header + row, "a.gz.~1~": torn}, "left unfinished"},
		"other columns":   {"a", connector.Once, files{"a": "id,notes\n"}, files{"a": header + row, "a.~1~": "id,notes\n"}, "renamed to 'a.~1~'"},
		"asked in vain":   {"a append=true", connector.Once, files{"a": "id\n"}, files{"a": "id\n"}, "first line is not the header 'id,note'"},
		"retained":        {"a", connector.Retained, files{"a": old, "a.~1~": "x"}, files{"a": header + row, "a.~1~": "x", "a.~2~": old}, "renamed to 'a.~2~'"},
		"retained, bare":  {"a", connector.Retained, files{"a": header}, files{"a": header + row}, ""},
		"retained, asked": {"a append=false", connector.Retained, files{"a": old}, files{"a": header + row}, ""},
	} {
		dir, words, said := t.TempDir(), strings.Fields(c.sink), ""
		for file, text := range c.before {
			change(t, dir, file+" = "+text)
		}
		outputs, row := sinkSample(1)
		settings := connector.SinkSettings{AllowFiles: true, Supply: c.supply, Warn: func(message string) { said += message }}
		if sink, err := With().Sink(sinkEndpoint(dir, words[0], words[1:]...)).Open(t.Context(), outputs, settings); err != nil {
			said = err.Error()
		} else {
			check(t, errors.Join(sink.Write(0, row), sink.Close()))
		}
		if got := folderText(t, dir); !maps.Equal(got, c.want) || !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%s: got %q, and the message %q", name, got, said)
		}
	}
}

// Each file must be whole and have one header, and together they must have each row once.
func TestSinkSurvivesRotationsAndRestarts(t *testing.T) {
	for seed := range 36 {
		random, dir := rand.New(rand.NewPCG(uint64(seed), 3)), t.TempDir()
		name, header := []string{"a.csv", "a.jsonl", "a.csv.gz", "a.csv.zst"}[seed%4], "id,note\n"
		if name == "a.jsonl" {
			header = ""
		}
		open := func(dir string, settings connector.SinkSettings) connector.Output {
			outputs, _ := sinkSample(1)
			sink, err := With().Sink(sinkEndpoint(dir, name)).Open(t.Context(), outputs, settings)
			check(t, err)
			return sink
		}
		settings := connector.SinkSettings{AllowFiles: true, Workers: 2, Supply: connector.Once, Durable: seed%3 > 0}
		path, sink, rows := filepath.Join(dir, name), open(dir, settings), 0
		var parts []string
		rotate := func() {
			parts = append(parts, filepath.Join(dir, fmt.Sprint(len(parts), name)))
			if random.IntN(2) == 0 {
				data, err := os.ReadFile(path)
				check(t, errors.Join(err, os.WriteFile(parts[len(parts)-1], data, 0o600), os.Truncate(path, 0)))
			} else if check(t, os.Rename(path, parts[len(parts)-1])); random.IntN(2) == 0 {
				change(t, dir, name+" = ")
			}
		}
		for range 20 {
			next := rows + 1 + random.IntN(3)*random.IntN(300)
			writeNumbers(t, sink, rows, next)
			rows = next
			check(t, sink.Flush())
			switch random.IntN(3) {
			case 0:
				rotate()
			case 1:
				if settings.Durable {
					settings.Resume = markSink(t, sink)
				}
				if check(t, sink.Close()); random.IntN(2) == 0 {
					rotate()
				}
				check(t, With().Sink(sinkEndpoint(dir, name)).CheckResume(settings.Resume, settings.Supply))
				sink = open(dir, settings)
			}
		}
		alone := t.TempDir()
		whole := open(alone, connector.SinkSettings{AllowFiles: true})
		writeNumbers(t, whole, 0, rows+1)
		writeNumbers(t, sink, rows, rows+1)
		check(t, errors.Join(sink.Close(), whole.Close()))
		got := header
		for _, part := range append(parts, path) {
			text, _ := readSinkFile(part) // A copy of a compressed file lacks its end.
			text, headed := strings.CutPrefix(text, header)
			if got += text; !headed {
				t.Errorf("seed %d: %s starts with %.20q", seed, part, text)
			}
		}
		if want := folderText(t, alone)[name]; got != want {
			t.Errorf("seed %d: the files have %d bytes of rows, which differ from the %d of one file", seed, len(got), len(want))
		}
	}
}

func TestResumedSinkKeepsRowsThatCannotComeAgain(t *testing.T) {
	for supply, want := range map[connector.Supply]string{connector.Fleeting: "id,note\n0,\"\"\n", connector.Once: "id,note\n0,\"\"\n1,\"a,\"\n"} {
		e := sinkEndpoint(t.TempDir(), "a")
		outputs, _ := sinkSample(1)
		settings := connector.SinkSettings{AllowFiles: true, Durable: true, Supply: supply}
		sink, err := With().Sink(e).Open(t.Context(), outputs, settings)
		check(t, err)
		writeNumbers(t, sink, 0, 1)
		settings.Resume = markSink(t, sink)
		writeNumbers(t, sink, 1, 2)
		check(t, sink.Close())
		sink, err = With().Sink(e).Open(t.Context(), outputs, settings)
		check(t, err)
		if check(t, sink.Close()); folderText(t, e.Dir)["a"] != want {
			t.Errorf("supply %d: got %q", supply, folderText(t, e.Dir))
		}
	}
}
