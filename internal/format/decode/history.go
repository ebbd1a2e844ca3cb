package decode

import (
	"slices"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// history is what the records of a file so far have settled for those that follow. The blocks of a file are
// decoded at once, so a decoder changes it, or reads more than a convention, only in its turn.
type history struct {
	config *Config
	file   File

	conventions []atomic.Uint32  // for each field
	series      []convert.Series // likewise; the next file of the same partition goes on with them
	years       []int            // likewise: of its first time in this file, if that has none, and has come

	// These belong to lookAhead.
	evidence  []evidence
	ahead     Place
	readToEnd bool
}

func newHistory(file File, config *Config) *history {
	n := len(config.Fields)
	h := &history{config: config, file: file, conventions: make([]atomic.Uint32, n), series: make([]convert.Series, n), years: make([]int, n)}
	for i, field := range config.Fields {
		if field.Type.IsNumber() {
			h.conventions[i].Store(uint32(config.DecimalSeparator))
		}
	}
	return h
}

func (h *history) convention(field int) convention { return convention(h.conventions[field].Load()) }

// save returns what has been settled. The caller must have the turn.
func (h *history) save() string {
	return checkpoint.Row(func(w *checkpoint.Writer) {
		for field, s := range h.series {
			convention := h.convention(field)
			if convention == undecided { // The file may grow.
				convention = unsettled
			}
			if s.Count > 0 || convention != unsettled {
				w.Int(int64(field)).Int(int64(convention)).Int(s.Last).Int(s.Count).Int(s.Before).Int(s.Step).Bool(s.Inside).Bool(s.Backward)
			}
		}
	})
}

func (h *history) restore(saved string) error {
	return checkpoint.Catch(func() {
		for r := checkpoint.ReadRow(saved); r.More(); {
			field, convention := r.Int(), r.Int()
			if convention != 0 {
				h.conventions[field].Store(uint32(convention))
			}
			h.series[field] = convert.Series{Last: r.Int(), Count: r.Int(), Before: r.Int(), Step: r.Int(), Inside: r.Bool(), Backward: r.Bool()}
			if h.series[field].Count > 0 {
				h.years[field], _, _ = convert.Date(h.series[field].Last)
			}
		}
	})
}

// turn is a block's place among those of its partition that are being decoded. The zero turn is for a
// block that has no other beside it.
type turn struct {
	earlier []chan struct{}
	done    chan struct{}
}

// await returns when all earlier blocks are done.
func (t *turn) await() {
	for _, done := range t.earlier {
		<-done
	}
	t.earlier = nil
}

func (t *turn) end() {
	if t.done != nil {
		close(t.done)
	}
	*t = turn{}
}

// nextTurn returns the turn of the block that has just been cut.
func (in *Input) nextTurn() turn {
	in.decoding = slices.DeleteFunc(in.decoding, func(done chan struct{}) bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
	t := turn{earlier: slices.Clone(in.decoding), done: make(chan struct{})}
	in.decoding = append(in.decoding, t.done)
	return t
}

// Continue makes an Input that has read nothing go on from the file before it in the same partition, so
// that its local times follow on.
func (in *Input) Continue(before *Input) {
	in.decoding, in.Layout.history.series = before.decoding, before.Layout.history.series
}
