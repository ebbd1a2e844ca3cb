// Package stage is what a distributed runner calls. Distribute cuts a script into stages, and each copy of one is a
// dataflow.Job that joins no graph: the runner hands it rows and progress, moves what it sends, and keeps what it saves.
// A reader is a stage with a source, and a group is one key group of any other.
package stage

import (
	"context"
	"fmt"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/operator"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
	"github.com/streamsql/streamsql/uda"
)

// stage is a copy of a stage of a distributed plan. It implements most of job.Operators.
type stage struct {
	*dataflow.Job
	host   job.Host
	part   operator.Part
	muted  bool
	cancel context.CancelFunc
}

// newStage returns a stage that has its tables, and no operators yet. It outlives the call that makes it.
func (d *distributed) newStage(host job.Host) *stage {
	ctx, cancel := context.WithCancel(context.Background())
	s := &stage{Job: dataflow.NewJob(ctx, d.whole, d.settings), host: host, cancel: cancel}
	s.Env.Groups, s.Env.Group = int64(host.Groups), int64(host.Group)
	s.Machine = uda.New(s.TableHost())
	return s
}

func tablesIn(scope checkpoint.Scope, number int) checkpoint.Scope {
	return scope.In(fmt.Sprint("table#", number+1))
}

func (s *stage) build(stages *plan.Distributed, given map[*plan.Node]*flow.Outlet, input operator.Input) {
	if s.Env.Skip = nil; s.Skip {
		s.Env.Skip = func(bad *flow.BadRow) {
			if !s.muted {
				s.host.Skip(bad.Error(), bad.Late)
			}
		}
	}
	for i := 0; s.host.Stage.Tables && i < len(s.Script.Tables); i++ {
		s.Machine.RestoreTable(s.Script.Tables[i], tablesIn(checkpoint.Scope{Saved: s.host.Tables}, i))
	}
	s.part = operator.BuildPart(operator.Host{
		Env: s.Env, Workers: 1, Tables: s.Machine, Limits: s.TableHost(), Input: func(*plan.Stream) operator.Input { return input },
	}, stages, s.host.Stage, given)
	for _, link := range s.host.Stage.Sends {
		s.part.Outlets[link.Rows()].Connect(dataflow.Direct(func(b *vector.Batch) {
			if !s.muted {
				s.host.Send(link, b)
			}
		}))
	}
}

// attempt does some work, and returns what stopped it, if anything did.
func (s *stage) attempt(work func()) error {
	if err := diag.CatchAbort(work); err != nil || s.Env.Failure == nil {
		return err
	}
	return s.Env.Failure
}

func (s *stage) Reached(link *plan.Link) (progress int64, ended bool) {
	out := s.part.Outlets[link.Rows()]
	return out.Reached(), out.Ended()
}

func (s *stage) Bytes() int64 { return s.Env.StateBytes() + s.Machine.GlobalBytes() }

// Close loses nothing: all that counts has been sent or committed.
func (s *stage) Close() {
	s.cancel()
	_ = s.Job.Close()
}
