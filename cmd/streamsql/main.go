// Command streamsql runs continuous SQL queries over streams.
package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	_ "time/tzdata" // Time zones mean the same on every machine.

	"github.com/streamsql/streamsql/internal/app/cli"
)

func main() {
	signal.Ignore(syscall.SIGPIPE) // A closed pipe then shows as an error from a write.
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore) // A second interrupt ends the process at once.

	os.Exit(cli.Main(cli.OwningProcess(ctx), os.Args[1:], os.Stdin, os.Stdout, os.Stderr))
}
