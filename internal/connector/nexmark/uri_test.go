package nexmark

import "testing"

func FuzzNexmarkURI(f *testing.F) {
	f.Add("bid?events=100&seed=2&rate=1&schema=streammill&auction_span=1000000000")
	f.Add("side?&&=")
	f.Fuzz(func(t *testing.T, rest string) {
		streams, err := streamsOf(prefix + rest)
		if err == nil && (len(streams) == 0 || streams[0].Rows < 0) {
			t.Errorf("%q is accepted but names no rows", rest)
		}
	})
}
