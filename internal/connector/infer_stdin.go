package connector

import (
	"bytes"
	"context"
	"errors"
	"io"
	"time"
)

// readAhead reads the start of an input that cannot be opened twice, and keeps it.
type readAhead struct {
	ctx      context.Context
	source   io.Reader
	kept     []byte
	given    int           // how much of kept Read has returned
	err      error         // that followed kept
	underWay chan arrival  // a read that has not returned, if there is one
	hurried  bool          // Read may wait only so long in all
	patience time.Duration // what is left of it
}

type arrival struct {
	data []byte
	err  error
}

// hurry makes Read fail once the input pauses. A program that writes a file into a pipe is given a
// moment to keep up.
func (r *readAhead) hurry() { r.hurried, r.patience = true, 100*time.Millisecond }

func (r *readAhead) Read(buffer []byte) (int, error) {
	for r.given == len(r.kept) {
		if r.err != nil {
			return 0, r.err
		}
		if err := r.await(); err != nil {
			return 0, err
		}
	}
	n := copy(buffer, r.kept[r.given:])
	r.given += n
	return n, nil
}

func (r *readAhead) await() error {
	const mostKept = 1 << 30 // Above the largest record; rows that are skipped could otherwise fill the memory.
	if len(r.kept) > mostKept {
		return errors.New("no record starts in the first 1 GiB")
	}
	if r.underWay == nil {
		r.underWay = make(chan arrival, 1)
		go func(done chan<- arrival) {
			data := make([]byte, 64<<10)
			n, err := r.source.Read(data)
			done <- arrival{data[:n], err}
		}(r.underWay)
	}
	var paused <-chan time.Time
	if r.hurried {
		paused = time.After(r.patience)
	}
	start := time.Now()
	select {
	case got := <-r.underWay:
		r.kept, r.err, r.underWay = append(r.kept, got.data...), got.err, nil
		r.patience -= time.Since(start)
		return nil
	case <-paused:
		return errors.New("the input has paused")
	case <-r.ctx.Done():
		return r.ctx.Err()
	}
}

// replay returns a reader of the whole input, and ends the use of r.
func (r *readAhead) replay() io.Reader {
	return io.MultiReader(bytes.NewReader(r.kept), &remainder{source: r.source, underWay: r.underWay, arrival: arrival{err: r.err}})
}

// remainder reads what a readAhead did not, starting with the read that it left under way.
type remainder struct {
	source   io.Reader
	underWay chan arrival
	arrival
}

func (r *remainder) Read(buffer []byte) (int, error) {
	if r.underWay != nil {
		r.arrival, r.underWay = <-r.underWay, nil
	}
	switch {
	case len(r.data) > 0:
		n := copy(buffer, r.data)
		r.data = r.data[n:]
		return n, nil
	case r.err != nil:
		return 0, r.err
	}
	return r.source.Read(buffer)
}
