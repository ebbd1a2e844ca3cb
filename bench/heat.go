package main

import (
	"fmt"
	"math"
	"time"
)

// heat is a race of two programs on one query, whose answers agreed.
type heat struct {
	query        standardQuery
	theirs, ours measurement
	setting      string // with which the peer did best
	excuse       string // why there was no race
}

// cost picks one of the three things that a run is measured by.
type cost func(measurement) int64

func wallTime(m measurement) int64   { return int64(m.wall) }
func cpuTime(m measurement) int64    { return int64(m.cpu) }
func peakMemory(m measurement) int64 { return m.peakRSS }

// ratio is how many times our cost theirs is.
func (h heat) ratio(of cost) ratio { return ratioOf(of(h.theirs), of(h.ours)) }

// meanHeat returns a heat whose costs are geometric means, and whose ratios therefore are too.
func meanHeat(heats []heat) heat {
	var theirs, ours []measurement
	for _, h := range heats {
		theirs, ours = append(theirs, h.theirs), append(ours, h.ours)
	}
	return heat{query: "mean", theirs: meanRun(theirs), ours: meanRun(ours)}
}

func meanLabel(heats []heat) string { return fmt.Sprintf("**Geometric mean of %d**", len(heats)) }

func meanRun(runs []measurement) measurement {
	mean := func(of cost) int64 {
		var logs float64
		for _, run := range runs {
			logs += math.Log(float64(of(run)))
		}
		return int64(math.Round(math.Exp(logs / float64(len(runs)))))
	}
	return measurement{wall: time.Duration(mean(wallTime)), cpu: time.Duration(mean(cpuTime)), peakRSS: mean(peakMemory)}
}
