package sqlbeam

import (
	"testing"

	"github.com/streamsql/streamsql/internal/app/distributed"
)

type Calls = calls

// UseWorker gives all DoFns another worker until the test ends.
func UseWorker(t testing.TB, other Calls) {
	own := worker
	t.Cleanup(func() { worker = own })
	worker = other
}

// InSmallRounds makes even a small input take many bundles.
func InSmallRounds(options Options, foldAlways bool) Options {
	options.tuning = distributed.Tuning{RoundRows: 1000, ParcelBytes: 8 << 10, FiringBytes: 4 << 10, FoldAlways: foldAlways}
	return options
}
