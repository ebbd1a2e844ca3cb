package cli

import (
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/parser"
)

func fmtCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "fmt [FILE]",
		Short: "Print a script, or standard input, in one layout",
		RunE: func(command *cobra.Command, paths []string) error {
			if len(paths) > 1 {
				return errors.New("give one script")
			}
			name, from := "<stdin>", command.InOrStdin()
			if len(paths) == 1 {
				file, err := os.Open(paths[0])
				if err != nil {
					return failed(err)
				}
				defer file.Close()
				name, from = paths[0], file
			}
			const pastLargest = 16<<20 + 1
			text, err := io.ReadAll(io.LimitReader(from, pastLargest))
			if err != nil {
				return failed(err)
			}
			formatted, err := parser.Format(parser.Script{Name: name, Text: string(text)}, parser.Limits{})
			if err == nil {
				_, err = io.WriteString(command.OutOrStdout(), formatted)
			}
			return failed(err)
		},
	}
}
