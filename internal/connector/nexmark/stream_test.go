package nexmark

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/vector"
)

func mustStreams(t testing.TB, c Config) []*Stream {
	t.Helper()
	streams, err := Streams(c)
	if err != nil {
		t.Fatal(err)
	}
	return streams
}

// generate returns every column, by a name such as "bid.price".
func generate(t *testing.T, c Config) map[string]*vector.Vector {
	t.Helper()
	columns := map[string]*vector.Vector{}
	for _, s := range mustStreams(t, c) {
		for i, column := range s.Columns {
			v := &vector.Vector{}
			s.Fill(v, i, 0, s.Rows)
			columns[s.Name+"."+column.Name] = v
		}
	}
	return columns
}

// checkShare checks the share of the values that pass a test, to within four standard deviations.
func checkShare[T any](t *testing.T, what string, values []T, want float64, passes func(row int, value T) bool) {
	t.Helper()
	count, n := 0.0, float64(len(values))
	for row, value := range values {
		if passes(row, value) {
			count++
		}
	}
	if math.Abs(count/n-want) > 4*math.Sqrt(want*(1-want)/n) {
		t.Errorf("the share of %s is %.4f, want %.4f", what, count/n, want)
	}
}

func TestEachEventIsInOneStream(t *testing.T) {
	for events := range int64(120) {
		// At this rate, an event's number is its time in milliseconds.
		got := generate(t, Config{Schema: StreamMill, Events: events, Rate: 1000})
		want := map[string][]int64{}
		for n := range events {
			name := "bid.bid_time"
			if n%50 == 0 {
				name = "person.reg_time"
			} else if n%50 <= 3 {
				name = "auction.input_time"
			}
			want[name] = append(want[name], firstInstant+n*1000)
		}
		for _, name := range []string{"person.reg_time", "auction.input_time", "bid.bid_time"} {
			if !slices.Equal(got[name].Ints, want[name]) {
				t.Fatalf("of %d events, %s is %v, want %v", events, name, got[name].Ints, want[name])
			}
		}
	}
}

func TestDistributions(t *testing.T) {
	got := generate(t, Config{Events: 200_000, Seed: 7})
	ints := func(name string) []int64 { return got[name].Ints }
	for _, name := range []string{"person.id", "auction.id"} {
		checkShare(t, name+" in sequence", ints(name), 1, func(row int, id int64) bool { return id == 1000+int64(row) })
	}
	for _, test := range []struct {
		name                       string
		rowsPerRound, idsPerRound  int
		hotShare                   float64
		recent, hotAfterHundredths int64
	}{{"bid.auction", 46, 3, 0.5, 100, 0}, {"bid.bidder", 46, 1, 0.75, 1000, 1}, {"auction.seller", 3, 1, 0.75, 1000, 0}} {
		newest := func(row int) int64 { return 999 + int64((row/test.rowsPerRound+1)*test.idsPerRound) }
		isHot := func(row int, id int64) bool {
			return id == min(newest(row)/100*100+test.hotAfterHundredths, newest(row))
		}
		checkShare(t, "hot "+test.name, ints(test.name), test.hotShare+(1-test.hotShare)/float64(test.recent), isHot)
		checkShare(t, "recent "+test.name, ints(test.name), 1, func(row int, id int64) bool {
			return max(1000, newest(row)-test.recent+1) <= id && id <= newest(row)
		})
	}
	for thirds := 0.0; thirds <= 18; thirds++ {
		bound := 100 * math.Pow(10, thirds/3)
		checkShare(t, "prices below a bound", ints("bid.price"), thirds/18, func(_ int, price int64) bool { return float64(price) < bound })
	}
	for category := int64(10); category <= 14; category++ {
		checkShare(t, "a category", ints("auction.category"), 0.2, func(_ int, c int64) bool { return c == category })
	}
	checkShare(t, "reserves above the first bid", ints("auction.reserve"), 1, func(row int, reserve int64) bool {
		return reserve > ints("auction.initial_bid")[row]
	})
	checkShare(t, "numbered channels", got["bid.channel"].Texts, 0.5, func(_ int, s string) bool { return strings.HasPrefix(s, "channel-") })
	checkShare(t, "URLs with their channel", got["bid.url"].Texts, 0.45, func(row int, url string) bool {
		return strings.HasSuffix(url, "&channel_id="+strings.TrimPrefix(got["bid.channel"].Texts[row], "channel-"))
	})
}

func TestAuctionsLastUpToTwiceTheSpan(t *testing.T) {
	for longest, c := range map[int64]Config{333_000: {}, 33_320_000: {Rate: 100}, 20_000_000: {AuctionSpan: 100_000}} {
		c.Events = 50_000
		got := generate(t, c)
		for bound, share := range map[int64]float64{0: 0, longest / 2: 0.5, longest: 1} {
			checkShare(t, "auctions within a bound", got["auction.expires"].Ints, share, func(row int, end int64) bool {
				return end-got["auction.date_time"].Ints[row] <= bound
			})
		}
	}
}

func TestRowSizes(t *testing.T) {
	sizes := map[string]float64{}
	for name, v := range generate(t, Config{Events: 20_000}) {
		if stream, column, _ := strings.Cut(name, "."); column != "channel" && column != "url" {
			sizes[stream] += float64(8*len(v.Ints)+len(strings.Join(v.Texts, ""))) / float64(v.Len())
		}
	}
	for stream, want := range map[string]float64{"person": 200, "auction": 500, "bid": 100} {
		if math.Abs(sizes[stream]-want) > want/20 {
			t.Errorf("a row of %s has %.0f bytes, want about %.0f", stream, sizes[stream], want)
		}
	}
}

func TestValuesDependOnSeedAndEventAlone(t *testing.T) {
	whole := generate(t, Config{Events: 5000, Seed: 3})
	var part vector.Vector
	for _, s := range mustStreams(t, Config{Events: 1_000_000, Seed: 3}) {
		for i, column := range slices.Backward(s.Columns) {
			s.Fill(&part, i, 47, 99)
			want := whole[s.Name+"."+column.Name].Slice(47, 99)
			if !slices.Equal(part.Ints, want.Ints) || !slices.Equal(part.Texts, want.Texts) {
				t.Errorf("part of %s.%s differs from the whole", s.Name, column.Name)
			}
		}
	}
	other := generate(t, Config{Events: 5000, Seed: 4})
	if slices.Equal(whole["bid.price"].Ints, other["bid.price"].Ints) || slices.Equal(whole["bid.extra"].Texts, other["bid.extra"].Texts) {
		t.Error("another seed gives the same bids")
	}
}

func TestBadConfig(t *testing.T) {
	for want, c := range map[string]Config{
		"did you mean streammill?":    {Schema: "streamill"},
		"events must be from 0 to":    {Events: -1},
		"not 9223372036854775807":     {Events: math.MaxInt64},
		"rate must be from 1 to":      {Rate: -5},
		"auction span must be from 1": {AuctionSpan: math.MaxInt64},
		"past the year 9999":          {Events: mostEvents, Rate: 1},
	} {
		if _, err := Streams(c); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", c, err, want)
		}
	}
}

func BenchmarkBidColumns(b *testing.B) {
	bid := mustStreams(b, Config{Events: mostEvents})[2]
	for i, column := range bid.Columns {
		b.Run(column.Name, func(b *testing.B) {
			var v vector.Vector
			var row int64
			for ; b.Loop(); row += BatchRows {
				bid.Fill(&v, i, row, row+BatchRows)
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(row), "ns/row")
		})
	}
}
