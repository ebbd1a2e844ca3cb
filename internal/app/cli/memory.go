package cli

import (
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// ballast is the size of an allocation that makes the collector run less often while the live heap is tiny,
// as it is for most queries. It counts as heap, but is never touched, and so costs nothing.
const ballast = 6 << 20

var ballastInUse atomic.Pointer[[ballast]byte]

// fitProcess sets the runtime up for the flags, if the command has the process to itself.
//
// The process is to stay within 1.25 times --max-memory plus 64 MiB. The heap may pass the limit by a little, for the
// buffers that are not counted, and its garbage by as much again. The rest is for the program's code, and for a
// large slice's old copy while it grows.
func (f *runFlags) fitProcess(command *cobra.Command, _ []string) {
	ctx, limit := command.Context(), f.MaxMemory
	if ctx.Value(ownsProcess{}) == nil {
		return
	}
	memory.OwnsHeap.Store(true)
	if f.Workers > 0 && f.Workers < runtime.GOMAXPROCS(0) {
		runtime.GOMAXPROCS(f.Workers)
	}
	if limit > 0 {
		memory.HeapLimit.Store(limit + limit/16 + ballast + 24<<20)
	}
	time.AfterFunc(5*time.Millisecond, func() { // A short script is over before it matters.
		ballastInUse.Store(new([ballast]byte))
		if os.Getenv("GOMEMLIMIT") != "" {
			return
		}
		most := memory.Available() / 10 * 9
		if limit > 0 {
			most = min(most, limit+limit/8+ballast+32<<20)
		}
		debug.SetMemoryLimit(most)
	})
}
