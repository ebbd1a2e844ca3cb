// Package linearroad generates the input of the Linear Road benchmark: the position reports of vehicles on
// toll expressways, their drivers' requests, and the tolls that they paid on earlier days.
//
// Each expressway is a simulation of its own, whose course depends only on the seed, its number and the first minute.
package linearroad

import (
	"cmp"
	"fmt"
	"math"
)

const (
	// Minutes is the length of a whole run.
	Minutes = 180
	// PeakRate is the number of reports that an expressway gives in a second as the run ends.
	PeakRate = 1700
	// DefaultSeed is the seed of a command that names none.
	DefaultSeed = 1

	mostExpressways = 1000 // whose vehicles take about a gigabyte
)

// Config chooses the traffic.
type Config struct {
	Expressways int
	Minutes     int // zero is all that are left
	Skip        int // minutes that are left out at the start; the road then fills in half a minute
	Seed        uint64
}

// Check says what is wrong with c, if anything.
func (c Config) Check() error {
	switch {
	case c.Expressways < 1 || c.Expressways > mostExpressways:
		return fmt.Errorf("the number of expressways must be from 1 to %d, not %d", mostExpressways, c.Expressways)
	case c.Skip < 0 || c.Skip >= Minutes:
		return fmt.Errorf("the minutes to skip must be from 0 to %d, not %d", Minutes-1, c.Skip)
	case c.Minutes < 0 || c.Minutes > Minutes-c.Skip:
		return fmt.Errorf("a run has %d minutes, so after skipping %d there are not %d left", Minutes, c.Skip, c.Minutes)
	}
	return nil
}

// seconds returns the first second, and the one after the last.
func (c Config) seconds() (start, end int) {
	return 60 * c.Skip, 60 * (c.Skip + cmp.Or(c.Minutes, Minutes-c.Skip))
}

// rate is the number of reports that an expressway gives in a second. Over a run they come to 12 million.
func rate(second int) int {
	return int(PeakRate * math.Sqrt(float64(second+1)/(60*Minutes)))
}
