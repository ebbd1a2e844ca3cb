package main

import (
	"fmt"
	"path/filepath"

	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

// standardQuery is the name of a script in testdata/nexmark/standard.
type standardQuery string

func standardQueries() []standardQuery {
	queries := make([]standardQuery, 23)
	for number := range queries {
		queries[number] = standardQuery(fmt.Sprint("q", number))
	}
	return queries
}

// standardData is the input on which the targets for the standard queries are set.
func (b *bench) standardData() nexmark.Config {
	return nexmark.Config{Schema: nexmark.Standard, Events: b.scaled(2_000_000)}
}

// standardSample is a fortieth of standardData. Its events are further apart, so that it spans several windows.
func (b *bench) standardSample() nexmark.Config {
	events := max(b.scaled(50_000), 10_000)
	return nexmark.Config{Schema: nexmark.Standard, Events: events, Rate: events / 50}
}

// standard returns the job that runs a query on the files of a folder.
func (b *bench) standard(q standardQuery, folder string) job {
	j := b.engine(b.script("standard", string(q))).reading(folder, "person", "auction", "bid")
	switch q {
	case "q12":
		return j.with("--source", "arriving="+filepath.Join(folder, "bid.csv"))
	case "q13":
		return j.reading(folder, "side")
	}
	return j
}
