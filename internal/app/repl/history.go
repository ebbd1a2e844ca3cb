package repl

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/streamsql/streamsql/internal/app/repl/internal/console"
)

func (s *session) loadHistory() []string {
	path, set := os.LookupEnv("STREAMSQL_HISTORY")
	if home, err := os.UserHomeDir(); !set && err == nil {
		path = filepath.Join(home, ".streamsql_history")
	}
	if s.history = console.History(path); path == "" {
		return nil
	}
	entries, err := s.history.Load()
	s.checkHistory(err)
	return entries
}

// saveEntry makes one entry of the lines since the last.
func (s *session) saveEntry() {
	entry := strings.TrimSpace(strings.Join(s.entry, "\n"))
	if s.entry = nil; entry == "" {
		return
	}
	s.editor.Remember(entry)
	if s.history != "" {
		s.checkHistory(s.history.Add(entry))
	}
}

func (s *session) checkHistory(err error) {
	if err != nil {
		s.history = ""
		s.warn("the history will not be saved: " + err.Error())
	}
}
