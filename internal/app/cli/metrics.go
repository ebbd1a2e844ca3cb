package cli

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql"
)

// exposition is a page in Prometheus's text format, version 0.0.4.
type exposition struct {
	strings.Builder
	name string // of the family that is being written
}

func metricsPage(status streamsql.Status) string {
	page := new(exposition)
	for _, counter := range []struct {
		name, help string
		rows       int64
	}{
		{"read", "Rows read from all sources.", status.Read},
		{"used", "Rows read and not skipped.", status.Used},
		{"late", "Rows skipped because they came too late.", status.Late},
		{"bad", "Rows skipped because they could not be read or made an expression fail.", status.Bad},
		{"overlap", "Rows dropped after a THEN because they had been read before it.", status.Overlap},
		{"dropped", "Rows that a query computed and that were then skipped.", status.Dropped},
		{"written", "Rows written to all sinks.", status.Written},
	} {
		page.family("rows_"+counter.name+"_total", "counter", counter.help)
		page.sample(float64(counter.rows))
	}
	if status.Done >= 0 {
		page.family("input_done_ratio", "gauge", "The share of the input that has been read.")
		page.sample(status.Done)
	}
	page.family("stream_progress", "gauge", "The time that no later row can be before, in seconds since 1970 or as a row's number.")
	for _, stream := range status.Streams {
		page.sample(stream.Seconds, label("stream", stream.Name))
	}
	page.queries(status.Queries)
	return page.String()
}

func (e *exposition) queries(queries []streamsql.QueryStatus) {
	// Two queries can have one place, as two -e flags do, so each has its number too.
	labels := func(i int) string { return label("query", strconv.Itoa(i+1)) + "," + label("place", queries[i].Place) }
	e.family("query_rows_total", "counter", "Rows that the query has given.")
	for i, query := range queries {
		e.sample(float64(query.Written), labels(i))
	}
	e.family("query_state_bytes", "gauge", "The memory that the query's windows, joins and groups hold.")
	for i, query := range queries {
		e.sample(float64(query.StateBytes), labels(i))
	}
	e.family("query_waits_for", "gauge", "1 for the query's input that is furthest behind.")
	for i, query := range queries {
		if query.WaitsFor != "" {
			e.sample(1, labels(i), label("stream", query.WaitsFor))
		}
	}
}

func (e *exposition) family(name, kind, help string) {
	e.name = "streamsql_" + name
	fmt.Fprintf(e, "# HELP %s %s\n# TYPE %[1]s %[3]s\n", e.name, help, kind)
}

func (e *exposition) sample(value float64, labels ...string) {
	e.WriteString(e.name)
	if len(labels) > 0 {
		e.WriteString("{" + strings.Join(labels, ",") + "}")
	}
	e.WriteString(" " + strconv.FormatFloat(value, 'f', -1, 64) + "\n")
}

func label(name, value string) string {
	return name + `="` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(value, "\uFFFD")) + `"`
}
