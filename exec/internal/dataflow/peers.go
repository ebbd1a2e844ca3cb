package dataflow

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// findPeers tells the drivers of a live job which others they are merged with by time.
func (s *scheduler) findPeers() {
	matters := map[*plan.Query]bool{} // Its pace is not that of some query which it feeds.
	for i, query := range s.Script.Queries {
		streams := s.upstream(query)
		s.Queries[i].drivers, _ = plan.Split(s.drivers, func(d *driver) bool { return slices.Contains(streams, d.stream.Stream) })
		matters[query] = s.isOutput(query)
	}
	for changed := true; changed; {
		changed = false
		for i, query := range s.Script.Queries {
			for _, feeder := range s.Script.Queries {
				if matters[query] && s.Queries[i].order != byTime && !matters[feeder] && slices.Contains(query.Inputs, feeder.Stream) {
					matters[feeder], changed = true, true
				}
			}
		}
	}
	for i, query := range s.Script.Queries {
		for _, d := range s.Queries[i].drivers {
			switch q := s.Queries[i]; {
			case !matters[query]:
			case q.order == byTime:
				d.peers, d.stream.IsAwaited = append(d.peers, q.drivers), true
			case slices.Contains(query.Inputs, d.stream.Stream):
				d.peers = append(d.peers, nil)
			}
		}
	}
}

// isAwaited reports whether some query has no input that is further behind than d.
func (d *driver) isAwaited() bool {
	return slices.ContainsFunc(d.peers, func(peers []*driver) bool {
		return !slices.ContainsFunc(peers, func(peer *driver) bool {
			return !peer.ended && peer.stream.Clock == d.stream.Clock && peer.horizon < d.horizon
		})
	})
}

// follower returns what knows whether the driver's feed is quiet, or nil.
func (d *driver) follower() source.Follower {
	if tracker := d.chain.Tracker(); tracker != nil {
		return tracker
	}
	f, _ := d.feed.(source.Follower)
	return f
}

func (d *driver) condition() (c source.Condition) {
	if f := d.follower(); f != nil && !d.ended {
		return f.Condition()
	}
	return source.Condition{IsQuiet: d.ended, HasPaused: d.ended}
}

// conditionOf returns that of some drivers together.
func conditionOf(drivers []*driver) source.Condition {
	all := source.Condition{IsQuiet: true, HasPaused: true}
	for _, d := range drivers {
		all = all.With(d.condition())
	}
	return all
}

// pastPeers returns the least progress at which d holds back none of the sources that it is merged with.
func (d *driver) pastPeers(own source.Follower) int64 {
	// A file says nothing of how far a live stream has come, and to follow it could make all of that one's rows late.
	followsFinite := d.stream.IdleTimeout > 0 || d.stream.Changelog
	progress := int64(plan.MinTime)
	for _, peers := range d.peers {
		active, resting := int64(plan.Forever), int64(plan.MinTime)
		for _, peer := range peers {
			if peer == d || peer.stream.Clock != d.stream.Clock || !followsFinite && !peer.stream.Endless && !peer.receives {
				continue
			}
			reached := peer.horizon
			if f := peer.follower(); f != nil && !peer.ended {
				reached = f.Own()
			}
			if !peer.condition().IsQuiet {
				active = min(active, reached)
			} else if reached > own.Own() {
				resting = max(resting, reached)
			}
		}
		if active == plan.Forever {
			active = resting
		}
		if active != plan.MinTime {
			progress = max(progress, plan.Later(active, 1))
		}
	}
	return progress
}

// settle has the queries that take rows by arrival give their results, once their inputs have paused.
func (s *scheduler) settle() {
	for _, q := range s.Queries {
		if q.Arrivals != nil && q.Arrivals.IsOpen() {
			isBusy := slices.ContainsFunc(q.drivers, func(d *driver) bool { return !d.ended && !d.waiting })
			q.Arrivals.Settle(!isBusy && !conditionOf(q.drivers).HasBacklog, s.Now())
		}
	}
}

func (s *scheduler) isUnsettled() bool {
	return slices.ContainsFunc(s.Queries, func(q *Query) bool { return q.Arrivals != nil && q.Arrivals.IsOpen() })
}

// tellTarget passes the condition of the job's sources on to the readers of the hub that it feeds, and learns whether those wait for them.
func (s *scheduler) tellTarget() {
	if s.Producer == nil || !s.Target.Endless {
		return
	}
	isAwaited := s.Producer.Tell(conditionOf(s.drivers))
	for _, d := range s.drivers {
		if d.chain != nil && len(d.peers) == 1 && d.peers[0] == nil {
			d.stream.IsAwaited = isAwaited
		}
	}
}
