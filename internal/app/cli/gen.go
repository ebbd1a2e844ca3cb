package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/streamsql/streamsql/internal/app/flagvalue"
	"github.com/streamsql/streamsql/internal/connector/linearroad"
	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

func genCommand() *cobra.Command {
	gen := &cobra.Command{
		Use: "gen", Short: "Generate data", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return errors.New("say what to generate: gen nexmark or gen linearroad")
		},
	}
	gen.AddCommand(nexmarkCommand(), linearRoadCommand())
	return gen
}

func nexmarkCommand() *cobra.Command {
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
	return auction
}

func linearRoadCommand() *cobra.Command {
	var config linearroad.Config
	var folder string
	road := &cobra.Command{
		Use:   "linearroad --expressways L --out DIR",
		Short: "Write the traffic of Linear Road as input.csv and toll_history.csv",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if config.Expressways == 0 || folder == "" {
				return errors.New("give the number of expressways and a folder: --expressways L --out DIR")
			}
			if err := config.Check(); err != nil {
				return err
			}
			return failed(linearroad.WriteFiles(command.Context(), folder, config))
		},
	}
	flags := road.Flags()
	flags.SortFlags = false
	flags.Func("expressways", "simulate `L` expressways", flagvalue.Count(&config.Expressways))
	flags.StringVar(&folder, "out", "", "write the files in `DIR`")
	flags.Uint64Var(&config.Seed, "seed", linearroad.DefaultSeed, "the same `S` gives the same files")
	flags.Func("skip", "leave out the first `M` of the 180 minutes", flagvalue.Count(&config.Skip))
	flags.Func("minutes", "write only `M` minutes (default all that are left)", flagvalue.Count(&config.Minutes))
	return road
}
