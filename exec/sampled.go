package exec

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// trial is the part of a run whose columns rest on a sample, and which may yet have to start again. Until it
// knows, it opens no sink and skips no row. Package infer has the whole story.
type trial struct {
	onTrial   bool
	unchecked int // the readers of sampled sources that have not come to their end
	held      []heldRows
	heldBytes int
}

type heldRows struct {
	sink   *sink
	output int
	rows   *vector.Batch
}

// beginTrial comes before anything is opened. A run that could not be repeated confirms its columns at once.
func (r *run) beginTrial() {
	readsOnce := slices.ContainsFunc(r.readings(), func(read reading) bool {
		return read.used != nil && slices.ContainsFunc(read.endpoints, func(e connector.Endpoint) bool { return connector.MayWait(e, r.readSettings()) })
	})
	if r.onTrial = r.Inferred.AreSampled() && r.State == "" && !r.live && !readsOnce; !r.onTrial {
		r.checkSamples()
	}
}

// confirm ends the trial, before something that cannot be taken back.
func (r *run) confirm() {
	if r.onTrial && r.unchecked > 0 {
		r.checkSamples()
	}
	r.acceptTrial()
}

// checkSamples reads the sampled sources through, and aborts if that changes their columns. Their readers find
// a record that would, and are much faster than a survey. A checkpoint holds all columns, so it needs one.
func (r *run) checkSamples() {
	if r.State != "" || slices.ContainsFunc(r.readings(), r.hasMisfit) {
		must(r.Inferred.Confirm())
	}
	r.Inferred.Accept()
}

func (r *run) hasMisfit(read reading) bool {
	if !read.schema.Sampled || read.used == nil {
		return false
	}
	for i, field := range read.schema.Fields { // Any text is TEXT.
		read.schema.Fields[i].Used = field.Used && (field.Type != types.Text || field.Untyped)
	}
	settings := r.readSettings()
	settings.Warn = nil
	return slices.ContainsFunc(read.endpoints, func(e connector.Endpoint) bool {
		return r.isLive(e) || connector.MayWait(e, settings) || !connector.IsClean(r.env.Context, e, read.schema, settings)
	})
}

// acceptTrial ends the trial with the columns as they are, and writes what has been held.
func (r *run) acceptTrial() {
	if !r.onTrial {
		return
	}
	r.Inferred.Accept()
	held := r.held
	r.trial = trial{}
	for _, s := range r.outputs.sinks {
		s.Output = nil
	}
	r.openSinks()
	for _, h := range held {
		must(h.sink.Write(h.output, h.rows))
	}
}

// heldOutput stands in for a sink during a trial.
type heldOutput struct {
	*run
	sink *sink
}

func (h heldOutput) Write(output int, b *vector.Batch) error {
	const most, perValue = 8 << 20, 24
	if last := len(h.held) - 1; last < 0 || h.held[last].sink != h.sink || h.held[last].output != output {
		kinds := plan.Map(b.Columns, func(column vector.Vector) types.Kind { return column.Kind })
		h.held = append(h.held, heldRows{h.sink, output, vector.NewBatch(kinds)})
	}
	h.held[len(h.held)-1].rows.AppendRange(b, 0, b.Len())
	for _, column := range b.Columns {
		h.heldBytes += perValue * b.Len()
		for _, text := range column.Texts {
			h.heldBytes += len(text)
		}
	}
	if h.heldBytes > most {
		h.confirm()
	}
	return nil
}

func (heldOutput) Flush() error { return nil }
func (heldOutput) Close() error { return nil }

// checkedReader counts the end of a sampled source, by which all of its records have been held to its columns.
type checkedReader struct {
	connector.Reader
	run   *run
	ended bool
}

func (c *checkedReader) Next(ctx context.Context) (*connector.Chunk, error) {
	chunk, err := c.Reader.Next(ctx)
	if errors.Is(err, io.EOF) && !c.ended {
		c.ended = true
		c.run.unchecked--
	}
	return chunk, err
}
