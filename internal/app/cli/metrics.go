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

	"github.com/VictoriaMetrics/metrics"
	"golang.org/x/net/netutil"

	"github.com/streamsql/streamsql"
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
		w.Header().Set("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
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
	set := metrics.NewSet()
	counter := func(name string, rows int64) { set.GetOrCreateCounter("streamsql_" + name).Set(uint64(rows)) }
	gauge := func(name string, value float64) { set.GetOrCreateGauge("streamsql_"+name, nil).Set(value) }
	for fate, rows := range map[string]int64{
		"read": status.Read, "used": status.Used, "late": status.Late, "bad": status.Bad,
		"overlap": status.Overlap, "dropped": status.Dropped, "written": status.Written,
	} {
		counter("rows_"+fate+"_total", rows)
	}
	gauge("rows_unused", float64(status.Unused))
	if status.Done >= 0 {
		gauge("input_done_ratio", status.Done)
	}
	for _, stream := range status.Streams {
		gauge("stream_progress{stream="+labelValue(stream.Name)+"}", stream.Seconds)
		gauge("stream_lateness_seconds{stream="+labelValue(stream.Name)+"}", stream.Lateness.Seconds())
		if stream.HeldBy != "" {
			gauge("stream_held_by{stream="+labelValue(stream.Name)+",partition="+labelValue(stream.HeldBy)+"}", 1)
		}
	}
	for i, query := range status.Queries {
		// Two queries can have one place, as two -e flags do, so each has its number too.
		labels := fmt.Sprintf(`query="%d",place=%s`, i+1, labelValue(query.Place))
		counter("query_rows_total{"+labels+"}", query.Written)
		gauge("query_state_bytes{"+labels+"}", float64(query.StateBytes))
		if query.WaitsFor != "" {
			gauge("query_waits_for{"+labels+",stream="+labelValue(query.WaitsFor)+"}", 1)
		}
	}
	metrics.ExposeMetadata(true)
	set.WritePrometheus(w)
}

// labelValue quotes text, which the library leaves to its caller. The format has only these three escapes.
func labelValue(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace(strings.ToValidUTF8(text, "\uFFFD")) + `"`
}
