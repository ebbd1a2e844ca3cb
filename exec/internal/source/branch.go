package source

import (
	"slices"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
)

// A reader that wants only the rows with one value in some field reads a branch of the hub's log, which gets no others. So a row
// costs nothing for the views and subscribers that would only drop it, however many they are.

// Key is a field, which is an INT or a TEXT, and a value of it.
type Key struct {
	Field types.Column
	Value types.Value
}

// branches is those of a log, by field and value.
type branches map[types.Column]map[types.Value]*chunkLog

// isRead reports whether a row that is added might reach a reader.
func (l *chunkLog) isRead() bool { return l.readers > 0 || len(l.branches) > 0 }

// route gives each row to the branches that want it.
func (l *chunkLog) route(b *vector.Batch, start, end int) {
	for field, byValue := range l.branches {
		at := slices.Index(l.hub.Fields, field) // If it is gone, so will its readers be.
		for i := start; i < end && at >= 0; i++ {
			if branch := byValue[b.Columns[at].At(i)]; branch != nil {
				branch.add(b, i, i+1)
				branch.sleepers.wake(true)
			}
		}
	}
}

// eachBranch includes the log itself.
func (l *chunkLog) eachBranch(do func(*chunkLog)) {
	do(l)
	for _, byValue := range l.branches {
		for _, branch := range byValue {
			do(branch)
		}
	}
}

func (l *chunkLog) branch(key Key) *chunkLog {
	if l.branches == nil {
		l.branches = branches{}
	}
	if l.branches[key.Field] == nil {
		l.branches[key.Field] = map[types.Value]*chunkLog{}
	}
	if l.branches[key.Field][key.Value] == nil {
		l.branches[key.Field][key.Value] = &chunkLog{hub: l.hub, trunk: l}
	}
	return l.branches[key.Field][key.Value]
}

// prune removes a branch that has no reader left.
func (l *chunkLog) prune(key Key) {
	if delete(l.branches[key.Field], key.Value); len(l.branches[key.Field]) == 0 {
		delete(l.branches, key.Field)
	}
}

// chooseLog moves a subscription that has caught up to its branch, or back. It needs all rows until its time has begun, and
// while a query that reads its results may be waiting for that to move.
func (s *Subscription) chooseLog() {
	wanted := s.log.trunk
	if s.Key != nil && s.count > 0 && (s.Feeds == nil || s.Feeds.followers == 0) {
		wanted = wanted.branch(*s.Key)
	}
	if wanted != s.log {
		s.detach()
		s.join(wanted)
	}
}

// follows reports whether the subscription needs its hub's time to move with that of the hub's sources.
func (s *Subscription) follows() bool { return !s.Once && (!s.IgnoresProgress || s.Feeds != nil) }
