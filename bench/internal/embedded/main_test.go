package main

import "testing"

func TestTheEngineAndTheLoopsAgree(t *testing.T) {
	const count = (panes+2)*slide + 7
	for _, query := range []string{"filter", "sum"} {
		want, err := answer(t.Context(), query, "loop", count)
		if err != nil || want.rows < keys {
			t.Fatalf("%s: the loop got %v, %v", query, want, err)
		}
		for _, feed := range []string{"rows", "batches"} {
			if got, err := answer(t.Context(), query, feed, count); got != want || err != nil {
				t.Errorf("%s by %s: got %v, %v; want %v", query, feed, got, err, want)
			}
		}
	}
}

// Profile with: go test ./bench/internal/embedded -bench . -cpu 1 -cpuprofile cpu.prof
func BenchmarkRow(b *testing.B) {
	for _, query := range []string{"filter", "sum"} {
		for _, feed := range []string{"loop", "rows", "batches"} {
			b.Run(query+"/"+feed, func(b *testing.B) {
				if _, err := answer(b.Context(), query, feed, int64(b.N)); err != nil {
					b.Fatal(err)
				}
			})
		}
	}
}
