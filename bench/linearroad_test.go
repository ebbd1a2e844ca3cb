package main

import (
	"testing"
	"time"
)

func TestRating(t *testing.T) {
	for _, c := range []struct {
		name   string
		bursts []time.Duration // in milliseconds, among seconds that cost 10
		want   int
	}{
		{"even seconds are limited by throughput", nil, 1000},
		{"a burst has four seconds", []time.Duration{400}, 100},
		{"a second burst waits for the first", []time.Duration{250, 250}, 100},
		{"not even one is served", []time.Duration{41_000}, 0},
	} {
		run := roadRun{expressways: 10}
		for range 60 {
			run.costs = append(run.costs, 10*time.Millisecond)
		}
		for i, burst := range c.bursts {
			run.costs[30+i] = burst * time.Millisecond
		}
		if got := run.rating(); got != c.want {
			t.Errorf("%s: got %d, want %d", c.name, got, c.want)
		}
	}
}
