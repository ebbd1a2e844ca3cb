package streamsql

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/connector/schemes"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// DescribeState checks the checkpoints in a state folder and describes them, newest first. It changes
// nothing, and a run may be using the folder. If no run could resume from them, an error comes with
// the description. The description is for people, and its wording may change.
func DescribeState(dir string) (_ string, err error) {
	defer diag.Contain(&err)
	files, err := checkpoint.Inspect(dir, "engine", "run", "flags", "statements", "streams", "sinks")
	if err != nil {
		return "", public(err)
	}
	if len(files) == 0 {
		return diag.Escape(dir) + " has no checkpoint\n", nil
	}
	var page statePage
	for _, file := range files {
		if err := checkpoint.Catch(func() { page.checkpoint(file) }); err != nil {
			return page.String(), public(misuse("%s has rows that no release of streamsql writes", file.Name))
		}
	}
	switch {
	case slices.ContainsFunc(files, checkpoint.File.Newer):
		err = misuse("%s needs a later release of streamsql", dir)
	case !slices.ContainsFunc(files, func(file checkpoint.File) bool { return file.Fault == nil }):
		err = misuse("%s has no good checkpoint", dir)
	}
	return page.String(), public(err)
}

type statePage struct{ strings.Builder }

// line adds a line, on which users' text stays. An earlier release may have left a secret in it.
func (p *statePage) line(depth int, format string, args ...any) {
	p.WriteString(strings.Repeat("  ", depth) + diag.Escape(diag.Redact(fmt.Sprintf(format, args...))) + "\n")
}

func (p *statePage) checkpoint(stored checkpoint.File) {
	if p.Len() > 0 {
		p.line(0, "")
	}
	switch {
	case stored.Newer():
		p.line(0, "%s: too new: %v", stored.Name, stored.Fault)
		return
	case stored.Fault != nil:
		p.line(0, "%s: damaged: %v", stored.Name, stored.Fault)
		return
	}
	c := stored.Contents
	p.line(0, "%s: good; taken %s; %s in format %d", stored.Name, c.Taken.UTC().Format(time.RFC3339), memory.Size(stored.Bytes+c.SegmentBytes), c.Version)
	if c.Saved.Part("engine").Next() {
		p.engine(c)
		return
	}
	for r := c.Saved.Part("run"); r.Next(); {
		stage := "not finished"
		if r.Bool() {
			stage = "finished"
		}
		read, late, bad, _, _, written := r.Int(), r.Int(), r.Int(), r.Int(), r.Int(), r.Int()
		p.line(1, "%s; read %d rows (%d late, %d bad) and wrote %d", stage, read, late, bad, written)
	}
	var flags []string
	for r := c.Saved.Part("flags"); r.Next(); {
		if name, value := r.Text(), r.Text(); value != "false" {
			flags = append(flags, strings.TrimSuffix(name+" "+value, " true"))
		}
	}
	p.line(1, "flags: %s", strings.Join(flags, " "))
	for r := c.Saved.Part("streams"); r.Next(); {
		name, progress := r.Text(), r.Text()
		if r.Bool() {
			p.line(1, "stream %s: ended", name)
		} else {
			p.line(1, "stream %s: at %s", name, cmp.Or(progress, "its start"))
		}
	}
	for r := c.Saved.Part("sinks"); r.Next(); {
		uri, position := r.Text(), r.Text()
		p.line(1, "sink %s: %s", uri, schemes.DescribeSinkPosition(position))
	}
	p.state(c)
}

// state lists the statements, each with the sizes of its operators, and then the rest of the state.
func (p *statePage) state(c *checkpoint.Contents) {
	holders := holdersOf(c)
	for r := c.Saved.Part("statements"); r.Next(); {
		key := r.Text()
		p.line(1, "%s: %s", r.Text(), strings.Join(strings.Fields(r.Text()), " "))
		for _, operator := range holders[key] {
			p.size(2, operator)
		}
	}
	if len(holders[""]) > 0 {
		p.line(1, "outside the queries:")
	}
	for _, holder := range holders[""] {
		p.size(2, holder)
	}
}

// engine lists an engine's statements, each with the size of its queries' state, and then the rows that it stores.
func (p *statePage) engine(c *checkpoint.Contents) {
	p.line(1, "an engine's; what has changed since is in its log")
	var holders []checkpoint.Part
	jobs := map[int64]checkpoint.Part{}
	for _, part := range c.Parts {
		var place int64
		if _, err := fmt.Sscanf(part.Name, "job/%d:", &place); err == nil {
			jobs[place] = checkpoint.Part{Rows: jobs[place].Rows + part.Rows, Bytes: jobs[place].Bytes + part.Bytes}
		} else if path := strings.Split(part.Name, "/"); len(path) > 2 && (path[2] == "rows" || path[2] == "table" && path[len(path)-1] == "rows") {
			holders = append(holders, checkpoint.Part{Name: path[1], Rows: part.Rows, Bytes: part.Bytes})
		}
	}
	for r := c.Saved.Part("statements"); r.Next(); {
		serial, file, _, line, _, text := r.Int(), r.Text(), r.Text(), r.Int(), r.Int(), r.Text()
		p.line(1, "%s:%d: %.100s", file, line, strings.Join(strings.Fields(diag.Redact(text)), " "))
		state := checkpoint.Part{Name: "state"}
		for place := range int64(len(text)) { // A declaration's query goes by the place of its name.
			state.Rows, state.Bytes = state.Rows+jobs[serial+place].Rows, state.Bytes+jobs[serial+place].Bytes
		}
		if state.Rows > 0 {
			p.size(2, state)
		}
	}
	for _, holder := range holders {
		p.size(1, holder)
	}
}

func (p *statePage) size(depth int, part checkpoint.Part) {
	p.line(depth, "%s: %s saved; rows: %d", part.Name, memory.Size(part.Bytes), part.Rows)
}

// holdersOf adds up the parts of each operator, stream and table, under its statement's id. Format 1 does not
// tell that of the latter two, so they come under "". It leaves out the run's own bookkeeping.
func holdersOf(c *checkpoint.Contents) map[string][]checkpoint.Part {
	holders := map[string][]checkpoint.Part{}
	places := map[[2]string]int{}
	for _, part := range c.Parts {
		var key, name string
		switch path := strings.SplitN(part.Name, "/", 4); {
		case len(path) < 3:
			continue
		case path[0] != "query" && c.Version == 1:
			name = path[0] + " " + path[1]
		case path[0] != "query":
			key, _, _ = strings.Cut(path[1], ":")
			name = path[0]
		case strings.Contains(path[2], "#"):
			key, name = strings.TrimSuffix(path[1], ":sink"), path[2]
		case strings.HasPrefix(path[2], "unwritten"):
			key, name = strings.TrimSuffix(path[1], ":sink"), "results that wait their turn"
		default:
			continue
		}
		place, known := places[[2]string{key, name}]
		if !known {
			place, holders[key] = len(holders[key]), append(holders[key], checkpoint.Part{Name: name})
			places[[2]string{key, name}] = place
		}
		holders[key][place].Rows += part.Rows
		holders[key][place].Bytes += part.Bytes
	}
	return holders
}
