package tee

import (
	"context"
	"io"
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/vector"
)

const (
	longestLog = 8 // chunks
	// patience is how long a branch waits for another that takes no chunk.
	patience = 250 * time.Millisecond
)

// log is the chunks of a partition that some cursor has yet to take. It belongs to the tee's mutex.
type log struct {
	connector.Partition
	fetcher
	chunks  []*connector.Chunk
	first   int // the number of the first of those
	cursors []*cursor
}

// read returns a copy of the partition's next chunk, since its reader will use that again.
func (l *log) read(ctx context.Context) (*connector.Chunk, error) {
	chunk, err := l.Next(ctx)
	if err != nil {
		return nil, err
	}
	kept := *chunk
	kept.Lines, kept.Raw, kept.Bad, kept.Columns = slices.Clone(chunk.Lines), slices.Clone(chunk.Raw), slices.Clone(chunk.Bad), nil
	for _, v := range chunk.Columns {
		kept.Columns = append(kept.Columns, vector.Vector{Kind: v.Kind, Ints: slices.Clone(v.Ints), Texts: slices.Clone(v.Texts), Nulls: slices.Clone(v.Nulls)})
	}
	return &kept, nil
}

func (l *log) add(chunk *connector.Chunk) { l.chunks = append(l.chunks, chunk) }

func (l *log) trim() {
	for len(l.chunks) > 0 && !slices.ContainsFunc(l.cursors, l.isLast) {
		l.chunks, l.first = slices.Delete(l.chunks, 0, 1), l.first+1
		l.notify()
	}
}

func (l *log) isLast(c *cursor) bool { return c.next == l.first }

// cursor is a partition's Reader for one branch. It belongs to the tee's mutex.
type cursor struct {
	branch   *branch
	log      *log
	next     int
	position string
	isClosed bool
	own      connector.Partition // once its branch has been cut off
}

func (c *cursor) Next(ctx context.Context) (*connector.Chunk, error) {
	if chunk, err := c.nextShared(ctx); chunk != nil || err != nil {
		return chunk, err
	}
	if err := c.branch.reopen(); err != nil {
		return nil, err
	}
	if c.own.Reader == nil {
		return nil, io.EOF
	}
	return c.own.Next(ctx)
}

// nextShared returns nothing once the branch has been cut off.
func (c *cursor) nextShared(ctx context.Context) (*connector.Chunk, error) {
	t, l := c.branch.tee, c.log
	t.mutex.Lock()
	defer t.mutex.Unlock()
	for !c.branch.isCutOff() {
		switch {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case c.next < l.first+len(l.chunks):
			chunk := l.chunks[c.next-l.first]
			if c.next++; chunk.Position != "" {
				c.position = chunk.Position
			}
			l.trim()
			return chunk, nil
		case l.err != nil:
			return nil, l.err
		case len(l.chunks) < longestLog:
			fetch(t, &l.fetcher, l.read, l.add)
			c.branch.await(ctx, l.signal())
		default:
			c.awaitRoom(ctx)
		}
	}
	return nil, nil
}

// awaitRoom cuts off the branches that keep a log full for too long.
func (c *cursor) awaitRoom(ctx context.Context) {
	l, first := c.log, c.log.first
	patient, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if c.branch.await(patient, l.signal()) || ctx.Err() != nil || c.branch.isCutOff() {
		return
	}
	for _, other := range slices.Clone(l.cursors) {
		if other.next == first {
			c.branch.tee.remove(other.branch)
			close(other.branch.cutOff)
		}
	}
}

func (c *cursor) isBehind() bool {
	t, l := c.branch.tee, c.log
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if c.branch.isCutOff() {
		return c.branch.own == nil || c.own.Behind != nil && c.own.Behind()
	}
	return c.next < l.first+len(l.chunks) || l.Behind != nil && l.Behind()
}

func (c *cursor) Close() error {
	t := c.branch.tee
	t.mutex.Lock()
	defer t.mutex.Unlock()
	c.isClosed = true
	if t.leave(c); c.own.Reader != nil {
		return c.own.Close()
	}
	return nil
}
