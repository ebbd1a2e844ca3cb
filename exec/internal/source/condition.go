package source

import (
	"cmp"
	"time"
)

// Condition is how a live source is doing, or several.
type Condition struct {
	Lateness   time.Duration
	HeldBy     string // the partition whose silence keeps other rows waiting, if any
	HasBacklog bool   // rows are known to be waiting, or there is no telling
	IsQuiet    bool   // it has been silent for so long that it is to hold back no other, and has no clock to go by
	HasPaused  bool   // it has been silent for so long that a relation which it feeds is to hold back no other
}

// With returns the condition of two sources together.
func (c Condition) With(other Condition) Condition {
	return Condition{max(c.Lateness, other.Lateness), cmp.Or(c.HeldBy, other.HeldBy), c.HasBacklog || other.HasBacklog, c.IsQuiet && other.IsQuiet, c.HasPaused && other.HasPaused}
}

// Follower is a live feed whose progress, while it is quiet, follows that of the feeds that it is merged with.
type Follower interface {
	Condition() Condition
	// Follow gives the progress at which it would hold back no other.
	Follow(progress int64)
	// Own returns the progress that it has without following.
	Own() int64
}
