// Package file serves paths. A source is a file, a glob or a folder, read to its end or followed as it grows; its
// blocks are cut in order and decoded side by side. A position holds an offset and a fingerprint of what came before it.
package file

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/host/disk"
)

// Scheme serves any URI, as a path.
type Scheme struct{}

// Name implements connector.Scheme.
func (Scheme) Name() string { return "" }

// Source implements connector.Scheme.
func (Scheme) Source(e connector.Endpoint) *connector.Readable {
	if err := checkName(e); err != nil {
		return connector.DenySource(err)
	}
	source := &connector.Readable{
		Live: bytestream.Follows(e), Positions: true, Confined: true,
		Check: func(s connector.Schema) error {
			if isLibrary(e) { // It is an error only when it is opened.
				return nil
			}
			_, err := planFiles(e, s)
			return err
		},
		Denial: func() error {
			_, err := e.Disk().Stat(pathOf(e))
			return connector.Denied(e.Pos, e.URI, err)
		},
		Open: func(ctx context.Context, s connector.Schema, settings connector.Settings) (connector.Source, error) {
			p, err := planFiles(e, s)
			if err != nil {
				return nil, err
			}
			if p.Follows {
				return follow(ctx, p, settings)
			}
			files, err := filesOf(p, settings)
			if err != nil {
				return nil, err
			}
			return openFiles(ctx, p, files, settings)
		},
		List: func(d disk.Disk) (paths []string) {
			if e.URI != "" && !isLibrary(e) {
				paths, _ = listFiles(d.For(e.Pos), e)
			}
			return paths
		},
	}
	if !source.Live {
		source.Survey = func(ctx context.Context, survey *connector.Survey, settings *connector.Settings) error {
			return surveyFiles(ctx, e, survey, *settings)
		}
	}
	return source
}

// checkName refuses a client's path that is plainly not its own. Where a path leads is checked at each use.
func checkName(e connector.Endpoint) error {
	if e.Disk().MayName(pathOf(e)) {
		return nil
	}
	return connector.Denied(e.Pos, e.URI, disk.ErrDenied)
}

func isLibrary(e connector.Endpoint) bool { return strings.HasSuffix(e.URI, ".so") }

func planFiles(e connector.Endpoint, s connector.Schema) (*bytestream.Source, error) {
	switch {
	case e.URI == "":
		return nil, diag.Errorf(e.Pos, "the source of %s is empty", s.Name).WithHint("name a file, or - for standard input")
	case isLibrary(e):
		return nil, diag.Errorf(e.Pos, "%s names a C library, which is never loaded", diag.Quote(e.URI)).
			WithHint("read %s from a file with --source %[1]s=file.csv", s.Name)
	}
	return bytestream.NewSource(e, s)
}

// filesOf returns what a source reads, in order.
func filesOf(p *bytestream.Source, settings connector.Settings) ([]sourceFile, error) {
	if !settings.AllowFiles && settings.Disk.FS == nil {
		return nil, filesNotAllowed(p.Endpoint)
	}
	d := settings.Disk.For(p.Endpoint.Pos)
	paths, err := listFiles(d, p.Endpoint)
	files := make([]sourceFile, len(paths))
	for i, path := range paths {
		files[i] = sourceFile{disk: d, name: path, format: p.FormatOf(path)}
	}
	return files, err
}

// openFiles reads nothing before the first call of Next, except to check that what is resumed is unchanged.
func openFiles(ctx context.Context, p *bytestream.Source, files []sourceFile, settings connector.Settings) (connector.Source, error) {
	readers := newReaders(ctx, p, files, settings)
	source := connector.Fixed(readers...)
	if settings.Marks {
		if err := markReaders(p, readers, settings); err != nil {
			_ = source.Close()
			return nil, err
		}
	}
	return source, nil
}

// OpenPipe reads bytes that come only once as it would a file of that name. Start, unless it is nil, reads their
// beginning again.
func OpenPipe(ctx context.Context, p *bytestream.Source, name string, pipe io.Reader, start func() io.ReadCloser, settings connector.Settings) (connector.Source, error) {
	return openFiles(ctx, p, []sourceFile{{name: name, format: p.Format, pipe: pipe, start: start}}, settings)
}

func surveyFiles(ctx context.Context, e connector.Endpoint, survey *connector.Survey, settings connector.Settings) error {
	p, err := planFiles(e, connector.Schema{Name: survey.Name})
	if err != nil {
		return err
	}
	files, err := filesOf(p, settings)
	switch {
	case !slices.ContainsFunc(files, sourceFile.isLive):
	case survey.Follows:
		return nil
	default:
		return survey.Refuse(diag.Quote(files[0].name)+" is not a regular file, so it cannot be read twice", "")
	}
	for i := 0; i < len(files) && err == nil; i++ {
		err = survey.AddFile(ctx, files[i].name, files[i].describe, p.Config)
	}
	return err
}

// Sink implements connector.Scheme. A file is created, emptied or appended to, or cut back to the position that is resumed.
func (Scheme) Sink(e connector.Endpoint) *connector.Writable {
	if err := checkName(e); err != nil {
		return connector.RefuseSink(err)
	} else if strings.HasSuffix(e.URI, "/") {
		return connector.RefuseSink(diag.Errorf(e.Pos, "the sink %s names a folder", diag.Quote(e.URI)).WithHint("name a file in it"))
	}
	path := e.URI
	if !filepath.IsAbs(path) {
		path = filepath.Join(e.Dir, path)
	}
	sink := bytestream.NewSink(e, path, false, func(ctx context.Context, opening bytestream.Opening) (*bytestream.Destination, error) {
		return createFile(ctx, e, path, opening)
	})
	sink.Exact, sink.Confined = true, true
	sink.CheckResume = func(position string, supply connector.Supply) error {
		if _, err := writtenBefore(e, path, position); !wasRotated(e, supply, err) {
			return err
		}
		return nil
	}
	return sink
}

// ReadPipe returns the one Reader of OpenPipe, with no positions.
func ReadPipe(ctx context.Context, p *bytestream.Source, name string, pipe io.Reader, settings connector.Settings) connector.Reader {
	return newReaders(ctx, p, []sourceFile{{name: name, format: p.Format, pipe: pipe}}, settings)[0]
}
