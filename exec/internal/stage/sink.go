package stage

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// eachGroup stands in a file's name for the number of the key group that writes it.
const eachGroup = "*"

func (r submission) isFileOfEachGroup(e connector.Endpoint) bool {
	return r.Schemes.Sink(e).Path != "" && strings.Contains(e.URI, eachGroup)
}

// sinkOfGroup returns what one key group writes to.
func (r submission) sinkOfGroup(e connector.Endpoint, group int) connector.Endpoint {
	if r.isFileOfEachGroup(e) {
		e.URI = strings.ReplaceAll(e.URI, eachGroup, fmt.Sprintf("%04d", group))
	}
	return e
}

// patternOfAnyGroup matches a sink's file, whichever key group wrote it.
func patternOfAnyGroup(path string) string {
	return strings.Join(plan.Map(strings.Split(path, eachGroup), disk.LiteralPattern), "[0-9][0-9][0-9][0-9]")
}

// checkSinkFiles aborts if a file would have two writers, or would seem to be of a set that it is left over from.
func (d *distributed) checkSinkFiles(r submission, groups func(*plan.Stage) int) {
	d.planSinks(r)
	written := map[string]bool{}
	for _, stage := range d.stages.Stages {
		for _, write := range stage.Writes {
			e := r.Outputs.Sinks[write.Sink].Endpoint
			if r.Schemes.Sink(e).Path == "" {
				continue
			}
			if connector.Finite.Appends(e) {
				diag.Must(diag.Errorf(e.Pos, "a distributed job cannot append to %s, since work that is retried would repeat its rows", diag.Quote(e.URI)).
					WithHint("remove the option append, and write to new names"))
			}
			var own []string
			for group := range groups(stage) {
				path := r.Schemes.Sink(r.sinkOfGroup(e, group)).Path
				if written[path] {
					diag.Must(diag.Errorf(e.Pos, "two sinks would write %s", path).WithHint("give them names that no key group's number makes the same"))
				}
				r.CheckNotInput(r.sinkOfGroup(e, group))
				written[path], own = true, append(own, path)
			}
			found, _ := filepath.Glob(patternOfAnyGroup(r.Schemes.Sink(e).Path))
			if at := slices.IndexFunc(found, func(path string) bool { return !slices.Contains(own, path) }); at >= 0 {
				diag.Must(diag.Errorf(e.Pos, "%s would be taken for a part of %s, but this job writes only %d of those", found[at], diag.Quote(e.URI), len(own)).
					WithHint("remove the files of the earlier job, or write to other names"))
			}
		}
	}
}
