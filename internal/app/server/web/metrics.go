package web

import (
	"strconv"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/prometheus"
)

// metrics shows the system tables to Prometheus.
func (x *exchange) metrics() error {
	page := prometheus.NewPage()
	page.Gauge("http_connections", "Open connections to the HTTP port.", float64(x.connections.Load()))
	page.Gauge("http_subscriptions", "Subscriptions on the HTTP port.", float64(x.subscribers.Load()))
	if err := addRows[queryRow](x, page, `SELECT id, coalesce(name, '') AS name, status, rows_read, rows_written, rows_late, rows_bad, state_bytes, disk_bytes
		FROM sys.queries WHERE id IS NOT NULL`); err != nil {
		return err
	}
	if err := addRows[streamRow](x, page, `SELECT name, "rows", lateness, backlog, stored_rows, stored_bytes FROM sys.streams WHERE "rows" IS NOT NULL`); err != nil {
		return err
	}
	x.Header().Set("Content-Type", prometheus.ContentType)
	page.Write(x)
	return nil
}

func addRows[Row interface{ addTo(*prometheus.Page) }](x *exchange, page *prometheus.Page, sql string) error {
	result, err := x.session.Run(x.request.Context(), sql)
	if err != nil {
		return err
	}
	for row, err := range streamsql.Structs[Row](result.Query) {
		if err != nil {
			return err
		}
		row.addTo(page)
	}
	return nil
}

type queryRow struct {
	ID                                       int
	Name, Status                             string
	RowsRead, RowsWritten, RowsLate, RowsBad int64
	StateBytes, DiskBytes                    int64
}

func (q queryRow) addTo(page *prometheus.Page) {
	labels, failed := []string{"query", strconv.Itoa(q.ID), "name", q.Name}, 0.0
	if q.Status == "failed" {
		failed = 1
	}
	page.Gauge("query_failed", "Whether a query has failed.", failed, labels...)
	page.Counter("query_rows_read_total", "Rows that a query has taken.", q.RowsRead, labels...)
	page.Counter("query_rows_total", "Rows that a query has given.", q.RowsWritten, labels...)
	page.Counter("query_rows_late_total", "Rows that a query has skipped as late.", q.RowsLate, labels...)
	page.Counter("query_rows_bad_total", "Rows that a query has skipped for any other reason.", q.RowsBad, labels...)
	page.Gauge("query_state_bytes", "The memory that a query holds.", float64(q.StateBytes), labels...)
	page.Gauge("query_disk_bytes", "The state that a query has spilled to disk.", float64(q.DiskBytes), labels...)
}

type streamRow struct {
	Name                                   string
	Lateness                               *time.Duration
	Rows, Backlog, StoredRows, StoredBytes int64
}

func (s streamRow) addTo(page *prometheus.Page) {
	page.Counter("stream_rows_total", "Rows that a stream has taken.", s.Rows, "stream", s.Name)
	page.Gauge("stream_backlog_rows", "Rows of a stream that wait for its slowest reader.", float64(s.Backlog), "stream", s.Name)
	page.Gauge("stream_stored_rows", "Rows that a stream retains.", float64(s.StoredRows), "stream", s.Name)
	page.Gauge("stream_stored_bytes", "The size of the rows that a stream retains.", float64(s.StoredBytes), "stream", s.Name)
	if s.Lateness != nil {
		page.Gauge("stream_lateness_seconds", "How long a stream waits for rows that are out of order.", s.Lateness.Seconds(), "stream", s.Name)
	}
}
