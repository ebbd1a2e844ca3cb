package file

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/format/decode"
)

const (
	mostOpenFiles = 64 // of a partitioned source
	mostWorkers   = 16 // More would only wait for their turn to read.
)

// newReaders returns one reader for all files, or one for each.
func newReaders(ctx context.Context, p *bytestream.Source, files []sourceFile, settings connector.Settings) []*fileReader {
	partitions := 1
	if p.Partitioned {
		partitions = len(files)
	}
	config := p.ConfigFor(partitions, false, settings)
	workers := min(max(settings.Workers, 1), mostWorkers)
	decoders := make(chan *decode.Decoder, workers)
	for range workers {
		decoders <- nil
	}
	// What a resumed run reads is not all that there is to judge by.
	unfinished := new(atomic.Int64)
	unfinished.Store(int64(partitions + len(settings.Resume)))
	readers := make([]*fileReader, partitions)
	for i := range readers {
		r := &fileReader{
			unfinished: unfinished, config: config, decoders: decoders, files: files, grows: settings.Grows, warn: settings.Warner(),
			keepOpen: partitions <= mostOpenFiles, spareWorkers: max(workers/partitions, 1) - 1,
		}
		if p.Partitioned {
			r.files = files[i : i+1]
		}
		if settings.Interrupt != nil && slices.ContainsFunc(r.files, sourceFile.isLive) {
			r.gate = &pipeGate{interrupt: settings.Interrupt}
		}
		own := r.files
		r.total = sync.OnceValue(func() int64 { return storedSize(own) })
		depth := max(4*workers/partitions, 2)
		if !r.keepOpen {
			depth = 1 // Decoding ahead would double the memory of all those partitions.
		}
		r.idle, r.ordered = make(chan *decodeJob, depth), make(chan *decodeJob, depth)
		for range depth {
			r.idle <- &decodeJob{done: make(chan struct{}, 1)}
		}
		r.ctx, r.cancel = context.WithCancel(ctx)
		readers[i] = r
	}
	return readers
}

// decodeJob is one block on its way from a worker to the caller of Next.
type decodeJob struct {
	chunk     connector.Chunk
	startFile bool         // it is the first of its file
	lines     int64        // that its block ends
	stored    int64        // the bytes of all files that had been read with its block
	position  filePosition // after its block, if the reader has a marker
	mayGrow   bool         // it is one record with no end, the last of the last file, which has been written to lately
	err       error
	done      chan struct{} // receives when the fields above are set
}

// fileReader reads files one after the other. Its workers take turns to read a block, and decode
// their blocks at the same time. A fixed set of jobs goes round from idle to ordered and back,
// which bounds the memory and keeps the order.
type fileReader struct {
	ctx           context.Context
	cancel        context.CancelFunc
	config        *decode.Config
	keepOpen      bool
	decoders      chan *decode.Decoder // shared by the partitions; nil for one not made yet
	idle, ordered chan *decodeJob
	total         func() int64
	unfinished    *atomic.Int64 // the partitions that have not ended
	position      atomic.Int64
	spinning      atomic.Bool // a worker is waiting for its turn, awake
	marker        *fileMarker // nil unless chunks have positions
	grows         bool
	warn          func(string)
	gate          *pipeGate // nil unless some file is a pipe

	// These belong to the worker whose turn it is.
	turn         sync.Mutex
	files        []sourceFile  // those not finished
	input        *decode.Input // of files[0], once it is begun
	before       *decode.Input // of the last file that has ended
	closeInput   func()
	stored       int64 // the bytes read from the files as they are stored
	spareWorkers int
	ended        bool

	// These belong to the caller of Next.
	started   bool
	job       *decodeJob       // taken from ordered
	unended   *connector.Chunk // of job, kept back by ErrUnended
	delivered bool             // job has been waited for
	lines     int64            // in the current file, before job
	err       error
}

func (r *fileReader) Next(ctx context.Context) (*connector.Chunk, error) {
	if !r.started {
		r.started = true
		go r.work()
	}
	if chunk := r.unended; chunk != nil {
		if r.unended = nil; len(chunk.Bad) == 0 {
			return chunk, nil
		}
		r.warn(fmt.Sprintf("%s:%d: the last record is unfinished, so it is left for the next run", diag.Escape(chunk.File), chunk.Bad[0].Line))
	}
	for r.err == nil {
		if err := r.await(ctx); err != nil {
			return nil, err
		}
		chunk := r.place(r.job)
		switch {
		case r.err != nil || len(chunk.Lines)+len(chunk.Bad) == 0:
		case r.job.mayGrow:
			r.unended = chunk
			return nil, connector.ErrUnended
		default:
			return chunk, nil
		}
	}
	return nil, r.err
}

// await moves r.job on to the next block and waits until it is decoded. It loses nothing if it is
// interrupted.
func (r *fileReader) await(ctx context.Context) error {
	if r.delivered {
		r.idle <- r.job
		r.job, r.delivered = nil, false
	}
	for ctx.Err() == nil && r.ctx.Err() == nil {
		ordered, done, interrupt := r.ordered, chan struct{}(nil), (<-chan struct{})(nil)
		if r.job != nil {
			ordered, done = nil, r.job.done
		} else if r.gate != nil && len(ordered) == 0 {
			interrupt = r.gate.interrupt
		}
		select {
		case r.job = <-ordered:
		case <-done:
			r.delivered = true
			return nil
		case <-interrupt:
			if r.isEmpty() {
				return connector.ErrInterrupted
			}
		case <-ctx.Done():
		case <-r.ctx.Done():
		}
	}
	return cmp.Or(ctx.Err(), r.ctx.Err())
}

