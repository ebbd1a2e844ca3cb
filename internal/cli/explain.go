package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/planview"
)

func explainCommand() *cobra.Command {
	flags, form := new(runFlags), planview.Text
	command := flags.command("explain", "Check scripts and print their plans, without running them", func(command *cobra.Command, scripts []streamsql.Script) error {
		plan, err := streamsql.Plan(command.Context(), flags.options(command), scripts...)
		if err == nil {
			_, err = io.WriteString(command.OutOrStdout(), form.Plan(plan))
		}
		return failed(err)
	})
	command.Flags().Func("as", "print the plans as `text|mermaid|json` (default text)",
		choice(&form, []string{"text", "mermaid", "json"}, planview.Text, planview.Mermaid, planview.JSON))
	return command
}
