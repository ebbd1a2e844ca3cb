package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

const duckDBPackage = "duckdb-cli=1.5.1"

//go:embed peers/duckdb.sql
var duckDBQueries string

// duckDB returns a job that runs the SQL given as one more argument.
func (b *bench) duckDB(ctx context.Context) (runner job, version string, err error) {
	program := b.duckdb
	if program == "" {
		prefix, err := b.install(ctx, duckDBPackage)
		if err != nil {
			return nil, "", err
		}
		program = filepath.Join(prefix, "bin", "duckdb")
	}
	banner, err := b.answer(ctx, job{program, "--version"})
	version, _, _ = strings.Cut(strings.TrimPrefix(strings.TrimSpace(banner), "v"), " ")
	return job{program, "-init", os.DevNull, "-c"}, version, err
}

// duckDBPeer races DuckDB to each query's final answer, from CSV files to a CSV file.
func (b *bench) duckDBPeer(ctx context.Context, folder string) (peer, error) {
	runner, version, err := b.duckDB(ctx)
	if err != nil {
		return peer{}, err
	}
	race := func(ctx context.Context, q standardQuery) (heat, error) {
		preamble, query, err := b.translate(sections(duckDBQueries), q)
		if err != nil {
			return heat{}, err
		}
		rival := runner.with(fmt.Sprintf("SET file_search_path = '%s';\n%s\nCOPY (%s) TO '/dev/stdout' (FORMAT csv, HEADER false);",
			inSQLString(folder), preamble, query))
		runs, err := b.raceToSameRows(ctx, b.heatRepeats(), rival, b.standard(q, folder).with("--final", "--no-header"))
		if err != nil {
			return heat{}, err
		}
		return heat{query: q, theirs: runs[0], ours: runs[1]}, nil
	}
	return peer{
		name: "DuckDB", version: version, race: race,
		task:      "the final answer, from CSV files to a CSV file",
		leastMean: 4, leastEach: 1.5,
	}, nil
}
