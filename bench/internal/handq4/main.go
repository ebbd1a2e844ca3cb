// Handq4 is Stream Mill's NEXMark query 4 as one would write it in Go for that purpose alone, on one
// goroutine. It reads auction.csv and bid.csv from a folder and writes what the engine writes with
// --no-header.
//
//	handq4 FOLDER
package main

import (
	"bufio"
	"cmp"
	"container/heap"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: handq4 FOLDER")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(folder string, to io.Writer) error {
	auctions, err := openRecords(filepath.Join(folder, "auction.csv"))
	if err != nil {
		return err
	}
	defer auctions.file.Close()
	bids, err := openRecords(filepath.Join(folder, "bid.csv"))
	if err != nil {
		return err
	}
	defer bids.file.Close()

	m := market{open: map[int64]*lot{}, out: bufio.NewWriterSize(to, bufferSize)}
	a, b := auctions.auction(), bids.bid()
	for a.time != never || b.time != never {
		// Within an instant bids come first, being the left side of the query's UNION.
		if b.time <= a.time {
			m.closeBefore(b.time)
			m.raise(b)
			b = bids.bid()
		} else {
			m.list(a)
			m.closeBefore(a.time)
			a = auctions.auction()
		}
	}
	return cmp.Or(auctions.err, bids.err, m.out.Flush())
}

type market struct {
	open       map[int64]*lot
	byExpiry   lotHeap
	categories []*category // in order of first appearance
	out        *bufio.Writer
}

type lot struct {
	id, price, expires int64
	category           *category
}

type category struct {
	id                 int64
	openSum, openCount int64 // of the prices of its open lots
	sum, count         int64 // of all prices that have joined its average
	isClosing          bool
}

func (m *market) category(id int64) *category {
	for _, c := range m.categories {
		if c.id == id {
			return c
		}
	}
	m.categories = append(m.categories, &category{id: id})
	return m.categories[len(m.categories)-1]
}

func (m *market) list(a auction) {
	l := &lot{id: a.id, price: a.price, expires: a.expires, category: m.category(a.category)}
	l.category.openSum += l.price
	l.category.openCount++
	m.open[l.id] = l
	heap.Push(&m.byExpiry, l)
}

func (m *market) raise(b bid) {
	if l := m.open[b.auction]; l != nil && l.price < b.price {
		l.category.openSum += b.price - l.price
		l.price = b.price
	}
}

// closeBefore removes the lots that have expired. If there are any, all open prices of their
// categories join those categories' averages, once each, and every average is reported.
func (m *market) closeBefore(now int64) {
	hasClosed := false
	for len(m.byExpiry) > 0 && m.byExpiry[0].expires < now {
		l := heap.Pop(&m.byExpiry).(*lot)
		c := l.category
		if !c.isClosing {
			c.sum += c.openSum
			c.count += c.openCount
		}
		c.isClosing, hasClosed = true, true
		c.openSum -= l.price
		c.openCount--
		delete(m.open, l.id)
	}
	if hasClosed {
		m.report()
	}
}

func (m *market) report() {
	text := m.out.AvailableBuffer()
	for _, c := range m.categories {
		c.isClosing = false
		if c.count > 0 {
			text = append(strconv.AppendInt(text, c.id, 10), ',')
			text = append(strconv.AppendInt(text, c.sum/c.count, 10), '\n')
		}
	}
	_, _ = m.out.Write(text) // Flush reports a failure.
}

// lotHeap has the lot that expires first on top.
type lotHeap []*lot

func (h lotHeap) Len() int           { return len(h) }
func (h lotHeap) Less(i, j int) bool { return h[i].expires < h[j].expires }
func (h lotHeap) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *lotHeap) Push(l any)        { *h = append(*h, l.(*lot)) }

func (h *lotHeap) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
