//go:build unix

package schemes

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/streamsql/streamsql/internal/connector"
)

func namedPipe(t *testing.T) connector.Endpoint {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pipe")
	check(t, unix.Mkfifo(path, 0o600))
	return connector.Endpoint{URI: path}
}

func TestOnlyStandardOutputEndsQuietly(t *testing.T) {
	outputs, _ := sinkSample(1)
	e := namedPipe(t)
	reader, err := os.OpenFile(e.URI, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	check(t, err)
	named, err := With().Sink(e).Open(t.Context(), outputs, connector.SinkSettings{AllowFiles: true})
	check(t, err)
	stdout, err := os.OpenFile(e.URI, os.O_WRONLY, 0)
	check(t, err)
	defer stdout.Close()
	standard, err := With().Sink(connector.Endpoint{URI: "-"}).Open(t.Context(), outputs, connector.SinkSettings{Stdout: stdout})
	check(t, errors.Join(err, reader.Close()))
	if err := writeUntilFailure(named); errors.Is(err, syscall.EPIPE) || !strings.Contains(err.Error(), "pipe': its reader has closed it") {
		t.Errorf("a named pipe gave %v", err)
	}
	if err := writeUntilFailure(standard); !errors.Is(err, syscall.EPIPE) {
		t.Errorf("standard output gave %v", err)
	}
}

func TestInterruptEndsAWriteToAFullPipe(t *testing.T) {
	t.Parallel()
	reader, writer, err := os.Pipe()
	check(t, err)
	defer reader.Close()
	defer writer.Close()
	ctx, interrupt := context.WithCancel(t.Context())
	outputs, _ := sinkSample(1)
	sink, err := With().Sink(connector.Endpoint{URI: "-"}).Open(ctx, outputs, connector.SinkSettings{Stdout: writer})
	check(t, err)
	go interrupt()
	if err := writeUntilFailure(sink); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestInterruptEndsTheWaitForAPipesReader(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	outputs, _ := sinkSample(1)
	go interrupt()
	if _, err := With().Sink(namedPipe(t)).Open(ctx, outputs, connector.SinkSettings{AllowFiles: true}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestPipeHasNoSizeAndCannotBeFollowed(t *testing.T) {
	e := namedPipe(t)
	if _, total := openSource(t, e, connector.Settings{})[0].(connector.Positioned).Position(); total != 0 {
		t.Errorf("got the total %d", total)
	}
	_, err := With().Source(sourceEndpoint("", e.URI, "follow=true")).Open(t.Context(), noteSchema(), connector.Settings{AllowFiles: true})
	if err == nil || !strings.Contains(err.Error(), "is for regular files") {
		t.Errorf("got %v", err)
	}
}
