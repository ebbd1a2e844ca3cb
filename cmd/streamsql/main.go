// Command streamsql runs continuous SQL queries over streams.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	"time"
	_ "time/tzdata" // Time zones mean the same on every machine.

	"github.com/streamsql/streamsql/internal/app/cli"
	"github.com/streamsql/streamsql/internal/base/memory"
)

func main() {
	time.AfterFunc(5*time.Millisecond, paceCollector) // A short script is over before it matters.

	signal.Ignore(syscall.SIGPIPE) // A closed pipe then shows as an error from a write.
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // A second interrupt ends the process at once.

	os.Exit(cli.Main(cli.OwningProcess(ctx), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}

// paceCollector makes the collector run less often while the live heap is tiny, as it is for most
// queries, and more often as memory runs out. It never returns.
func paceCollector() {
	ballast := make([]byte, 16<<20) // Memory that is never touched costs nothing.
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(memory.Available() / 10 * 9)
	}
	<-make(chan struct{})
	runtime.KeepAlive(ballast)
}