// place turns a job's lines into those of its file, which no worker could know, and sets r.err if
// the job ends the input.
func (r *fileReader) place(job *decodeJob) *connector.Chunk {
	if job.startFile {
		r.lines = 0
	}
	r.position.Store(job.stored)
	chunk := &job.chunk
	if r.err = job.err; r.err != nil {
		if r.gate != nil && r.gate.isCut.Load() {
			r.err = connector.ErrInterrupted
		} else if fault, ok := errors.AsType[*decode.Fault](r.err); ok {
			r.err = faultAt(chunk.File, r.lines+fault.Line, fault)
		} else if errors.Is(r.err, io.EOF) && r.unfinished.Add(-1) == 0 {
			r.config.Warn.Finish()
		}
		return chunk
	}
	bytestream.ShiftLines(chunk, r.lines)
	r.lines += job.lines
	if r.marker != nil {
		job.position.place.Line += r.lines
		job.position.place.History = chunk.History
		chunk.Position = job.position.encode()
	}
	return chunk
}

func faultAt(file string, line int64, fault *decode.Fault) error {
	return &diag.Error{Cause: fmt.Sprintf("%s:%d: %s", file, line, fault.Cause), Hint: fault.Hint}
}

// Position counts the bytes of the files as they are stored. It may be called during Next.
func (r *fileReader) Position() (done, total int64) { return r.position.Load(), r.total() }

// Close does not wait for the workers, since nothing can interrupt a read of standard input.
func (r *fileReader) Close() error {
	r.cancel()
	return nil
}

func (r *fileReader) work() {
	for more := true; more; {
		select {
		case job := <-r.idle:
			decoder := <-r.decoders
			if decoder == nil {
				decoder = decode.NewDecoder(r.config)
			}
			more = r.run(job, decoder)
			r.decoders <- decoder
			runtime.Gosched() // The caller of Next would otherwise get no core until all jobs were full.
		case <-r.ctx.Done():
			return
		}
	}
}

// takeTurn lets the next worker wait without sleeping. A block in the system's cache is read in less
// time than it takes to wake a thread, so two workers that slept would hardly ever run at once.
func (r *fileReader) takeTurn() {
	const longestSpin = 200 * time.Microsecond
	if r.turn.TryLock() {
		return
	}
	if r.spinning.CompareAndSwap(false, true) {
		taken := false
		for start := time.Now(); !taken && time.Since(start) < longestSpin; {
			taken = r.turn.TryLock()
		}
		if r.spinning.Store(false); taken {
			return
		}
	}
	r.turn.Lock()
}

// run fills a job with the next block, and reports whether there may be more.
func (r *fileReader) run(job *decodeJob, decoder *decode.Decoder) bool {
	r.takeTurn()
	if r.ended || r.ctx.Err() != nil {
		r.turn.Unlock()
		return false
	}
	job.err = r.read(job, decoder)
	job.stored, r.ended = r.stored, job.err != nil
	more := !r.ended
	r.ordered <- job
	r.turn.Unlock()
	if more {
		job.err = job.decode(decoder)
	}
	job.done <- struct{}{}
	return more
}

func (job *decodeJob) decode(decoder *decode.Decoder) (err error) {
	defer diag.Contain(&err)
	job.lines = decoder.Decode(&job.chunk)
	return nil
}

// read gives the decoder the next block, from whichever file has one.
func (r *fileReader) read(job *decodeJob, decoder *decode.Decoder) (err error) {
	defer diag.Contain(&err)
	for ; len(r.files) > 0; r.files = r.files[1:] {
		if job.startFile = r.input == nil; job.startFile {
			r.begin(r.files[0])
		}
		job.chunk.File = r.files[0].name
		size, err := decoder.Read(r.input)
		if err == nil {
			if r.marker != nil {
				const longestPause = 24 * time.Hour // of a writer, in the middle of a record
				job.position = r.marker.position(r.input)
				job.mayGrow = r.grows && job.position.place.Unended && len(r.files) == 1 && time.Since(r.input.File.Written) < longestPause
			}
			// Blocks start small, so a small file starts no further worker.
			if r.spareWorkers > 0 && size > 2*bytestream.SmallestBlock {
				r.spareWorkers--
				go r.work()
			}
			return nil
		}
		r.closeInput()
		if r.input, r.before = nil, r.input; !errors.Is(err, io.EOF) {
			return err
		}
		if r.marker != nil {
			r.marker.end()
		}
	}
	return io.EOF
}

func (r *fileReader) begin(file sourceFile) {
	source := file.pipe
	r.closeInput = func() {}
	if source == nil {
		opened := &lazyFile{disk: file.disk, path: file.name, keepOpen: r.keepOpen}
		forget := context.AfterFunc(r.ctx, opened.Close)
		source, r.closeInput = countingReader{opened, &r.stored}, func() {
			forget()
			opened.Close()
		}
	}
	if r.gate != nil && file.isLive() {
		r.gate.source, source = source, r.gate
	}
	if r.marker != nil {
		r.input = r.marker.begin(file.name, file.describe(r.ctx), source, r.config)
	} else {
		r.input = decode.NewInput(&bytestream.Unpacker{Source: source}, file.describe(r.ctx), r.config)
	}
	if r.before != nil {
		r.input.Continue(r.before)
	}
}
