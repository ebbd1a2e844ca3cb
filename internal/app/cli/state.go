package cli

import (
	"cmp"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql"
)

func stateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "state DIR",
		Short: "Check the checkpoints in a state folder, and show what they hold",
		RunE: func(command *cobra.Command, dirs []string) error {
			if len(dirs) != 1 {
				return errors.New("give one folder, the one that run --state was given")
			}
			text, fault := streamsql.DescribeState(dirs[0])
			_, err := io.WriteString(command.OutOrStdout(), text)
			return failed(cmp.Or(fault, err))
		},
	}
}
