package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/client"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// The exit statuses.
const (
	statusDone        = 0
	statusFailed      = 1
	statusUsage       = 2
	statusInterrupted = 130
)

// failure is an error in the script or the data, as opposed to one in the command line.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// unsaved is a failure of a sink, or of the last checkpoint, in a run that was interrupted. The interrupt must not hide it.
type unsaved struct{ error }

func (u unsaved) Unwrap() error { return u.error }

func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

type ownsProcess struct{}

// OwningProcess returns a context that lets Main change what holds for the whole process.
func OwningProcess(ctx context.Context) context.Context {
	return context.WithValue(ctx, ownsProcess{}, true)
}

// Main runs the command with the given arguments, and returns its exit status.
func Main(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := rootCommand()
	if slices.ContainsFunc(args, client.IsURL) { // Any other word is taken for a command.
		root.Args = cobra.ExactArgs(1)
	}
	root.SetArgs(append([]string{}, args...))
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	command, err := root.ExecuteContextC(ctx)
	switch {
	case err == nil || errors.Is(err, syscall.EPIPE):
		return statusDone
	case ctx.Err() != nil && !errors.As(err, new(unsaved)):
		return statusInterrupted
	case errors.As(err, new(failure)):
		fmt.Fprintln(stderr, err)
		return statusFailed
	}
	for line := range strings.Lines(diag.Redact(err.Error())) {
		fmt.Fprintln(stderr, diag.Escape(strings.Trim(line, "\t\n")))
	}
	if len(args) > 0 && strings.HasSuffix(args[0], ".sql") {
		fmt.Fprintf(stderr, "To run a script: streamsql run %s\n", diag.Excerpt(args[0]))
	}
	fmt.Fprintf(stderr, "Run '%s --help' for usage.\n", command.CommandPath())
	return statusUsage
}

func rootCommand() *cobra.Command {
	flags, wantsVersion := new(runFlags), false
	root := &cobra.Command{
		Use:   "streamsql [URL]",
		Short: "Continuous SQL queries over streams",
		Long: "streamsql runs continuous SQL queries over ordered streams.\n\n" +
			"With no command, it is a shell on a terminal, and otherwise runs the script on standard input.\n" +
			"With the URL of a server, such as postgres://127.0.0.1:5433, the statements run there.",
		Example:       "  streamsql run -e \"SELECT 'hello' AS greeting\"\n  streamsql run --source bid=bids.csv query.sql",
		SilenceErrors: true, SilenceUsage: true,
		PersistentPreRun: flags.fitProcess,
		RunE: func(command *cobra.Command, urls []string) error {
			if wantsVersion {
				return printVersion(command, nil)
			}
			if flags.SkipBroken && flags.State == "" && len(urls) == 0 {
				return errors.New("--skip-broken is for the queries of a state folder; add --state DIR")
			}
			if isTerminal(command.InOrStdin()) || len(urls) > 0 || flags.State != "" {
				return flags.shell(command, urls)
			}
			return flags.run(command, []streamsql.Script{scriptOnStdin(command)})
		},
	}
	flags.defineForShell(root)
	root.Flags().BoolVar(&wantsVersion, "version", false, "print the version")
	root.AddCommand(runCommand(), serveCommand(), explainCommand(), fmtCommand(), testCommand(), stateCommand(), genCommand(), &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs, RunE: printVersion,
	})
	return root
}

// scriptOnStdin takes standard input for a script, and leaves the source "-" empty.
func scriptOnStdin(command *cobra.Command) streamsql.Script {
	script := streamsql.Reader("stdin", command.InOrStdin())
	command.SetIn(strings.NewReader(""))
	return script
}

func printVersion(command *cobra.Command, _ []string) error {
	_, err := fmt.Fprintf(command.OutOrStdout(), "streamsql %s (%s, %s/%s)\n", version(), runtime.Version(), runtime.GOOS, runtime.GOARCH)
	return failed(err)
}

// version is what Go stamped on the build: a tag, or else the time and hash of the commit. "go run" stamps nothing.
func version() string {
	if info, ok := debug.ReadBuildInfo(); ok && strings.HasPrefix(info.Main.Version, "v") {
		return info.Main.Version[1:]
	}
	return "0.0.0-devel"
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}
