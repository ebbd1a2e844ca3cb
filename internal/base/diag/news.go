package diag

import "strings"

// Listening starts the message that gives the address of a source whose port the system chose.
const Listening = "listening on "

// IsNews reports whether a message that came as a warning tells of nothing amiss.
func IsNews(message string) bool { return strings.HasPrefix(message, Listening) }
