//go:build unix

package repl_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w+)(?: file=(\\S+))?\n(.*?)^```$")
	typedLine   = regexp.MustCompile(`(?m)^(?:sql|\.\.[.'])>(?: (.*))?$`)
	timings     = regexp.MustCompile(`\d+\.\d+ m?s\b`)
)

// TestTranscripts types each page's blocks fenced as "repl" into one shell, which has the page's
// files. The screen must come to show the block, apart from timings. A block that starts with "$ streamsql" has a new shell.
func TestTranscripts(t *testing.T) {
	for _, page := range []string{"README.md", "docs/repl.md", "docs/views.md", "docs/history.md", "docs/replacing.md", "docs/system-tables.md"} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile("../../../" + page)
			if err != nil {
				t.Fatal(err)
			}
			files := map[string]string{}
			var transcripts []string
			for _, block := range fencedBlock.FindAllStringSubmatch(string(text), -1) {
				if block[2] != "" {
					files[block[2]] = block[3]
				} else if block[1] == "repl" {
					transcripts = append(transcripts, block[3])
				}
			}
			if transcripts == nil {
				t.Fatal("the page has no transcript")
			}
			home := setup{folder: t.TempDir(), files: files}
			s := home.start(t)
			for _, transcript := range transcripts {
				if rest, found := strings.CutPrefix(transcript, "$ streamsql "); found {
					s.enter(`\q`)
					s.exitStatus()
					args, _, _ := strings.Cut(rest, "\n")
					transcript, home.args = rest[len(args)+1:], strings.Fields(args)
					if strings.HasPrefix(args, "postgres://") {
						home.args, home.env = []string{serve(t, nil).urls["postgres"]}, withPassword
					}
					s = home.start(t)
				}
				s.replay(strings.TrimSuffix(transcript, "sql>\n"))
			}
		})
	}
}

func (s *shell) replay(transcript string) {
	s.t.Helper()
	for _, line := range typedLine.FindAllStringSubmatch(transcript, -1) {
		s.enter(line[1])
	}
	// A longer time would widen its column, so runs of spaces and dashes count as one beside timings.
	blur := func(text string) string { return text }
	if timings.MatchString(transcript) {
		blur = func(text string) string {
			return regexp.MustCompile(`[ -]+`).ReplaceAllString(timings.ReplaceAllString(text, "TIME"), " ")
		}
	}
	s.await(transcript, func(text string) bool { return strings.HasSuffix(blur(text), blur("\n"+transcript+"sql>")) })
	if strings.Contains(transcript, "Ctrl-C closes") {
		s.send("\x03")
	}
}
