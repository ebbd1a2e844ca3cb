package stage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// group implements job.Group.
type group struct {
	*stage
	producers []*flow.Outlet        // of the exchanges
	relations []*source.Stream      // of the Replay operators
	sinks     []*dataflow.Sink      // of the stage's Writes
	waiting   []dataflow.OutputPort // where several queries share one
	view      vector.Batch
}

func (d *distributed) OpenGroup(host job.Host, saved *checkpoint.Saved) (job.Group, error) {
	g := &group{stage: d.newStage(host)}
	err := g.attempt(func() {
		g.build(d.stages, g.openInputs(), operator.Input{})
		if len(host.Stage.Writes) > 0 {
			d.planSinks(submission{g.Job})
		}
		for _, write := range host.Stage.Writes {
			g.connectSink(write)
		}
		if saved != nil {
			g.muted = true
			diag.Must(checkpoint.Catch(func() { g.restore(checkpoint.Scope{Saved: saved}) }))
		}
	})
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

// openInputs returns the outlets of the nodes that are no operators of a query.
func (g *group) openInputs() map[*plan.Node]*flow.Outlet {
	given := map[*plan.Node]*flow.Outlet{}
	for _, n := range g.host.Stage.Nodes {
		switch op := n.Op.(type) {
		case *plan.Exchange:
			given[n] = flow.NewOutlet(g.Env, n.Columns.Kinds(), g.BatchSize)
			g.producers = append(g.producers, given[n])
		case *plan.Replay:
			given[n] = flow.NewOutlet(g.Env, n.Columns.Kinds(), g.BatchSize)
			relation := source.NewStream(source.NewShape(g.Env, &g.Stats, op.Stream.Fields, op.Stream.Used), op.Stream, g.Now)
			given[n.Input()].Connect(relation.Changes(given[n]))
			g.relations = append(g.relations, relation)
		}
	}
	return given
}

func (g *group) connectSink(write plan.Write) {
	s := g.Outputs.Sinks[write.Sink]
	s.Endpoint = submission{g.Job}.sinkOfGroup(s.Endpoint, g.host.Group)
	g.sinks = append(g.sinks, s)
	var m *dataflow.Merger
	if len(write.Roots) > 1 {
		m = dataflow.NewMerger()
		g.Env.TrackWait(m.WaitsUntil)
	}
	for i, root := range write.Roots {
		port := m.Port(root.Columns.Kinds(), func(b *vector.Batch) {
			if !g.muted {
				g.reopen(s)
				g.Outputs.Write(write.Queries[i], b)
			}
		})
		if g.part.Outlets[root].Connect(port); m != nil {
			g.waiting = append(g.waiting, dataflow.OutputPort{Operator: port, Kinds: root.Columns.Kinds()})
		}
	}
}

// reopen opens a sink unless it is open. A file is cut back to its position, which undoes any attempt that failed.
func (g *group) reopen(s *dataflow.Sink) {
	if s.Output != nil {
		return
	}
	settings := g.Outputs.Settings(s)
	settings.Durable = g.Schemes.Sink(s.Endpoint).Reopens
	g.Outputs.Open(s, settings)
}

func (g *group) Feed(exchange *plan.Node, rows *vector.Batch, progress int64, ends bool) error {
	return g.attempt(func() {
		producer := g.part.Outlets[exchange]
		for start := 0; start < rows.Len(); start += g.BatchSize {
			producer.Push(g.view.View(rows, start, min(rows.Len(), start+g.BatchSize)))
			producer.Progress(producer.Reached())
		}
		if producer.Progress(progress); ends {
			producer.End(plan.Forever)
		}
		g.Env.Poll()
	})
}

func (g *group) Due() int64 { return g.Env.Due() }

func (g *group) Mute() { g.muted = true }

func (g *group) Unmute(positions []string) {
	g.muted = false
	for i, position := range positions {
		g.sinks[i].Position = position
	}
}

// Commit closes each file, so that a copy which is left behind on some worker cannot touch it again.
// A sink that cannot be opened again at a position stays open.
func (g *group) Commit() (positions []string, err error) {
	err = g.attempt(func() {
		for _, s := range g.sinks {
			if s.Position == "" {
				g.reopen(s) // Even a file with no rows is written.
			}
			if file, ok := s.Output.(connector.Durable); ok && g.Schemes.Sink(s.Endpoint).Reopens {
				position, err := file.Mark()
				diag.Must(err)
				diag.Must(errors.Join(file.Secure(), s.Close()))
				s.Output, s.Position = nil, position
			} else if s.Output != nil {
				diag.Must(s.Flush())
			}
			positions = append(positions, s.Position)
		}
	})
	return positions, err
}

func (g *group) Save(to checkpoint.Scope) bool {
	if !g.part.Save(to) {
		return false
	}
	w := to.Write("exchanges")
	for _, producer := range g.producers {
		producer.Save(w).End()
	}
	for i, relation := range g.relations {
		relation.Save(to.In(fmt.Sprint("relation#", i+1)))
	}
	for i, port := range g.waiting {
		port.Operator.(*flow.Port).Save(to, fmt.Sprint("unwritten", i+1))
	}
	return true
}

func (g *group) restore(from checkpoint.Scope) {
	g.part.Restore(from)
	r := from.Read("exchanges")
	for _, producer := range g.producers {
		r.Next()
		producer.Restore(r)
	}
	for i, relation := range g.relations {
		relation.Restore(from.In(fmt.Sprint("relation#", i+1)))
	}
	for i, port := range g.waiting {
		port.Operator.(*flow.Port).Refill(flow.ReadBatch(from.Read(fmt.Sprint("unwritten", i+1)), port.Kinds))
	}
	g.part.Resume()
	for _, producer := range slices.Backward(g.producers) {
		producer.Resume()
	}
}
