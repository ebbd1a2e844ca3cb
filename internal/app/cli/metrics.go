package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/prometheus"
)

// What clients can take from a run.
const (
	mostScrapes    = 32 // at once
	scrapeTimeout  = 5 * time.Second
	largestRequest = 16 << 10
)

// metricsServer answers GET /metrics with the last status that it was given.
type metricsServer struct {
	http.Server
	status atomic.Pointer[streamsql.Status]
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

// serveMetrics serves until the server is closed. Its Addr has the port that it got.
func serveMetrics(ctx context.Context, address string) (*metricsServer, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		if cause, ok := errors.AsType[*net.OpError](err); ok {
			err = cause.Err
		}
		return nil, fmt.Errorf("cannot serve metrics on %s: %w\nhint: give --metrics another address; port 0 picks a free one", address, err)
	}
	routes := http.NewServeMux()
	s := &metricsServer{Server: http.Server{
		Addr: listener.Addr().String(), Handler: routes,
		ReadTimeout: scrapeTimeout, WriteTimeout: scrapeTimeout, MaxHeaderBytes: largestRequest,
		ErrorLog: log.New(io.Discard, "", 0), // A client's trouble is no concern of the run's.
	}}
	routes.HandleFunc("GET /metrics", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", prometheus.ContentType)
		writeMetrics(w, *s.status.Load())
	})
	s.SetKeepAlivesEnabled(false) // An idle client would hold one of the places.
	s.update(streamsql.Status{Done: -1})
	go func() { _ = s.Serve(netutil.LimitListener(listener, mostScrapes)) }()
	return s, nil
}

func (s *metricsServer) update(status streamsql.Status) { s.status.Store(&status) }

// writeMetrics writes a status in Prometheus's text format.
func writeMetrics(w io.Writer, status streamsql.Status) {
	page := prometheus.NewPage()
	page.Counter("rows_read_total", "Rows from all sources.", status.Read)
	page.Counter("rows_used_total", "Rows that reached a query, and were not skipped.", status.Used)
	page.Counter("rows_late_total", "Rows skipped as late.", status.Late)
	page.Counter("rows_bad_total", "Rows that could not be read, or made an expression fail.", status.Bad)
	page.Counter("rows_overlap_total", "Rows dropped after a THEN because they had been read before it.", status.Overlap)
	page.Counter("rows_dropped_total", "Computed rows that were skipped.", status.Dropped)
	page.Counter("rows_written_total", "Rows to all sinks.", status.Written)
	page.Gauge("rows_unused", "Rows that no query has got yet.", float64(status.Unused))
	page.Gauge("state_disk_bytes", "The state that has been spilled to disk.", float64(status.SpilledBytes))
	if status.Done >= 0 {
		page.Gauge("input_done_ratio", "The share of the input that has been read.", status.Done)
	}
	for _, s := range status.Streams {
		page.Gauge("stream_progress", "The time that no later row can be before.", s.Seconds, "stream", s.Name)
		page.Gauge("stream_lateness_seconds", "How long a stream waits for rows that are out of order.", s.Lateness.Seconds(), "stream", s.Name)
		if s.HeldBy != "" {
			page.Gauge("stream_held_by", "The partition whose silence keeps other rows waiting.", 1, "stream", s.Name, "partition", s.HeldBy)
		}
	}
	for i, q := range status.Queries {
		// Two queries can have one place, as two -e flags do, so each has its number too.
		labels := []string{"query", strconv.Itoa(i + 1), "place", q.Place}
		page.Counter("query_rows_total", "Rows that a query has given.", q.Written, labels...)
		page.Gauge("query_state_bytes", "The memory that a query holds.", float64(q.StateBytes), labels...)
		if q.WaitsFor != "" {
			page.Gauge("query_waits_for", "The input of a query that is furthest behind.", 1, append(labels, "stream", q.WaitsFor)...)
		}
	}
	page.Write(w)
}
