package nexmark

import (
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

var (
	givenNames  = [...]string{"Ada", "Bruno", "Chen", "Dara", "Elif", "Farid", "Greta", "Hugo", "Imani", "Jonas", "Keiko", "Luis"}
	familyNames = [...]string{"Abbott", "Baptiste", "Costa", "Dubois", "Eriksen", "Fischer", "Gupta", "Haddad", "Ito", "Jensen", "Kowalski"}
	hotChannels = [...]string{"Apple", "Baidu", "Facebook", "Google"}

	// The states are those that the queries of both schemas ask for, and a few more.
	places = [...]struct{ city, state string }{
		{"Phoenix", "AZ"}, {"Los Angeles", "CA"}, {"San Francisco", "CA"}, {"Boise", "ID"}, {"Wichita", "KS"},
		{"Buffalo", "NY"}, {"Portland", "OR"}, {"Sioux Falls", "SD"}, {"Seattle", "WA"}, {"Cheyenne", "WY"},
	}
)

func pick[T any](d *dice, from []T) T { return from[d.below(int64(len(from)))] }

// letters returns lower-case letters, within a fifth of the given size, without copying them.
func (m *market) letters(d *dice, size int64) string {
	if m.pool == "" {
		m.fillPool()
	}
	spread := (size + 1) / 5
	return m.pool[d.below(poolSize):][:size-spread+d.below(2*spread+1)]
}

func (m *market) fillPool() {
	pool, d := make([]byte, poolSize+longestText), dice(m.key)
	for i := range pool {
		pool[i] = 'a' + byte(d.below(26))
	}
	m.pool = types.View(pool)
}

// filler returns the maker of a column of random letters.
func (m *market) filler(t topic, size int64) func(event int64) string {
	return func(event int64) string {
		d := m.dice(event, t)
		return m.letters(&d, size)
	}
}

// join returns parts as one string, without an allocation of its own.
func (m *market) join(parts ...string) string { return m.arena.Keep(m.assemble(parts...)) }

// joinNumber is join with a number at the end.
func (m *market) joinNumber(n int64, parts ...string) string {
	m.scratch = convert.AppendInt(m.assemble(parts...), n)
	return m.arena.Keep(m.scratch)
}

func (m *market) assemble(parts ...string) []byte {
	text := m.scratch[:0]
	for _, part := range parts {
		text = append(text, part...)
	}
	m.scratch = text
	return text
}

func (m *market) name(event int64) string {
	d := m.dice(event, topicName)
	return m.join(pick(&d, givenNames[:]), " ", pick(&d, familyNames[:]))
}

func (m *market) email(event int64) string {
	d := m.dice(event, topicEmail)
	return m.join(m.letters(&d, 7), "@example.com")
}

func (m *market) cardText(event int64) string { return m.joinNumber(m.card(event)) }

func (m *market) city(event int64) string {
	d := m.dice(event, topicPlace)
	return pick(&d, places[:]).city
}

func (m *market) state(event int64) string {
	d := m.dice(event, topicPlace)
	return pick(&d, places[:]).state
}

// channelOf sends half of the bids through a hot channel, and the rest through one with a number.
func (m *market) channelOf(event int64) (hot string, number int64) {
	d := m.dice(event, topicChannel)
	if d.percent(50) {
		return pick(&d, hotChannels[:]), 0
	}
	return "", d.below(10_000)
}

func (m *market) channel(event int64) string {
	hot, number := m.channelOf(event)
	if hot != "" {
		return hot
	}
	return m.joinNumber(number, "channel-")
}

// url has three folders and, for nine numbered channels in ten, the channel's number.
func (m *market) url(event int64) string {
	const site, page = "https://www.example.com/", "/item.htm?query=1"
	d := m.dice(event, topicURL)
	a, b, c := m.letters(&d, 4), m.letters(&d, 4), m.letters(&d, 4)
	if hot, number := m.channelOf(event); hot == "" && number%10 != 0 {
		return m.joinNumber(number, site, a, "/", b, "/", c, page+"&channel_id=")
	}
	return m.join(site, a, "/", b, "/", c, page)
}
