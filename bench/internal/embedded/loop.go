package main

import (
	"iter"
	"maps"
	"slices"
)

func filter(input iter.Seq[batch]) (results digest) {
	for b := range input {
		for i, v := range b.v {
			if v < 100 {
				results.add(b.t[i], b.k[i], v)
			}
		}
	}
	return results
}

// The window is this many panes, each of this many ticks.
const panes, slide = 10, 10_000

// slidingSum keeps a ring of panes for each key, in a map, as a program that does not know its keys would.
func slidingSum(input iter.Seq[batch]) (results digest) {
	type total struct{ rows, sum int64 }
	rings, pane := map[int64]*[panes]total{}, int64(0)
	endPane := func() {
		pane++
		for _, key := range slices.Sorted(maps.Keys(rings)) {
			var window total
			for _, p := range rings[key] {
				window.rows, window.sum = window.rows+p.rows, window.sum+p.sum
			}
			if rings[key][pane%panes] = (total{}); window.rows == 0 {
				delete(rings, key)
			} else {
				results.add(pane*slide, key, window.sum)
			}
		}
	}
	for b := range input {
		for i, t := range b.t {
			for t >= (pane+1)*slide {
				endPane()
			}
			ring := rings[b.k[i]]
			if ring == nil {
				ring = new([panes]total)
				rings[b.k[i]] = ring
			}
			open := &ring[pane%panes]
			open.rows, open.sum = open.rows+1, open.sum+b.v[i]
		}
	}
	for len(rings) > 0 {
		endPane()
	}
	return results
}
