// Package nexmark generates the online auction of the NEXMark benchmark.
//
// Every value is a pure function of the seed, the event's number and the column, in integer
// arithmetic. So any part of any stream can be made alone, and is the same on every platform.
package nexmark

import (
	"cmp"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// The schemas, which describe the same auction.
const (
	Standard   = "standard"   // that of the suite q0 to q22
	StreamMill = "streammill" // the narrower one of Stream Mill's examples
)

// The defaults of a command or a URI.
const (
	DefaultSeed        = 1
	DefaultRate        = 10_000
	DefaultAuctionSpan = 1666
)

const (
	mostEvents = 1_000_000_000_000
	mostRate   = 1_000_000_000
	mostSpan   = 1_000_000_000
)

// Config chooses an auction.
type Config struct {
	Schema      string // empty is Standard
	Events      int64  // in all three streams together
	Seed        uint64
	Rate        int64 // events in a second of their timestamps; zero is DefaultRate
	AuctionSpan int64 // an auction lasts up to twice the time of this many events; zero is DefaultAuctionSpan
}

// resolved returns c with its defaults filled in, or says what is wrong with it.
func (c Config) resolved() (Config, error) {
	c.Schema = cmp.Or(c.Schema, Standard)
	c.Rate = cmp.Or(c.Rate, DefaultRate)
	c.AuctionSpan = cmp.Or(c.AuctionSpan, DefaultAuctionSpan)
	if c.Schema != Standard && c.Schema != StreamMill {
		return c, diag.Errorf(diag.Pos{}, "NEXMark has no schema %s", diag.Quote(c.Schema)).
			WithHint("%s", cmp.Or(diag.DidYouMean(c.Schema, []string{Standard, StreamMill}), "choose standard or streammill"))
	}
	err := cmp.Or(
		checkRange("number of events", c.Events, 0, mostEvents),
		checkRange("rate", c.Rate, 1, mostRate),
		checkRange("auction span", c.AuctionSpan, 1, mostSpan))
	if err == nil && (c.Events+2*c.AuctionSpan)/c.Rate >= (types.MaxTimestamp-firstInstant)/1_000_000 {
		err = diag.Errorf(diag.Pos{}, "%d events at %d a second would run past the year 9999", c.Events, c.Rate).
			WithHint("raise the rate")
	}
	return c, err
}

func checkRange(what string, n, least, most int64) error {
	if n < least || n > most {
		return diag.Errorf(diag.Pos{}, "the %s must be from %d to %d, not %d", what, least, most, n)
	}
	return nil
}
