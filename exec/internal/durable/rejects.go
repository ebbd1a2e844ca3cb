package durable

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format/rejects"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// markRejects saves the end of the state folder's file of skipped rows.
func (c *Checkpointer) markRejects(to checkpoint.Scope) {
	if c.RejectsFile != nil {
		end, err := c.RejectsFile.Mark()
		diag.Must(err)
		to.Write("rejects").Int(end.Size).Int(int64(end.Sum)).End()
	}
}

// rewindRejects takes from that file the rows since the checkpoint that will be read again. Those of a source such as a
// socket stay, since the file is all that is left of them.
func (c *Checkpointer) rewindRejects() {
	var mark rejects.Mark
	isKnown := !c.resumes
	c.restoring(func() {
		saved := c.from.Read("rejects")
		if isKnown = saved.Next(); isKnown {
			mark = rejects.Mark{Size: saved.Int(), Sum: uint32(saved.Int())}
		}
	})
	if c.RejectsFile == nil || !isKnown {
		return
	}
	comesAgain := map[string]bool{"": true} // A computed row has no stream, and needs them all.
	note := func(name string, read dataflow.Reading) {
		isLost := slices.ContainsFunc(read.Endpoints, func(e connector.Endpoint) bool { return !c.Schemes.Source(e).IsResumable() })
		if read.Used != nil {
			comesAgain[diag.Redact(name)], comesAgain[""] = !isLost, comesAgain[""] && !isLost
		}
	}
	for _, stream := range c.Script.Streams {
		note(stream.Name, c.StreamReading(stream))
	}
	for _, table := range c.Script.Tables {
		note(table.Name, c.TableReading(table))
	}
	diag.Must(c.RejectsFile.Rewind(mark, func(stream string) bool { return comesAgain[stream] }))
}
