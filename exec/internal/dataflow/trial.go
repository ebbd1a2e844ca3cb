package dataflow

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// trial is the part of a job whose columns rest on a sample, and which may yet have to start again. Until it
// knows, it opens no sink and skips no row. Package infer has the whole story.
type trial struct {
	*Job
	isOn      bool
	unchecked int // the readers of sampled sources that have not come to their end
	held      []heldRows
	heldBytes int
}

type heldRows struct {
	sink   *Sink
	output int
	rows   *vector.Batch
}

// begin comes before anything is opened. A run that could not be repeated confirms its columns at once.
func (t *trial) begin() {
	readsOnce := slices.ContainsFunc(t.Readings(), func(read Reading) bool {
		return read.Used != nil && slices.ContainsFunc(read.Endpoints, func(e connector.Endpoint) bool { return t.Schemes.Source(e).MayWait(t.Disk) })
	})
	if t.isOn = t.Inferred.AreSampled() && t.State == "" && !t.Live && !readsOnce; !t.isOn {
		t.checkSamples()
	}
}

// confirm ends the trial, before something that cannot be taken back.
func (t *trial) confirm() {
	if t.isOn && t.unchecked > 0 {
		t.checkSamples()
	}
	t.accept()
}

// checkSamples reads the sampled sources through, and aborts if that changes their columns. Their readers find
// a record that would, and are much faster than a survey. A checkpoint holds all columns, so it needs one.
func (t *trial) checkSamples() {
	if t.State != "" || slices.ContainsFunc(t.Readings(), t.hasMisfit) {
		diag.Must(t.Inferred.Confirm())
	}
	t.Inferred.Accept()
}

func (t *trial) hasMisfit(read Reading) bool {
	if !read.Schema.Sampled || read.Used == nil {
		return false
	}
	for i, field := range read.Schema.Fields { // Any text is TEXT.
		read.Schema.Fields[i].Used = field.Used && (field.Type != types.Text || field.Untyped)
	}
	settings := t.ReadSettings()
	settings.Warn = nil
	return slices.ContainsFunc(read.Endpoints, func(e connector.Endpoint) bool {
		source := t.Schemes.Source(e)
		return source.Live || source.MayWait(t.Disk) || !source.IsClean(t.Env.Context, read.Schema, settings)
	})
}

// accept ends the trial with the columns as they are, and writes what has been held.
func (t *trial) accept() {
	if !t.isOn {
		return
	}
	t.Inferred.Accept()
	held := t.held
	*t = trial{Job: t.Job}
	for _, s := range t.Outputs.Sinks {
		s.Output = nil
	}
	t.Outputs.open()
	for _, h := range held {
		if !h.sink.failed {
			t.Outputs.check(h.sink, h.sink.Write(h.output, h.rows))
		}
	}
}

// heldOutput stands in for a sink during a trial.
type heldOutput struct {
	*trial
	sink *Sink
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
	trial *trial
	ended bool
}

func (c *checkedReader) Next(ctx context.Context) (*connector.Chunk, error) {
	chunk, err := c.Reader.Next(ctx)
	if errors.Is(err, io.EOF) && !c.ended {
		c.ended = true
		c.trial.unchecked--
	}
	return chunk, err
}
