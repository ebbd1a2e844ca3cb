package diag

import "strings"

const (
	// Listening starts the message that gives the address of a source whose port the system chose.
	Listening = "listening on "
	// Keeping starts the one that gives the file of skipped rows.
	Keeping = "skipped rows are kept in "
)

// IsNews reports whether a message that came as a warning tells of nothing amiss.
func IsNews(message string) bool {
	return strings.HasPrefix(message, Listening) || strings.HasPrefix(message, Keeping)
}
