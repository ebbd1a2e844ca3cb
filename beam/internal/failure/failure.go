// Package failure finds a script's own error again in the long message that a runner makes of it.
package failure

import (
	"fmt"
	"strings"
)

const opening, closing = "streamsql failed:\n", "\n(end of streamsql's error)"

// Mark returns err, or nil, set off from whatever a runner puts around it.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s%w%s", opening, err, closing)
}

// Find returns the error that was marked in a message, or else the whole message.
func Find(message string) string {
	_, rest, _ := strings.Cut(message, opening)
	if own, _, found := strings.Cut(rest, closing); found {
		return own
	}
	return message
}
