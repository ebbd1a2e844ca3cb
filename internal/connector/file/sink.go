package file

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// target is the path that a sink writes to, and how.
type target struct {
	bytestream.Opening
	ctx      context.Context
	endpoint connector.Endpoint
	disk     disk.Disk
	path     string
	name     string // for messages
}

// sinkFile is a file that is open for a sink.
type sinkFile struct {
	io.Writer
	file   *os.File
	hashed *hashedFile // nil unless checkpoints cover it
	packed *packedFile // nil unless it is compressed
	empty  bool        // it held no text when it was opened
}

func createFile(ctx context.Context, e connector.Endpoint, path string, opening bytestream.Opening) (*bytestream.Destination, error) {
	t := target{opening, ctx, e, e.Disk(), path, "'" + diag.Escape(diag.Redact(path)) + "'"}
	if !t.AllowFiles {
		return nil, diag.Errorf(e.Pos, "cannot write to %s: the host has not allowed files", t.name)
	}
	f, err := t.start()
	if err != nil {
		return nil, t.explain(err)
	}
	d := &bytestream.Destination{Writer: f, Name: t.name, Close: f.close, Flush: f.flush, Mark: f.mark, Secure: f.secure}
	if e.Disk().HoldsData(path) {
		if d.Empty, d.Begun = f.empty, !f.empty; t.Supply.Rotates(e) {
			log, err := newLogFile(t, f)
			if err != nil {
				return nil, t.explain(errors.Join(err, f.close()))
			}
			d.Writer, d.Close, d.Flush, d.Mark, d.Secure = log, log.close, log.flush, log.mark, log.secure
		}
	}
	if f.packed == nil {
		d.Flush = nil
	}
	return d, nil
}

func (t *target) explain(err error) error {
	if t.ctx.Err() != nil {
		return t.ctx.Err()
	}
	if _, explained := errors.AsType[*diag.Error](err); explained {
		return err
	}
	if denied := connector.Denied(t.endpoint.Pos, t.endpoint.URI, err); denied != nil {
		return denied
	}
	failure := diag.At(t.endpoint.Pos, bytestream.WriteError(t.name, err))
	if errors.Is(err, fs.ErrNotExist) {
		failure.Hint = "create the folder " + diag.Quote(filepath.Dir(t.path)) + " first"
	}
	return failure
}

// start opens the file where this run's rows belong: in place of what it holds, after that, or at a checkpoint's position.
func (t *target) start() (*sinkFile, error) {
	kept, err := writtenBefore(t.endpoint, t.path, t.Resume)
	appends := t.Supply.Appends(t.endpoint)
	switch {
	case !t.disk.HoldsData(t.path) && err == nil:
		file, err := openPipe(t.ctx, t.disk, t.path)
		if err != nil {
			return nil, err
		}
		return t.use(file, hasher{})
	case wasRotated(t.endpoint, t.Supply, err):
		t.warn("is not as the checkpoint left it, as after a rotation; it is appended to, and the rows since the checkpoint may come again")
		return t.openEnd(t.Header)
	case err != nil:
		return nil, err
	case t.Resume == "" && t.Supply == connector.Replayed && t.endpoint.Option("append") == "" && t.holdsRows():
		return nil, diag.Errorf(t.endpoint.Pos, "%s holds results that the rejected rows alone cannot make again", t.name).
			WithHint("write to another file with --sink, or give the sink append = true or false")
	case t.Resume == "" && appends:
		return t.openEnd(t.Header)
	case t.Resume == "" && t.Supply.Preserves(t.endpoint):
		// Appending would repeat the rows whose input is still there, and replacing would lose the others.
		if t.holdsRows() {
			err = t.setAside("holds the rows of an earlier run, and this one reads its input from the start")
		}
		if err != nil {
			return nil, err
		}
	case appends && t.Supply >= connector.Once:
		if info, err := t.disk.Stat(t.path); err == nil && info.Size() > kept.size {
			t.warn("keeps its rows from after the checkpoint, since their input cannot be read again")
			return t.openEnd(t.Header)
		}
	}
	if err := t.disk.Truncate(t.path, kept.size); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return t.open(kept)
}

func (t *target) warn(message string) {
	if t.Warn != nil {
		t.Warn(t.name + " " + message)
	}
}

// open creates a regular file, or opens one whose bytes a hasher has seen. Each write goes to the end, wherever
// that is by then, so a file that another program has emptied gets no hole.
func (t *target) open(kept hasher) (*sinkFile, error) {
	file, err := t.disk.OpenFile(t.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND)
	if err != nil {
		return nil, err
	}
	return t.use(file, kept)
}

func (t *target) use(file *os.File, kept hasher) (*sinkFile, error) {
	f := &sinkFile{Writer: bytestream.InterruptibleFile(t.ctx, file), file: file, empty: kept.size == 0}
	if t.Durable && t.disk.HoldsData(t.path) {
		f.hashed = &hashedFile{hasher: kept, file: file}
		f.Writer = f.hashed
	}
	packer, err := newPacker(f.Writer, t.path)
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if packer != nil {
		f.packed = &packedFile{packer: packer, to: f.Writer, atRest: kept.size > 0}
		f.Writer = f.packed
	}
	return f, nil
}

// openPipe opens what is not a regular file. For a named pipe it waits for a reader, or for ctx.
func openPipe(ctx context.Context, d disk.Disk, path string) (*os.File, error) {
	var file *os.File
	opened := make(chan error)
	go func() {
		var err error
		// Were a named pipe opened for reading too, as os.Create does, its reader could leave unnoticed.
		file, err = d.OpenFile(path, os.O_WRONLY)
		select {
		case opened <- err:
		case <-ctx.Done():
			file.Close()
		}
	}()
	select {
	case err := <-opened:
		return file, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (f *sinkFile) flush() error { return f.packed.flush() }

// mark leaves the file whole up to the position that it returns.
func (f *sinkFile) mark() (position string, err error) {
	if err = f.packed.end(); f.hashed == nil {
		return bytestream.Sent(), err
	}
	return f.hashed.position(), err
}

func (f *sinkFile) secure() error {
	if f.hashed == nil {
		return nil
	}
	return f.hashed.secure()
}

func (f *sinkFile) close() error { return cmp.Or(f.packed.end(), f.file.Close()) }
