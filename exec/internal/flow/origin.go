package flow

import (
	"cmp"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Origins numbers the places that rows come from. The jobs of a graph share one, so that a row keeps its origin through
// a hub. A live run meets new places for ever, so after a million the oldest numbers are used again.
type Origins struct {
	mutex   sync.Mutex
	places  []place
	numbers map[place]int
	oldest  int
}

type place struct {
	file    string
	line    int64
	dialect decode.Dialect
}

func (e *Env) origins() *Origins {
	if e.Origins == nil {
		e.Origins = new(Origins)
	}
	return e.Origins
}

// Origin returns the origin to which each row of a file adds its line. For the rows of one statement
// in a script, line is that statement's, and each adds its own number; otherwise line is 0.
func (e *Env) Origin(file string, line int64, dialect decode.Dialect) vector.Origin {
	const most = 1 << 20
	o, p := e.origins(), place{file, line, dialect}
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if o.numbers == nil {
		o.numbers = map[place]int{}
	}
	switch {
	case o.numbers[p] > 0:
	case len(o.places) < most:
		o.places = append(o.places, p)
		o.numbers[p] = len(o.places)
	default:
		delete(o.numbers, o.places[o.oldest])
		o.places[o.oldest], o.numbers[p], o.oldest = p, o.oldest+1, (o.oldest+1)%most
	}
	return vector.NewOrigin(o.numbers[p], 0)
}

// spell fills in what the origin of a bad row stands for.
func (o *Origins) spell(bad *BadRow) {
	o.mutex.Lock()
	defer o.mutex.Unlock()
	if number := bad.Origin.File(); number > 0 && number <= len(o.places) {
		p := o.places[number-1]
		bad.Source, bad.Line, bad.Dialect = diag.Redact(p.file), cmp.Or(p.line, bad.Origin.Line()), p.dialect
		bad.unpack()
	}
}

// SaveOrigins writes what the numbers of files in origins stand for.
func (e *Env) SaveOrigins(w *checkpoint.Writer) {
	o := e.origins()
	o.mutex.Lock()
	defer o.mutex.Unlock()
	for _, p := range o.places {
		w.Text(diag.Redact(p.file)).Int(p.line).Text(diag.Redact(p.dialect.Name)).Text(p.dialect.Format).Text(p.dialect.Delimiter).Text(p.dialect.Header).End()
	}
}

// RestoreOrigins undoes SaveOrigins, before any origin is made.
func (e *Env) RestoreOrigins(r *checkpoint.Reader) {
	o := e.origins()
	for o.numbers = map[place]int{}; r.Next(); {
		p := place{file: r.Text(), line: r.Int()} // Two may have become the same without their secrets.
		if r.More() {
			p.dialect = decode.Dialect{Name: r.Text(), Format: r.Text(), Delimiter: r.Text(), Header: r.Text()}
		}
		o.places, o.numbers[p] = append(o.places, p), len(o.places)+1
	}
}
