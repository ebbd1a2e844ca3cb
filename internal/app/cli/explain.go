package cli

import (
	"cmp"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/distributed"
	"github.com/streamsql/streamsql/internal/app/flagvalue"
	"github.com/streamsql/streamsql/internal/app/planview"
)

func explainCommand() *cobra.Command {
	flags, form, inStages := new(runFlags), planview.Text, false
	command := flags.command("explain", "Check scripts and print their plans, without running them", func(command *cobra.Command, scripts []streamsql.Script) error {
		if inStages && form != planview.Text {
			return errors.New("--distributed prints only text, so it cannot go with --as")
		} else if inStages {
			return failed(explainStages(command, flags, scripts))
		}
		plan, err := streamsql.Plan(command.Context(), flags.options(command), scripts...)
		if err == nil {
			_, err = io.WriteString(command.OutOrStdout(), form.Plan(plan))
		}
		return failed(err)
	})
	command.Flags().Func("as", "print the plans as `text|mermaid|json` (default text)",
		flagvalue.Choice(&form, []string{"text", "mermaid", "json"}, planview.Text, planview.Mermaid, planview.JSON))
	command.Flags().BoolVar(&inStages, "distributed", false, "print the stages that streamsql-beam would run, or why it could not")
	return command
}

func explainStages(command *cobra.Command, flags *runFlags, scripts []streamsql.Script) error {
	options := flags.options(command)
	options.Format, options.Sinks["stdout"] = flags.Format, cmp.Or(options.Sinks["stdout"], "-")
	job, err := distributed.Plan(command.Context(), options, distributed.Tuning{}, scripts...)
	if err == nil {
		_, err = io.WriteString(command.OutOrStdout(), job.Explain())
	}
	return err
}
