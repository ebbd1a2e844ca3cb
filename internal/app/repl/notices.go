package repl

import (
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/app/repl/internal/render"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// notices holds what the engine has to say beside results, until the session prints it: warnings,
// and text for standard output, such as that of a TARGET '-'. What does not fit is counted.
type notices struct {
	mutex    sync.Mutex
	warnings []string
	lines    []string
	partial  string // a line that has not ended yet
	dropped  int
}

const mostNotices, longestNotice = 100, 4096

func (n *notices) warn(message string) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	n.add(&n.warnings, message)
}

// tell passes on what a statement has to say beside its rows.
func tell(warn func(string), warnings []string, rejected int64) {
	for _, warning := range warnings {
		warn(warning)
	}
	if rejected > 0 {
		warn(render.Count(rejected, "row") + " rejected; see sys.rejects")
	}
}

func (n *notices) Write(text []byte) (int, error) {
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for line := range strings.Lines(string(text)) {
		if len(n.partial) < longestNotice {
			if n.partial += line; len(n.partial) >= longestNotice {
				n.partial = n.partial[:longestNotice] + "…\n"
			}
		}
		if strings.HasSuffix(line, "\n") {
			n.add(&n.lines, strings.Clone(n.partial))
			n.partial = ""
		}
	}
	return len(text), nil
}

func (n *notices) add(list *[]string, text string) {
	if len(*list) < mostNotices {
		*list = append(*list, text)
	} else {
		n.dropped++
	}
}

func (s *session) printNotices() {
	n := &s.notices
	n.mutex.Lock()
	defer n.mutex.Unlock()
	for _, warning := range n.warnings {
		if diag.IsNews(warning) {
			s.say(warning)
		} else {
			s.warn(warning)
		}
	}
	s.printText(strings.Join(n.lines, ""))
	if n.dropped > 0 {
		s.say("… and " + render.Count(n.dropped, "more line"))
	}
	n.warnings, n.lines, n.dropped = nil, nil, 0
}
