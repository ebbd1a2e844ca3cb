package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/flagvalue"
	"github.com/streamsql/streamsql/internal/app/server"
	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/app/server/web"
)

// serveFlags holds the flags of serve. Those of its engine are as for run.
type serveFlags struct {
	engine runFlags
	server.Config
}

func serveCommand() *cobra.Command {
	f := &serveFlags{Config: server.Config{Postgres: "127.0.0.1:5433", HTTP: "127.0.0.1:8433", Limits: port.DefaultLimits, MaxBody: web.DefaultMaxBody}}
	f.engine.State, f.engine.MaxRowTime = "streamsql-state", 10*time.Second
	command := &cobra.Command{
		Use: "serve [flags] [FILE...]", Short: "Keep queries running, for clients of PostgreSQL and HTTP", DisableFlagsInUseLine: true,
		Long: "Keep queries running, for clients of PostgreSQL and HTTP. The files are applied at each start.\n\n" +
			"The user streamsql has the password in " + server.PasswordVariable + ", or else the one in the file password of the state folder.\n" +
			"With " + server.ReaderPasswordVariable + ", the user reader can read and subscribe.",
		PersistentPreRun: f.engine.fitProcess, // in place of the root's
		RunE:             f.serve,
	}
	f.define(command)
	return command
}

func (f *serveFlags) define(command *cobra.Command) {
	flags := command.Flags()
	flags.SortFlags = false
	flags.Func("state", "keep all that the server knows in `DIR` (default streamsql-state)", flagvalue.Folder(&f.engine.State))
	flags.Func("pg", "speak PostgreSQL's protocol on `ADDR`, as PORT or HOST:PORT (default 127.0.0.1:5433)", listenAddress(&f.Postgres))
	flags.Func("http", "speak HTTP on `ADDR` (default 127.0.0.1:8433)", listenAddress(&f.HTTP))
	flags.Func("files", "let clients' SQL read and write the files in `DIR`", flagvalue.Folder(&f.Rights.Files))
	flags.BoolVar(&f.Rights.Network, "allow-network", false, "let clients' SQL use sockets and environment variables")
	flags.StringVar(&f.CertFile, "tls-cert", "", "require TLS on both ports, with the certificate in `FILE`")
	flags.StringVar(&f.KeyFile, "tls-key", "", "the `FILE` of that certificate's key")
	flags.BoolVar(&f.AllowPlaintext, "allow-plaintext", false, "listen without TLS on an address other than loopback")
	flags.StringArrayVar(&f.Hosts, "allow-host", nil, "answer HTTP requests for the host `NAME` too")
	flags.BoolVar(&f.engine.SkipBroken, "skip-broken", false, "start even if some query cannot go on; that query fails")
	flags.Func("max-connections", "limit each port to `N` connections (default 1000)", flagvalue.Count(&f.Limits.Connections))
	flags.Func("max-message", "limit a client's SQL to `SIZE` (default 16MiB)", flagvalue.Size(&f.Limits.Message))
	flags.Func("max-body", "limit the rows of an HTTP request to `SIZE` (default 256MiB)", flagvalue.Size(&f.MaxBody))
	flags.Func("max-idle", "close a connection that has been idle or stalled for `TIME` (default 1h)", flagvalue.Interval(&f.Limits.Idle))
	flags.Func("max-row-time", "fail a query that takes more than `TIME` for one row (default 10s)", flagvalue.Interval(&f.engine.MaxRowTime))
	flags.Func("max-query-memory", "limit the state of each query to `SIZE` (default --max-memory)", flagvalue.Size(&f.engine.MaxQueryMemory))
	flags.Func("max-backlog", "end a subscription whose unread rows pass `SIZE` (default 64MiB)", flagvalue.Size(&f.engine.MaxBacklog))
	var run cobra.Command
	f.engine.define(&run)
	for _, name := range []string{"max-memory", "max-disk", "max-recursion", "max-script-size", "max-nesting", "max-windows-per-row", "checkpoint-every", "workers"} {
		flags.AddFlag(run.Flags().Lookup(name))
	}
}

func (f *serveFlags) serve(command *cobra.Command, files []string) error {
	if (f.CertFile == "") != (f.KeyFile == "") {
		return errors.New("--tls-cert and --tls-key go together; they may name the same file")
	}
	for _, file := range files {
		f.Scripts = append(f.Scripts, streamsql.File(file))
	}
	f.Options, f.Log = f.engine.options(command), command.ErrOrStderr()
	f.Options.LiveInserts = true
	f.Password, f.ReaderPassword = os.Getenv(server.PasswordVariable), os.Getenv(server.ReaderPasswordVariable)
	ctx := command.Context()
	if cores := runtime.GOMAXPROCS(0); ctx.Value(ownsProcess{}) != nil {
		// A goroutine keeps its processor for much of a write or a sync of the log, and clients should not wait for that.
		f.Options.Workers = cmp.Or(f.Options.Workers, cores)
		runtime.GOMAXPROCS(cores + 2)
	}
	err := server.Run(ctx, f.Config)
	if err != nil && ctx.Err() != nil && !errors.Is(err, context.Cause(ctx)) {
		return unsaved{failed(err)}
	}
	return failed(err)
}
