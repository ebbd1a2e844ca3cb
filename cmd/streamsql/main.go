// Command streamsql runs continuous SQL queries over streams.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
	_ "time/tzdata" // Time zones mean the same on every machine.

	"github.com/streamsql/streamsql/internal/app/cli"
)

func main() {
	signal.Ignore(syscall.SIGPIPE) // A closed pipe then shows as an error from a write.
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second interrupt ends the process at once, unless it is the first again: timeout sends one to a child, and one to its group.
	context.AfterFunc(ctx, func() { time.AfterFunc(100*time.Millisecond, restore) })

	os.Exit(cli.Main(cli.OwningProcess(ctx), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
