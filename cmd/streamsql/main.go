// Command streamsql runs continuous SQL queries over streams.
package main

import (
	"context"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"
	_ "time/tzdata" // Time zones mean the same on every machine.

	"github.com/streamsql/streamsql/internal/cli"
	"github.com/streamsql/streamsql/internal/memory"
)

func main() {
	// The collector paces itself by the live heap, which is tiny for most queries. Memory that is never
	// touched costs nothing, and makes it run less often.
	ballast := make([]byte, 16<<20)
	if os.Getenv("GOMEMLIMIT") == "" {
		go func() { debug.SetMemoryLimit(memory.Available() / 10 * 9) }()
	}

	signal.Ignore(syscall.SIGPIPE) // A closed pipe then shows as an error from a write.
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // A second interrupt ends the process at once.

	status := cli.Main(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	runtime.KeepAlive(ballast)
	os.Exit(status)
}
