package stdio

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// replay is an input that cannot be opened twice, whose start has been read ahead and kept.
type replay struct {
	source   io.Reader
	kept     []byte
	given    int          // how much of kept Read has returned
	underWay chan arrival // a read that has not returned, if there is one
	last     arrival      // what follows kept
	ended    bool         // kept is all that there is
}

type arrival struct {
	data []byte
	err  error
}

// readAhead reads standard input until it has a record, and then on to its first pause, up to a MiB.
func readAhead(ctx context.Context, p *bytestream.Source, stdin io.Reader) *replay {
	const (
		mostKept = 1 << 30                // Above the largest record; rows that are skipped could otherwise fill the memory.
		patience = 100 * time.Millisecond // lets a program that writes a file into a pipe keep up
	)
	if earlier, ok := stdin.(*replay); ok && earlier.given == 0 {
		return earlier
	}
	r := &replay{source: stdin}
	for r.await(ctx, nil) && len(r.kept) < mostKept {
		for wanted, pause := max(1<<20, 2*len(r.kept)), time.After(patience); len(r.kept) < wanted; {
			if !r.await(ctx, pause) {
				break
			}
		}
		survey := decode.NewSurvey(types.Column{})
		if fault := survey.Add(inputName, r.describe(p), p.Config); survey.Records > 0 || fault != nil && !strings.HasSuffix(fault.Cause, paused) {
			break
		}
	}
	return r
}

// await keeps what the next read gives, unless the wait is cut short. It reports whether more may follow.
func (r *replay) await(ctx context.Context, pause <-chan time.Time) bool {
	if r.last.err != nil {
		return false
	}
	if r.underWay == nil {
		r.underWay = make(chan arrival, 1)
		go func(done chan<- arrival) {
			data := make([]byte, 64<<10)
			n, err := r.source.Read(data)
			done <- arrival{data[:n], err}
		}(r.underWay)
	}
	select {
	case got := <-r.underWay:
		r.kept, r.last.err, r.underWay, r.ended = append(r.kept, got.data...), got.err, nil, errors.Is(got.err, io.EOF)
		return got.err == nil
	case <-pause:
	case <-ctx.Done():
	}
	return false
}

// pausedReader ends what has been kept of an input that goes on, so that half a record is not taken for one.
type pausedReader struct{}

const paused = "no record has come yet"

func (pausedReader) Read([]byte) (int, error) { return 0, errors.New(paused) }

// start returns a reader of what has been kept.
func (r *replay) start() io.ReadCloser {
	var kept io.Reader = bytes.NewReader(r.kept)
	if !r.ended {
		kept = io.MultiReader(kept, pausedReader{})
	}
	return io.NopCloser(&bytestream.Unpacker{Source: kept})
}

func (r *replay) describe(p *bytestream.Source) decode.File {
	return decode.File{Format: p.Format, Live: true, Reopen: r.start}
}

// Read gives the whole input, from its beginning.
func (r *replay) Read(buffer []byte) (int, error) {
	if r.given < len(r.kept) {
		n := copy(buffer, r.kept[r.given:])
		r.given += n
		return n, nil
	}
	if r.underWay != nil {
		r.last, r.underWay = <-r.underWay, nil
	}
	switch {
	case len(r.last.data) > 0:
		n := copy(buffer, r.last.data)
		r.last.data = r.last.data[n:]
		return n, nil
	case r.last.err != nil:
		return 0, r.last.err
	}
	return r.source.Read(buffer)
}
