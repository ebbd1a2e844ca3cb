package cli

import (
	"errors"
	"os"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/internal/app/repl"
)

// defineForShell gives a command those of run's flags that an error in the shell may tell its user to set.
func (f *runFlags) defineForShell(command *cobra.Command) {
	var all cobra.Command
	f.define(&all)
	for _, name := range []string{"source", "on-error", "max-memory", "max-recursion", "max-script-size", "max-nesting", "max-windows-per-row"} {
		command.Flags().AddFlag(all.Flags().Lookup(name))
	}
}

// shell runs the shell. Standard input must be a terminal.
func (f *runFlags) shell(command *cobra.Command) error {
	if !isTerminal(command.OutOrStdout()) {
		return errors.New("the shell needs a terminal for its output too; to send results elsewhere, use streamsql run")
	}
	in, out := command.InOrStdin().(*os.File), command.OutOrStdout().(*os.File)
	return failed(repl.Run(command.Context(), in, out, f.options(command), "streamsql "+version()))
}
