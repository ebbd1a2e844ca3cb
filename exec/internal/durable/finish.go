package durable

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/dataflow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

// Pause takes the job's last checkpoint. A sink that the next run cuts back to it gets the tail afresh then. Any other
// keeps its tail, so the checkpoint is stored only when it can list that.
func (c *Checkpointer) Pause() {
	_, keeping := plan.Split(c.Outputs.Sinks, c.isCutBack)
	if len(keeping) == 0 {
		c.checkpointNow()
	} else {
		c.awaitStored()
		c.unfinished = c.draft(false, false, c.isCutBack)
	}
	c.hasPaused = true
	for _, query := range c.Script.Queries {
		for _, tail := range c.Outputs.Tails(query) {
			if slices.Contains(keeping, tail.Sink) {
				tail.Begin()
			}
		}
	}
}

func (c *Checkpointer) isCutBack(s *dataflow.Sink) bool {
	return c.Schemes.Sink(s.Endpoint).Path != "" && c.Schemes.Sink(s.Endpoint).IsExact() && !c.Outputs.Supply(s).Appends(s.Endpoint)
}

// MayEnd implements dataflow.Recovery.
func (*Checkpointer) MayEnd() bool { return true }

// Finish notes that the run has finished, which needs none of its state. A run that has finished
// opens no sink, so one whose rows a crash could keep from their commit gets a checkpoint before that.
func (c *Checkpointer) Finish() {
	if c.snapshot != nil && !c.hasPaused && !slices.ContainsFunc(c.Outputs.Sinks, awaitsCommit) {
		c.snapshot.Abandon()
	}
	switch c.awaitStored(); {
	case c.unfinished != nil:
		c.Outputs.EndTails()
		c.Flush()
		c.store(c.unfinished)
	case c.hasPaused:
	case slices.ContainsFunc(c.Outputs.Sinks, holdsRows):
		c.takeCheckpoint(false)
		c.awaitStored()
		fallthrough
	default:
		c.takeCheckpoint(true)
	}
	c.awaitStored()
}

// awaitsCommit reports whether a sink that has been marked has to hear of that checkpoint.
func awaitsCommit(s *dataflow.Sink) bool {
	_, isDurable := s.Output.(connector.Durable)
	_, isBytes := s.Output.(*bytestream.Sink)
	return isDurable && !isBytes
}

// checkFinished aborts if the files of a run that has finished have rows that it did not read.
func (c *Checkpointer) checkFinished() {
	if saved := c.from.Read("files"); saved.Next() && c.tablesSum != 0 && c.tablesSum != saved.Int() {
		diag.Must(diag.Errorf(diag.Pos{}, "the run in %s has finished, but a file that it read as a table has changed", diag.Quote(c.State)).
			WithHint("start afresh with an empty state folder; to go on from run to run, declare a STREAM and give --at-end stop"))
	}
	for _, stream := range c.Script.Streams {
		read, scope := c.StreamReading(stream), c.streamScope(c.from, stream)
		if read.Used == nil || !scope.Read("sources").Next() {
			continue
		}
		c.checkSources(stream, len(read.Endpoints))
		for i, e := range read.Endpoints {
			from, settings := c.Schemes.Source(e), c.ReadSettings()
			if from.Live || !from.IsResumable() || len(from.Files(c.Disk)) == 0 {
				continue
			}
			settings.Marks, settings.Resume, settings.Warn = true, source.ReadMarks(scope.Read(fmt.Sprint("source", i+1))).List(), nil
			if change := c.changeTo(from, read.Schema, settings); change != "" {
				diag.Must(diag.Errorf(e.Pos, "the run in %s has finished, but %s", diag.Quote(c.State), change).
					WithHint("its windows are closed, so start afresh with an empty state folder; with --at-end stop, each run goes on from the one before"))
			}
		}
	}
}

// sumOfTables returns a checksum of the names and sizes of the files that tables are read from, or 0 if there are none.
func (c *Checkpointer) sumOfTables() int64 {
	var sum uint32
	for _, read := range c.Readings() {
		for i := 0; read.IsTable && read.Used != nil && i < len(read.Endpoints); i++ {
			for _, path := range c.Schemes.Source(read.Endpoints[i]).Files(c.Disk) {
				if info, err := c.Disk.Stat(path); err == nil && info.Mode().IsRegular() {
					sum += crc32.ChecksumIEEE(fmt.Append(nil, info.Name(), " ", info.Size()))
				}
			}
		}
	}
	return int64(sum)
}

// changeTo says how a source differs from what has been read of it, if it does.
func (c *Checkpointer) changeTo(from *connector.Readable, schema connector.Schema, settings connector.Settings) string {
	readers, err := from.Readers(c.Env.Context, schema, settings)
	for _, reader := range readers {
		defer reader.Close()
	}
	for i := 0; i < len(readers) && (err == nil || errors.Is(err, io.EOF)); i++ {
		var chunk *connector.Chunk
		if chunk, err = readers[i].Next(c.Env.Context); err == nil {
			return diag.Quote(chunk.File) + " has rows that it did not read"
		}
	}
	if diag.Must(c.Env.Context.Err()); err == nil || errors.Is(err, io.EOF) {
		return ""
	}
	return "the files of " + diag.Quote(from.URI) + " are no longer those that it read"
}
