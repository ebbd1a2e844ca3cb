package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/internal/app/flagvalue"
	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

func genCommand() *cobra.Command {
	var config nexmark.Config
	var folder string
	auction := &cobra.Command{
		Use:   "nexmark --events N --out DIR",
		Short: "Write the NEXMark auction as person.csv, auction.csv and bid.csv",
		Long:  "Write the NEXMark auction as person.csv, auction.csv and bid.csv.\nThe standard schema also has the table side.csv.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.Events == 0 || folder == "" {
				return errors.New("give the number of events and a folder: --events N --out DIR")
			}
			if _, err := nexmark.Streams(config); err != nil {
				return err
			}
			return failed(nexmark.WriteFiles(command.Context(), folder, config))
		},
	}
	flags := auction.Flags()
	flags.SortFlags = false
	flags.Func("events", "write `N` events in all", flagvalue.Count(&config.Events))
	flags.StringVar(&folder, "out", "", "write them in `DIR`")
	flags.Uint64Var(&config.Seed, "seed", nexmark.DefaultSeed, "the same `S` gives the same files")
	flags.Func("rate", "give `R` events to each second of their timestamps (default 10000)", flagvalue.Count(&config.Rate))
	schemas := []string{nexmark.Standard, nexmark.StreamMill}
	flags.Func("schema", "use the columns of `standard|streammill` (default standard)", flagvalue.Choice(&config.Schema, schemas, schemas...))

	gen := &cobra.Command{
		Use: "gen", Short: "Generate data", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return errors.New("say what to generate: gen nexmark") },
	}
	gen.AddCommand(auction)
	return gen
}
