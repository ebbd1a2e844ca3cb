package nexmark

import "github.com/streamsql/streamsql/internal/data/types"

// column is a column and the function, one of the two, that gives its value for an event.
type column struct {
	types.Column
	number func(event int64) int64
	text   func(event int64) string
}

func integer(name string, value func(int64) int64) column {
	return column{Column: types.Column{Name: name, Type: types.Int}, number: value}
}

func timestamp(name string, value func(int64) int64) column {
	return column{Column: types.Column{Name: name, Type: types.Timestamp}, number: value}
}

func text(name string, value func(int64) string) column {
	return column{Column: types.Column{Name: name, Type: types.Text}, text: value}
}

// layout is a stream's columns and its share of each round of events.
type layout struct {
	name            string
	first, perRound int64
	columns         []column
}

func people(columns ...column) layout   { return layout{"person", 0, 1, columns} }
func auctions(columns ...column) layout { return layout{"auction", 1, auctionsPerRound, columns} }
func bids(columns ...column) layout {
	return layout{"bid", 1 + auctionsPerRound, bidsPerRound, columns}
}

// The table side is no part of the market. Its rows count as events of their own.
const sideName, sideRows = "side", 10_000

// standardLayouts pads rows with the column extra to the benchmark's sizes: about 200 bytes for a
// person, 500 for an auction and, counting neither channel nor url, 100 for a bid.
func (m *market) standardLayouts() []layout {
	return []layout{
		people(
			integer("id", m.lastPerson),
			text("name", m.name),
			text("email", m.email),
			text("credit_card", m.cardText),
			text("city", m.city),
			text("state", m.state),
			timestamp("date_time", m.time),
			text("extra", m.filler(topicExtra, 130)),
		),
		auctions(
			integer("id", m.lastAuction),
			text("item_name", m.filler(topicItem, 12)),
			text("description", m.filler(topicDescription, 50)),
			integer("initial_bid", m.price),
			integer("reserve", m.reserve),
			timestamp("date_time", m.time),
			timestamp("expires", m.expiry),
			integer("seller", m.seller),
			integer("category", m.category),
			text("extra", m.filler(topicExtra, 390)),
		),
		bids(
			integer("auction", m.auction),
			integer("bidder", m.bidder),
			integer("price", m.price),
			text("channel", m.channel),
			text("url", m.url),
			timestamp("date_time", m.time),
			text("extra", m.filler(topicExtra, 68)),
		),
		{sideName, 0, eventsPerRound, []column{
			integer("key", func(row int64) int64 { return row }),
			text("value", func(row int64) string { return m.joinNumber(row, "side-") }),
		}},
	}
}

func (m *market) streamMillLayouts() []layout {
	return []layout{
		people(
			integer("person_id", m.lastPerson),
			text("name", m.name),
			text("email", m.email),
			integer("credit_card", m.card),
			text("city", m.city),
			text("state", m.state),
			timestamp("reg_time", m.time),
		),
		auctions(
			integer("auction_id", m.lastAuction),
			text("item_name", m.filler(topicItem, 8)),
			integer("seller_id", m.seller),
			integer("initial_price", m.price),
			integer("category_id", m.category),
			timestamp("expire_date", m.expiry),
			timestamp("input_time", m.time),
		),
		bids(
			integer("auction_id", m.auction),
			integer("price", m.price),
			integer("bidder_id", m.bidder),
			timestamp("bid_time", m.time),
		),
	}
}
