package diag

import "regexp"

// A URI ends where the text does, or at the quote that closes it.
var (
	userInURI  = regexp.MustCompile(`://(?:[^']|'')*@`)
	queryInURI = regexp.MustCompile(`(://(?:[^'?]|'')*\?)(?:[^']|'')+`)
)

// Redact returns a text without the parts of its URIs that may hold a password: the user and the query.
func Redact(text string) string {
	return queryInURI.ReplaceAllString(userInURI.ReplaceAllString(text, "://…@"), "$1…")
}
