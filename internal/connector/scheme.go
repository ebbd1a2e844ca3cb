package connector

import (
	"context"

	"github.com/streamsql/streamsql/internal/data/types"
)

// Scheme serves a kind of URI.
type Scheme interface {
	// Name returns what its URIs have before their first colon, or "" if they have no such part.
	Name() string
	// Source returns nil for a URI that it does not serve as a source, and Sink likewise.
	Source(Endpoint) *Readable
	Sink(Endpoint) *Writable
}

// Registry is the schemes of a run, in the order in which they are asked. Package schemes makes one, whose
// last scheme takes any URI.
type Registry []Scheme

// Source resolves an endpoint that is to be read.
func (r Registry) Source(e Endpoint) (found *Readable) {
	for i := 0; found == nil; i++ {
		found = r[i].Source(e)
	}
	if err := e.checkNetwork(found.Confined); err != nil {
		found = DenySource(err)
	}
	found.Endpoint = e
	return found
}

// Sink resolves an endpoint that is to be written.
func (r Registry) Sink(e Endpoint) (found *Writable) {
	for i := 0; found == nil; i++ {
		found = r[i].Sink(e)
	}
	if err := e.checkNetwork(found.Confined); err != nil {
		found = RefuseSink(err)
	}
	found.Endpoint = e
	return found
}

// RefuseSource returns the Readable for a URI that cannot be read. Refusal is given the name of what would read it.
func RefuseSource(refusal func(name string) error) *Readable {
	return &Readable{
		Confined: true,
		Check:    func(s Schema) error { return refusal(s.Name) },
		Open:     func(_ context.Context, s Schema, _ Settings) (Source, error) { return nil, refusal(s.Name) },
	}
}

// DenySource returns the Readable for a URI that a client has no right to, for which listing the columns is no mend.
func DenySource(denial error) *Readable {
	denied := RefuseSource(func(string) error { return denial })
	denied.Denial = func() error { return denial }
	denied.Survey = func(context.Context, *Survey, *Settings) error { return denial }
	return denied
}

// RefuseSink returns the Writable for a URI that cannot be written.
func RefuseSink(refusal error) *Writable {
	return &Writable{
		Confined: true,
		Check:    func() error { return refusal },
		Open:     func(context.Context, [][]types.Column, SinkSettings) (Output, error) { return nil, refusal },
	}
}
