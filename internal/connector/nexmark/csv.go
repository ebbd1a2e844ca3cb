package nexmark

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/csv"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// WriteFiles writes each of the Streams to NAME.csv in dir, which it creates if need be.
// A file that it cannot finish is removed, so that it is not taken for the whole.
func WriteFiles(ctx context.Context, dir string, c Config) error {
	streams, err := Streams(c)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(cmp.Or(dir, "."), 0o777); err != nil {
		return fmt.Errorf("cannot create the folder for the files: %w", err)
	}
	for _, s := range streams {
		if err := s.writeFile(ctx, filepath.Join(dir, s.Name+".csv")); err != nil {
			return fmt.Errorf("cannot write the %s file: %w", s.Name, err)
		}
	}
	return nil
}

func (s *Stream) writeFile(ctx context.Context, path string) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	w := s.newCSVWriter(file, runtime.GOMAXPROCS(0))
	for err == nil && !w.isDone() {
		err = cmp.Or(ctx.Err(), w.writeBatch())
	}
	if err = cmp.Or(err, w.Close(), file.Close()); err != nil {
		_ = os.Remove(path) // The first failure is the one to report.
	}
	return err
}

// csvWriter writes a stream's header and rows, a batch at a time.
type csvWriter struct {
	encode.Writer
	stream *Stream
	next   int64
	batch  vector.Batch
}

func (s *Stream) newCSVWriter(to io.Writer, workers int) *csvWriter {
	return &csvWriter{
		Writer: encode.NewWriter(to, [][]types.Column{s.Columns}, encode.Options{Format: csv.Format.Writer(), Header: true, Workers: workers}),
		stream: s,
		batch:  vector.Batch{Columns: make([]vector.Vector, len(s.Columns)), Times: make([]int64, BatchRows)},
	}
}

func (w *csvWriter) isDone() bool { return w.next == w.stream.Rows }

func (w *csvWriter) writeBatch() error {
	start := w.next
	w.next = min(start+BatchRows, w.stream.Rows)
	w.batch.Times = w.batch.Times[:w.next-start]
	for c := range w.batch.Columns {
		w.stream.Fill(&w.batch.Columns[c], c, start, w.next)
	}
	return w.Write(0, &w.batch)
}

// CSV returns the bytes of the stream's file, generated as they are read.
func (s *Stream) CSV() io.Reader { return s.CSVFrom(0) }

// CSVFrom is CSV without the rows before the given one.
func (s *Stream) CSVFrom(row int64) io.Reader {
	r := &csvReader{}
	r.source = s.newCSVWriter(&r.unread, 1)
	r.source.next = row
	return r
}

type csvReader struct {
	source *csvWriter
	unread bytes.Buffer
}

func (r *csvReader) Read(into []byte) (int, error) {
	if r.unread.Len() == 0 {
		if err := cmp.Or(r.source.writeBatch(), r.source.Flush()); err != nil {
			return 0, err
		}
	}
	return r.unread.Read(into)
}
