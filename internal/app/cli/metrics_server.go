package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/streamsql/streamsql"
)

// What clients can take from a run.
const (
	mostScrapes    = 32 // at once
	scrapeTimeout  = 5 * time.Second
	largestRequest = 16 << 10
)

// metricsServer answers GET /metrics with the last status that it was given, and closes each
// connection after one request. Linking net/http for so little would slow the start of every run.
type metricsServer struct {
	listener net.Listener
	status   atomic.Pointer[streamsql.Status]
}

// listenAddress returns the parser of a flag that takes PORT, :PORT or HOST:PORT. The first two mean loopback.
func listenAddress(target *string) func(string) error {
	return func(text string) error {
		if !strings.Contains(text, ":") {
			text = ":" + text
		}
		host, port, err := net.SplitHostPort(text)
		if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
			return errors.New("write it as PORT or HOST:PORT, with a port from 0 to 65535")
		}
		*target = net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
		return nil
	}
}

// serveMetrics serves until the listener is closed. Connections that are still open end with ctx.
func serveMetrics(ctx context.Context, address string) (*metricsServer, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		if cause, ok := errors.AsType[*net.OpError](err); ok {
			err = cause.Err
		}
		return nil, fmt.Errorf("cannot serve metrics on %s: %w\nhint: give --metrics another address; port 0 picks a free one", address, err)
	}
	s := &metricsServer{listener: listener}
	s.update(streamsql.Status{Done: -1})
	go s.accept(ctx)
	return s, nil
}

func (s *metricsServer) update(status streamsql.Status) { s.status.Store(&status) }

func (s *metricsServer) accept(ctx context.Context) {
	busy := make(chan struct{}, mostScrapes)
	for {
		client, err := s.listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil { // The process may be out of files for a while.
			time.Sleep(100 * time.Millisecond)
			continue
		}
		busy <- struct{}{}
		go func() {
			defer func() { <-busy }()
			scrape, cancel := context.WithTimeout(ctx, scrapeTimeout)
			defer cancel()
			context.AfterFunc(scrape, func() { client.Close() })
			// A client that has gone is no concern of the run's.
			_, _ = io.WriteString(client, respond(client, s.status.Load))
		}()
	}
}

// respond reads an HTTP request up to the end of its headers, and returns the response.
func respond(request io.Reader, status func() *streamsql.Status) string {
	lines := bufio.NewReader(io.LimitReader(request, largestRequest))
	first, err := lines.ReadString('\n')
	for line := first; err == nil && strings.TrimRight(line, "\r\n") != ""; {
		line, err = lines.ReadString('\n')
	}
	words := strings.Fields(first)
	if err != nil || len(words) != 3 || !strings.HasPrefix(words[2], "HTTP/1.") {
		return responseHead("400 Bad Request", "")
	}
	path, _, _ := strings.Cut(words[1], "?")
	code, body := "200 OK", ""
	switch {
	case words[0] != "GET" && words[0] != "HEAD":
		code = "405 Method Not Allowed"
	case path != "/metrics":
		code, body = "404 Not Found", "The metrics are at /metrics.\n"
	default:
		body = metricsPage(*status())
	}
	if words[0] == "HEAD" {
		return responseHead(code, body)
	}
	return responseHead(code, body) + body
}

func responseHead(code, body string) string {
	return fmt.Sprintf("HTTP/1.1 %s\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8\r\nContent-Length: %d\r\n"+
		"Allow: GET, HEAD\r\nConnection: close\r\n\r\n", code, len(body))
}
