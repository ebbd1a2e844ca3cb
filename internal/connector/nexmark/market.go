package nexmark

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Events come in rounds: a person, then auctions, then bids.
const (
	auctionsPerRound = 3
	bidsPerRound     = 46
	eventsPerRound   = 1 + auctionsPerRound + bidsPerRound
)

const (
	firstInstant = 1767225600 * convert.Second // 2026-01-01T00:00:00Z

	hotSpell       = 100  // every hundredth auction or person is the hot one, until the next
	recentAuctions = 100  // take the bids that do not go to the hot one
	recentPeople   = 1000 // do the bidding and selling that the hot ones do not

	firstCategory, categories = 10, 5

	poolSize    = 1 << 16
	longestText = 512
)

// topic names a random choice, so that each has dice of its own and can be made without the others.
type topic uint64

const (
	topicName topic = iota
	topicEmail
	topicCard
	topicPlace
	topicItem
	topicDescription
	topicPrice
	topicReserve
	topicDuration
	topicSeller
	topicCategory
	topicAuction
	topicBidder
	topicChannel
	topicURL
	topicExtra
	topics
)

// market makes the values of events, which its methods take by number. An event refers only to
// people and auctions that came before it.
type market struct {
	key            uint64
	rate           int64
	firstID        int64
	longestAuction int64  // in milliseconds
	pool           string // random letters, of which most text is a slice; made when first needed
	scratch        []byte
	arena          types.Arena
}

func newMarket(c Config) *market {
	seed := dice(c.Seed)
	m := &market{key: seed.roll(), rate: c.Rate, firstID: 1, longestAuction: max(2*c.AuctionSpan*1000/c.Rate, 1)}
	if c.Schema == Standard {
		m.firstID = 1000
	}
	return m
}

func (m *market) dice(event int64, t topic) dice {
	return dice(scramble(m.key + uint64(event)*uint64(topics) + uint64(t)))
}

// time is in whole milliseconds, as in the benchmark.
func (m *market) time(event int64) int64 { return firstInstant + event*1000/m.rate*convert.Millisecond }

func (m *market) expiry(event int64) int64 {
	d := m.dice(event, topicDuration)
	return m.time(event) + (1+d.below(m.longestAuction))*convert.Millisecond
}

// lastPerson returns the id of the newest person, who in a person's event is that person.
func (m *market) lastPerson(event int64) int64 { return m.firstID + event/eventsPerRound }

// lastAuction is like lastPerson.
func (m *market) lastAuction(event int64) int64 {
	return m.firstID + event/eventsPerRound*auctionsPerRound + min(event%eventsPerRound, auctionsPerRound) - 1
}

// hot returns the id that is hot while last is the newest.
func (m *market) hot(last int64) int64 { return last - (last-m.firstID)%hotSpell }

// choose returns the hot id in the given percentage of cases, and else one of the recent ids up to last.
func (m *market) choose(d dice, percentage, hot, recent, last int64) int64 {
	id := last - d.below(min(recent, last-m.firstID+1))
	if d.percent(percentage) {
		id = hot
	}
	return id
}

func (m *market) auction(event int64) int64 {
	last := m.lastAuction(event)
	return m.choose(m.dice(event, topicAuction), 50, m.hot(last), recentAuctions, last)
}

func (m *market) seller(event int64) int64 {
	last := m.lastPerson(event)
	return m.choose(m.dice(event, topicSeller), 75, m.hot(last), recentPeople, last)
}

// bidder has for its hot one the person after the hot seller, once there is one.
func (m *market) bidder(event int64) int64 {
	last := m.lastPerson(event)
	return m.choose(m.dice(event, topicBidder), 75, min(m.hot(last)+1, last), recentPeople, last)
}

func (m *market) price(event int64) int64 {
	d := m.dice(event, topicPrice)
	return d.price()
}

func (m *market) reserve(event int64) int64 {
	d := m.dice(event, topicReserve)
	return m.price(event) + d.price()
}

func (m *market) category(event int64) int64 {
	d := m.dice(event, topicCategory)
	return firstCategory + d.below(categories)
}

// card has sixteen digits.
func (m *market) card(event int64) int64 {
	d := m.dice(event, topicCard)
	return 1e15 + d.below(9e15)
}
