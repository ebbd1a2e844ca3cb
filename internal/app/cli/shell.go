package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/streamsql/streamsql/internal/app/client"
	"github.com/streamsql/streamsql/internal/app/repl"
	"github.com/streamsql/streamsql/internal/app/server"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// defineForShell gives a command those of run's flags that an error in the shell may tell its user to set, and those of a state folder.
func (f *runFlags) defineForShell(command *cobra.Command) {
	var all cobra.Command
	f.define(&all)
	all.Flags().Lookup("state").Usage = "keep declarations, tables, views and queries in `DIR`"
	for _, name := range []string{"state", "source", "on-error", "max-memory", "max-disk", "max-recursion", "max-script-size", "max-nesting", "max-windows-per-row"} {
		command.Flags().AddFlag(all.Flags().Lookup(name))
	}
	command.Flags().BoolVar(&f.SkipBroken, "skip-broken", false, "open --state even if some query cannot go on; that query fails")
}

// shell runs the shell, on a server if it is given the URL of one.
func (f *runFlags) shell(command *cobra.Command, urls []string) (err error) {
	ctx, greeting, isTyped := command.Context(), "streamsql "+version(), isTerminal(command.InOrStdin())
	var connected client.Client
	switch {
	case isTyped && !isTerminal(command.OutOrStdout()):
		return errors.New("the shell needs a terminal for its output too; to send results elsewhere, pipe statements to it, or use streamsql run")
	case len(urls) > 0 && command.Flags().NFlag() > 0:
		return errors.New("these flags are only for a local shell; a server has its own, from streamsql serve")
	case len(urls) > 0:
		address, err := client.Parse(urls[0])
		if err != nil {
			return err
		}
		if connected, err = logIn(command, address); err != nil {
			return failed(err)
		}
		defer connected.Close()
		greeting += fmt.Sprintf(", as %s on %s", address.User, address)
	}
	if isTyped {
		err = repl.Run(ctx, command.InOrStdin().(*os.File), command.OutOrStdout().(*os.File), connected, f.options(command), greeting)
	} else {
		options := f.options(command)
		warn := options.Warn
		options.Warn = func(message string) { warn(escapeLines(message)) }
		err = repl.Pipe(ctx, connected, options)
	}
	if errors.As(err, new(repl.ClosingError)) {
		return unsaved{failed(err)}
	}
	return failed(err)
}

// escapeLines makes a server's message safe for a terminal.
func escapeLines(message string) string {
	lines := strings.Split(message, "\n")
	for i, line := range lines {
		lines[i] = diag.Escape(line)
	}
	return strings.Join(lines, "\n")
}

// logIn takes the password from the URL, or else from the environment, or else from the keyboard.
func logIn(command *cobra.Command, address client.Address) (_ client.Client, err error) {
	variable := server.PasswordVariable
	if address.User == "reader" {
		variable = server.ReaderPasswordVariable
	}
	if address.Password = cmp.Or(address.Password, os.Getenv(variable)); address.Password == "" {
		if !isTerminal(command.InOrStdin()) {
			return nil, fmt.Errorf("the user %s needs a password\nhint: set %s", diag.Excerpt(address.User), variable)
		}
		prompt := fmt.Sprintf("Password of %s on %s: ", diag.Excerpt(address.User), address)
		if address.Password, err = askPassword(command, prompt); err != nil {
			return nil, err
		}
	}
	return client.Connect(command.Context(), address)
}

// askPassword turns the echo off before it prompts. Ctrl-C and Ctrl-D give an error.
func askPassword(command *cobra.Command, prompt string) (string, error) {
	keyboard := command.InOrStdin().(*os.File)
	cooked, err := term.MakeRaw(int(keyboard.Fd()))
	if err != nil {
		return "", err
	}
	defer func() { _ = term.Restore(int(keyboard.Fd()), cooked) }() // It fails only if the terminal is gone.
	ctx, done := context.WithCancelCause(command.Context())
	typed := make(chan string, 1)
	go func() {
		password, err := term.NewTerminal(struct {
			io.Reader
			io.Writer
		}{keyboard, command.OutOrStdout()}, "").ReadPassword(prompt)
		if err != nil {
			done(errors.New("no password has been given"))
		} else {
			typed <- password
		}
	}()
	defer done(nil)
	select {
	case password := <-typed:
		return password, nil
	case <-ctx.Done():
		fmt.Fprint(command.OutOrStdout(), "\r\n")
		return "", context.Cause(ctx)
	}
}
