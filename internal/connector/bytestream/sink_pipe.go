package bytestream

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"
)

// InterruptGrace is how long a write may still wait for its reader after an interrupt.
const InterruptGrace = time.Second

// Abandoned returns the error of a write whose grace has run out.
func Abandoned(ctx context.Context) error {
	return fmt.Errorf("it is not being read, so its last rows were dropped: %w", ctx.Err())
}

// InterruptibleFile returns a writer of file that does not wait for ever once ctx is done.
func InterruptibleFile(ctx context.Context, file *os.File) io.Writer {
	if info, err := file.Stat(); err != nil || info.Mode().IsRegular() || ctx.Done() == nil {
		return file
	}
	return &pipeWriter{ctx: ctx, file: file}
}

// pipeWriter writes to a pipe or a terminal. Such a file may be shared with other processes, so it
// cannot be given deadlines. A write that might wait is made by a goroutine that can be left behind.
type pipeWriter struct {
	ctx  context.Context
	file *os.File
	err  error // set once a write has been left behind
}

func (w *pipeWriter) Write(data []byte) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	if hasRoom(w.file, len(data)) {
		return w.file.Write(data)
	}
	var n int
	written := make(chan error, 1)
	go func() {
		var err error
		n, err = w.file.Write(data)
		written <- err
	}()
	select {
	case err := <-written:
		return n, err
	case <-w.ctx.Done():
	}
	select {
	case err := <-written:
		return n, err
	case <-time.After(InterruptGrace):
		w.err = Abandoned(w.ctx)
		return 0, w.err
	}
}
