package test

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/streamsql/streamsql"
)

// BenchmarkSession shows what a statement costs, apart from the disk and the network.
func BenchmarkSession(b *testing.B) {
	engine, err := streamsql.Open(streamsql.Options{LiveInserts: true, RejectsFolder: b.TempDir()})
	noError(b, err)
	defer engine.Close()
	session := engine.Session()
	run := func(sql string, args ...any) {
		result, err := session.Run(b.Context(), sql, args...)
		if noError(b, err); result.Query != nil {
			noError(b, result.Query.Each(func(streamsql.Row) error { return nil }))
		}
	}
	run(`CREATE STREAM bid (at BIGINT, auction INT, price INT) ORDER BY at;
		CREATE MATERIALIZED VIEW top AS SELECT auction, count(*) AS bids, max(price) AS price FROM bid GROUP BY auction;
		CREATE TABLE bids (at BIGINT, auction INT, price INT)`)
	n := 0
	for _, c := range []struct {
		name string
		do   func()
	}{
		{"insert", func() { run("INSERT INTO bid VALUES ($1, $2, $3)", n, n%1000, n) }},
		{"insert as text", func() { run(fmt.Sprintf("INSERT INTO bid VALUES (%d, %d, %d)", n, n%1000, n)) }},
		{"insert into a table", func() { run("INSERT INTO bids VALUES ($1, $2, $3)", n, n%1000, n) }},
		{"read", func() { run("SELECT bids, price FROM top WHERE auction = $1", n%1000) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			for b.ReportAllocs(); b.Loop(); n++ {
				c.do()
			}
		})
	}
	b.Run("load", func(b *testing.B) {
		const rows = 100_000
		for b.ReportAllocs(); b.Loop(); {
			b.StopTimer()
			text := []byte("at,auction,price\n")
			for range rows {
				text, n = fmt.Appendf(text, "%d,%d,%d\n", n, n%1000, n), n+1
			}
			b.StartTimer()
			_, err := session.Load(b.Context(), streamsql.Load{Into: "bid"}, bytes.NewReader(text))
			noError(b, err)
			noError(b, engine.Sync(b.Context()))
		}
		b.ReportMetric(float64(b.Elapsed())/rows/float64(b.N), "ns/row")
	})
	run("CREATE STREAM event (key INT, n INT)")
	for view := range 1000 {
		run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS SELECT count(*), max(n) FROM event WHERE key = %[1]d", view))
	}
	b.Run("insert and read among 1000 views", func(b *testing.B) {
		for b.ReportAllocs(); b.Loop(); n++ {
			run("INSERT INTO event VALUES ($1, $2)", n%1000, n)
			run("SELECT * FROM v0")
		}
	})
}
