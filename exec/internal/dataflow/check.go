package dataflow

import (
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Check aborts if an endpoint is malformed, or a name given with a URI is not in the script. It reports whether the
// script is live: some source never ends, or else rows are pushed into it.
func (p *Endpoints) Check(pushed bool) (live bool) {
	var names []string
	readsStandard := false
	live = pushed
	for _, read := range p.Readings() {
		names = append(names, strings.ToLower(read.Schema.Name))
		for _, e := range read.Endpoints {
			diag.Must(p.Schemes.Source(e).Check(read.Schema))
			live = live || p.IsLive(e) && read.Used != nil
			if p.IsLive(e) && read.IsTable {
				diag.Must(diag.Errorf(e.Pos, "the table %s is read once, at the start, but this source never ends", read.Schema.Name).
					WithHint("declare a STREAM, or a RELATION if its rows change"))
			}
			if e.URI == Standard && read.Used != nil {
				if readsStandard {
					diag.Must(diag.Errorf(e.Pos, "standard input can be read only once").WithHint("read it into one stream, and derive the others from that"))
				}
				readsStandard = true
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(p.Sources)) {
		if !slices.Contains(names, name) {
			diag.Must(diag.Errorf(diag.Pos{}, "there is no stream or table %s to read from a source", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, names)))
		}
	}
	for _, stream := range p.Script.Streams {
		if stream.Timing == plan.ByFeeders && len(p.Sources[strings.ToLower(stream.Name)]) > 0 {
			diag.Must(diag.Errorf(stream.Pos, "%s takes its time from the query that feeds it, so it cannot also have a source", stream.Name).
				WithHint("declare it with ORDER BY a column"))
		}
		if stream.Lateness == plan.Forever {
			p.checkEnds(stream)
		}
	}
	p.CheckSink(plan.Stdout)
	for _, query := range p.Script.Queries {
		if query.Sink != "" {
			p.CheckSink(query.Sink)
		}
		if live {
			p.warnOfEndlessInput(query)
		}
		p.warnOfEmptyFinal(query)
	}
	p.Skip = p.Skip || live && !p.Fail && p.canKeepRejects()
	return live
}

// checkEnds aborts if a stream that is sorted as a whole gets rows from a source that never ends.
func (p *Endpoints) checkEnds(sorted *plan.Stream) {
	for _, stream := range p.upstream(&plan.Query{Inputs: []*plan.Stream{sorted}}) {
		if slices.ContainsFunc(p.StreamReading(stream).Endpoints, p.IsLive) {
			diag.Must(diag.Errorf(sorted.Pos, "LATENESS UNBOUNDED gives no row of %s until its input ends, and the source of %s never does", sorted.Name, stream.Name).
				WithHint("declare the longest delay that a row may have, such as LATENESS 1 MINUTE"))
		}
	}
}

// CheckSink aborts if the sink with a query's Sink name is malformed.
func (p *Endpoints) CheckSink(name string) { diag.Must(p.Schemes.Sink(p.SinkOf(name)).Check()) }

// warnOfEmptyFinal warns that the final rows of a time window are those after it has emptied.
func (p *Endpoints) warnOfEmptyFinal(query *plan.Query) {
	if root, ok := query.Root.Op.(*plan.ToStream); !ok || root.Mode != plan.Final || p.StopAtEnd {
		return
	}
	for below := slices.Clone(query.Root.Inputs); len(below) > 0; below = below[1:] {
		switch op := below[0].Op.(type) {
		case *plan.ToStream:
			continue
		case *plan.Window:
			if op.Range > 0 {
				p.Warn(diag.Errorf(below[0].Pos, "time runs on after the input, so this window is empty when --final looks").
					WithHint("add --at-end stop for the rows at the last timestamp").Error())
				return
			}
		}
		below = append(below, below[0].Inputs...)
	}
}

// warnOfEndlessInput warns of an operator that would wait for ever on a source that never ends.
func (p *Endpoints) warnOfEndlessInput(query *plan.Query) {
	endless, _ := plan.Split(p.upstream(query), func(s *plan.Stream) bool { return slices.ContainsFunc(p.sourcesOf(s), p.IsLive) })
	query.Root.Walk(func(n *plan.Node) {
		if len(endless) > 0 && n.WaitsForEnd() {
			p.Warn(diag.Errorf(n.Pos, "this gives its result when its input ends, and %s never does", endless[0].Name).
				WithHint("use a window or GROUP BY … IDLE, and run without --final").Error())
			endless = nil
		}
	})
}

// CheckNotInput aborts if writing a sink would destroy a file that the script names as input.
func (p *Endpoints) CheckNotInput(sink connector.Endpoint) {
	path := p.Schemes.Sink(sink).Path
	written, err := os.Stat(path)
	if path == "" || err != nil || !written.Mode().IsRegular() {
		return
	}
	inputs := slices.Clone(p.Scripts)
	for _, read := range p.Readings() {
		for _, e := range read.Endpoints {
			inputs = append(inputs, p.Schemes.Source(e).Files(p.Disk)...)
		}
	}
	for _, input := range inputs {
		if info, err := p.Disk.Stat(input); err == nil && os.SameFile(info, written) {
			diag.Must(diag.Errorf(sink.Pos, "%s is an input of this run, so it cannot also be written", diag.Quote(sink.URI)).WithHint("write to another file"))
		}
	}
}
