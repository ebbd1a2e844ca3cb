package decode

import (
	"errors"
	"io"
)

// Place is a point between two blocks of a file. The zero Place is the file's start.
type Place struct {
	Offset  int64  // the bytes before it: those of a byte-order mark as they are, and the others as UTF-8
	Line    int64  // on which the next block starts
	InArray bool   // it is inside the array that holds the records
	Unended bool   // only the end of the file ended the record before it
	History string // what the records before it have settled, from Chunk.History
}

// Skipper is a source that may have a quicker way past bytes than to read them.
type Skipper interface {
	// Skip passes over n bytes. It returns io.EOF if there are fewer.
	Skip(n int64) error
}

// Skip passes over n bytes of any source, as a Skipper does.
func Skip(source io.Reader, n int64) error {
	if skipper, ok := source.(Skipper); ok {
		return skipper.Skip(n)
	}
	_, err := io.CopyN(io.Discard, source, n)
	return err
}

// Place returns the place after the last block. Like every line that an Input gives, its Line does
// not count the lines of the blocks.
func (in *Input) Place() Place {
	values, _ := in.Splitter.(ArraySplitter)
	return Place{Offset: in.Offset, Line: in.Layout.firstLine, InArray: values != nil && values.InArray(), Unended: in.unended}
}

// IsTranscoded reports whether the offset of a Place is other than a count of the source's bytes.
func (in *Input) IsTranscoded() bool { return in.Layout.transcoded }

// StartAt makes the first block start at a place that an earlier Input of the same file came to.
// The start of the file is still read, for what it says about the records.
func (in *Input) StartAt(place Place) { in.from = place }

// moveOn goes from the first record to in.from.
func (in *Input) moveOn() *Fault {
	from := in.from
	if from.Offset < in.Offset { // The header has come since, after lines that were taken for bad records.
		return nil
	}
	if err := in.Layout.history.restore(from.History); err != nil {
		return Faultf("use the release that wrote it", "the file's position in the checkpoint is malformed")
	}
	in.Layout.firstLine = from.Line
	held := min(from.Offset-in.Offset, int64(len(in.Pending)))
	if unread := from.Offset - in.Offset - held; unread > 0 {
		if in.Err == nil {
			in.Err = Skip(in.source, unread)
		}
		if fault, ok := errors.AsType[*Fault](in.Err); ok {
			return fault
		}
		if errors.Is(in.Err, io.EOF) {
			return Faultf("restore the file, or start afresh", "the file ends before the place that the checkpoint had reached")
		}
		if in.Err != nil {
			return &Fault{Cause: in.Err.Error()}
		}
	}
	in.Pending, in.Offset = in.Pending[held:], from.Offset
	if values, ok := in.Splitter.(ArraySplitter); ok {
		values.Resume(from.InArray)
	}
	if from.Unended && in.Has(1) {
		return in.passLateLineEnd()
	}
	return nil
}

// passLateLineEnd is for a file that has grown after a last record with no end. That record has been
// given, so nothing but its end may follow.
func (in *Input) passLateLineEnd() *Fault {
	if !in.Layout.FreeForm {
		in.Layout.firstLine-- // It was counted as if it had ended.
		if in.skipPrefix("\n") || in.skipPrefix("\r\n") {
			return nil
		}
	}
	return Faultf("start afresh; a file that is still being written needs follow = true",
		"this record was unfinished when it was read, and has grown since")
}
