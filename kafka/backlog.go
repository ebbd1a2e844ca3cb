package kafka

import (
	"maps"
	"math"
	"slices"
	"sync"
	"time"
)

// A fetch that finds nothing is silent, and so is one that gets no answer. To tell the two apart, a source keeps
// asking where its partitions end, and believes each answer only for a while.
const (
	askEndsEvery = 200 * time.Millisecond
	believeEnds  = 600 * time.Millisecond
)

// backlog knows whether a partition has messages that have not been passed on. Any goroutine may use it.
type backlog struct {
	mutex sync.Mutex
	next  int64 // the offset after the last message or transaction marker that was passed on
	// end is the high watermark. The last stable offset would not do: behind an open transaction, messages wait
	// whose times may be as old as it is.
	end         int64
	asOf, until time.Time
}

// passed notes that all before an offset has been passed on.
func (b *backlog) passed(next int64) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.next = next
}

// heard notes where the partition ended at some time, and for how long after that to believe it.
func (b *backlog) heard(end int64, asOf time.Time, lasts time.Duration) {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if !asOf.Before(b.asOf) {
		b.end, b.asOf, b.until = end, asOf, asOf.Add(lasts)
	}
}

// behind implements connector.Partition.Behind.
func (b *backlog) behind() bool {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	return b.next < b.end || !time.Now().Before(b.until)
}

// watchEnds runs until the client is closed. Its failures are reported by the fetches that they also hold up.
func (s *source) watchEnds() {
	quickest := time.Duration(math.MaxInt64) // A broker that is far away must not look stalled between its answers.
	for alive := s.client.Context(); alive.Err() == nil; _ = wait(alive, askEndsEvery) {
		s.mutex.Lock()
		readers := maps.Clone(s.readers)
		s.mutex.Unlock()
		asked := time.Now()
		ends, err := s.client.offsets(alive, slices.Collect(maps.Keys(readers)), latest, readUncommitted)
		if err != nil {
			continue
		}
		quickest = min(quickest, time.Since(asked))
		for number, r := range readers {
			r.backlog.heard(ends[number], asked, believeEnds+3*quickest)
		}
	}
}
