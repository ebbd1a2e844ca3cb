package tcp

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestAPeerThatStaysAwayFailsTheSinkOnceItIsFull(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := &peer{ctx: t.Context(), room: mostHeld, back: make(chan struct{})}
		var err error
		for rows := make([]byte, 1<<20); err == nil && len(p.held) <= mostHeld; {
			_, err = p.Write(rows)
		}
		if len(p.held) != mostHeld || err == nil || !strings.Contains(err.Error(), "has not come back") {
			t.Errorf("got %v with %d bytes held", err, len(p.held))
		}
	})
}
