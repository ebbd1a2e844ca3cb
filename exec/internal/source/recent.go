package source

import (
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/internal/storage/state"
)

// recent is a map that knows which of its keys was set longest ago.
type recent struct {
	keys   state.Index
	traces []trace // by key
	links  state.Links
	order  state.List
}

// trace is what is remembered of a change event.
type trace struct {
	position decode.Position
	made     int64
	run      int64 // see changeFeed
}

func (r *recent) bytes() int64 { return r.keys.Bytes() + state.SizeOf(r.traces) + r.links.Bytes() }

func (r *recent) find(key []byte) (_ trace, found bool) {
	if id := r.keys.Find(key); id >= 0 {
		return r.traces[id], true
	}
	return trace{}, false
}

func (r *recent) set(key []byte, t trace) {
	id, added := r.keys.Insert(key)
	if !added {
		r.links.Remove(&r.order, id)
	}
	r.traces = state.Extend(r.traces, id)
	r.traces[id] = t
	r.links.Append(&r.order, id)
}

func (r *recent) remove(key []byte) {
	if id := r.keys.Find(key); id >= 0 {
		r.drop(id)
	}
}

func (r *recent) drop(id int32) {
	r.links.Remove(&r.order, id)
	r.keys.Delete(id)
}

func (r *recent) oldest() trace { return r.traces[r.order.First()] }
func (r *recent) dropOldest()   { r.drop(r.order.First()) }

func (r *recent) save(w *checkpoint.Writer) {
	for id := r.order.First(); id >= 0; id = r.links.Next(id) {
		t := r.traces[id]
		writePosition(w.Text(r.keys.Key(id)), t.position).Int(t.made).Int(t.run).End()
	}
}

func (r *recent) restore(saved *checkpoint.Reader) {
	for saved.Next() {
		r.set([]byte(saved.Text()), trace{readPosition(saved), saved.Int(), saved.Int()})
	}
}

func writePosition(w *checkpoint.Writer, p decode.Position) *checkpoint.Writer {
	return w.Int(p.Log).Int(p.Offset[0]).Int(p.Offset[1]).Int(p.Offset[2]).Int(p.Committed)
}

func readPosition(r *checkpoint.Reader) decode.Position {
	return decode.Position{Log: r.Int(), Offset: [3]int64{r.Int(), r.Int(), r.Int()}, Committed: r.Int()}
}
