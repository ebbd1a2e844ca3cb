package exec

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// check aborts if an endpoint is malformed, or a name given with a URI is not in the script.
func (r *run) check() {
	var names []string
	readsStandard := false
	r.live = len(r.hubs) > 0
	for _, read := range r.readings() {
		names = append(names, strings.ToLower(read.schema.Name))
		for _, e := range read.endpoints {
			if scheme := r.schemeOf(e); scheme != nil {
				must(scheme.CheckSource(e, read.schema))
			} else if !strings.HasSuffix(e.URI, ".so") { // A library is an error only when it is opened.
				must(connector.Check(e, read.schema))
			}
			r.live = r.live || r.isLive(e) && read.used != nil
			if r.isLive(e) && read.isTable {
				must(diag.Errorf(e.Pos, "the table %s is read once, at the start, but this source never ends", read.schema.Name).
					WithHint("declare a STREAM, or a RELATION if its rows change"))
			}
			if e.URI == standard && read.used != nil {
				if readsStandard {
					must(diag.Errorf(e.Pos, "standard input can be read only once").WithHint("read it into one stream, and derive the others from that"))
				}
				readsStandard = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(r.Sources)) {
		if !slices.Contains(names, name) {
			must(diag.Errorf(diag.Pos{}, "there is no stream or table %s to read from a source", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, names)))
		}
	}
	for _, stream := range r.script.Streams {
		if stream.Timing == plan.ByFeeders && len(r.Sources[strings.ToLower(stream.Name)]) > 0 {
			must(diag.Errorf(stream.Pos, "%s takes its time from the query that feeds it, so it cannot also have a source", stream.Name).
				WithHint("declare it with ORDER BY a column"))
		}
		if stream.Lateness == plan.Forever {
			r.checkEnds(stream)
		}
	}
	r.checkSink(plan.Stdout)
	for _, query := range r.script.Queries {
		if query.Sink != "" {
			r.checkSink(query.Sink)
		}
		r.warnOfEndlessInput(query)
		r.warnOfEmptyFinal(query)
	}
	r.Skip = r.Skip || r.live && !r.Fail
}

// checkEnds aborts if a stream that is sorted as a whole gets rows from a source that never ends.
func (r *run) checkEnds(sorted *plan.Stream) {
	for _, stream := range r.upstream(&plan.Query{Inputs: []*plan.Stream{sorted}}) {
		if slices.ContainsFunc(r.streamReading(stream).endpoints, r.isLive) {
			must(diag.Errorf(sorted.Pos, "LATENESS UNBOUNDED gives no row of %s until its input ends, and the source of %s never does", sorted.Name, stream.Name).
				WithHint("declare the longest delay that a row may have, such as LATENESS 1 MINUTE"))
		}
	}
}

func (r *run) checkSink(name string) {
	e := r.sinkOf(name)
	if scheme := r.schemeOf(e); scheme != nil {
		must(scheme.CheckSink(e))
	} else {
		must(connector.CheckSink(e))
	}
}

// warnOfEmptyFinal warns that the final rows of a time window are those after it has emptied.
func (r *run) warnOfEmptyFinal(query *plan.Query) {
	if root, ok := query.Root.Op.(*plan.ToStream); !ok || root.Mode != plan.Final || r.StopAtEnd {
		return
	}
	for below := slices.Clone(query.Root.Inputs); len(below) > 0; below = below[1:] {
		switch op := below[0].Op.(type) {
		case *plan.ToStream:
			continue
		case *plan.Window:
			if op.Range > 0 {
				r.Warn(diag.Errorf(below[0].Pos, "time runs on after the input, so this window is empty when --final looks").
					WithHint("add --at-end stop for the rows at the last timestamp").Error())
				return
			}
		}
		below = append(below, below[0].Inputs...)
	}
}

// warnOfEndlessInput warns of the operators that may wait for ever on a source that never ends.
func (r *run) warnOfEndlessInput(query *plan.Query) {
	if !r.live {
		return
	}
	endless, _ := plan.Split(r.upstream(query), func(s *plan.Stream) bool { return slices.ContainsFunc(r.streamReading(s).endpoints, r.isLive) })
	silent := slices.IndexFunc(endless, func(s *plan.Stream) bool { return s.Timing == plan.ByField && s.IdleTimeout == 0 })
	warned := map[string]bool{}
	warn := func(warning *diag.Error) {
		if !warned[warning.Cause] {
			warned[warning.Cause] = true
			r.Warn(warning.Error())
		}
	}
	query.Root.Walk(func(n *plan.Node) {
		switch {
		case len(endless) > 0 && n.WaitsForEnd():
			warn(diag.Errorf(n.Pos, "this gives its result when its input ends, and %s never does", endless[0].Name).
				WithHint("use a window or GROUP BY … IDLE, and run without --final"))
		case silent >= 0 && n.WaitsForTime():
			warn(diag.Errorf(n.Pos, "this waits for later rows to move time, so it stalls while %s is silent", endless[silent].Name).
				WithHint("give the source WITH (idle_timeout = 10 SECONDS), or the like"))
		}
	})
}

// checkNotInput aborts if writing a sink would destroy a file that the script names as input.
func (r *run) checkNotInput(sink connector.Endpoint) {
	path := connector.SinkFile(sink)
	written, err := os.Stat(path)
	if path == "" || err != nil || !written.Mode().IsRegular() {
		return
	}
	inputs := slices.Clone(r.Scripts)
	for _, read := range r.readings() {
		for _, e := range read.endpoints {
			inputs = append(inputs, connector.Files(r.Disk, e)...)
		}
	}
	for _, input := range inputs {
		if info, err := r.Disk.Stat(input); err == nil && os.SameFile(info, written) {
			must(diag.Errorf(sink.Pos, "%s is an input of this run, so it cannot also be written", diag.Quote(sink.URI)).WithHint("write to another file"))
		}
	}
}
