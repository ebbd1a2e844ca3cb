package main

import (
	"fmt"
	"io"
	"math"
	"math/big"
)

const entryLane, exitLane = 0, 4

type segment struct{ xway, dir, seg int }

type place struct {
	segment
	lane, pos int
}

type report struct {
	time, vid, speed int
	place
}

type vehicle struct {
	last    report
	repeats int // how many reports in a row have had the last one's place
	quoted  int // the toll of the segment that it is in
	balance int
}

type balanceRequest struct{ vid, qid int }

type segmentMinute struct {
	segment
	minute int
}

type speeds struct{ sum, reports int }

type city struct {
	out      io.Writer
	now      int
	requests []balanceRequest // of this second
	vehicles map[int]*vehicle
	stopped  map[int]report // the latest report of each vehicle that is stopped in a travel lane

	traffic   map[segmentMinute]map[int]speeds // by vehicle
	accidents map[segmentMinute]bool
	lavs      map[segmentMinute]int // those worked out so far
}

func newCity(out io.Writer) *city {
	return &city{
		out: out, vehicles: map[int]*vehicle{}, stopped: map[int]report{},
		traffic: map[segmentMinute]map[int]speeds{}, accidents: map[segmentMinute]bool{}, lavs: map[segmentMinute]int{},
	}
}

// take handles the next position report.
func (c *city) take(r report) {
	v, isKnown := c.vehicles[r.vid]
	if !isKnown {
		v = &vehicle{}
		c.vehicles[r.vid] = v
	}
	isOnTrip := isKnown && v.last.time == r.time-30
	if !isOnTrip || v.last.segment != r.segment {
		if isOnTrip {
			v.balance += v.quoted
		}
		if r.lane != exitLane {
			v.quoted = c.notify(r)
		}
	}

	if !isOnTrip || v.last.place != r.place {
		v.repeats = 0
	}
	v.last = r
	delete(c.stopped, r.vid)
	if v.repeats++; v.repeats >= 4 && r.lane != entryLane && r.lane != exitLane {
		c.stopped[r.vid] = r
	}

	here := segmentMinute{r.segment, r.time / 60}
	if c.traffic[here] == nil {
		c.traffic[here] = map[int]speeds{}
	}
	s := c.traffic[here][r.vid]
	c.traffic[here][r.vid] = speeds{s.sum + r.speed, s.reports + 1}
}

// endSecond answers its requests for balances, which count its own charges, and notes where two vehicles are stopped in one place.
func (c *city) endSecond() {
	for _, request := range c.requests {
		fmt.Fprintf(c.out, "balance,%d,%d,%d\n", c.now, request.qid, c.vehicles[request.vid].balance)
	}
	vehicles := map[place]int{}
	for _, r := range c.stopped {
		if c.now-r.time >= 30 {
			continue
		}
		if vehicles[r.place]++; vehicles[r.place] == 2 {
			c.accidents[segmentMinute{r.segment, c.now / 60}] = true
		}
	}
	c.now, c.requests = c.now+1, nil
}

// notify tells a vehicle that enters a segment of any accident ahead, and of the toll, which it returns.
func (c *city) notify(r report) (toll int) {
	minute := r.time / 60
	lav, cars := c.lav(segmentMinute{r.segment, minute}), len(c.traffic[segmentMinute{r.segment, minute - 1}])
	if seg, found := c.accidentAhead(r.segment, minute-1); found {
		fmt.Fprintf(c.out, "accident,%d,%d,%d\n", r.time, r.vid, seg)
	} else if lav < 40 && cars > 50 {
		toll = 2 * (cars - 50) * (cars - 50)
	}
	fmt.Fprintf(c.out, "toll,%d,%d,%d,%d\n", r.time, r.vid, lav, toll)
	return toll
}

// accidentAhead finds the nearest accident of a minute in a segment or the four after it.
func (c *city) accidentAhead(s segment, minute int) (seg int, found bool) {
	for range 5 {
		if c.accidents[segmentMinute{s, minute}] {
			return s.seg, true
		}
		if s.dir == 0 {
			s.seg++
		} else {
			s.seg--
		}
	}
	return 0, false
}

// lav is the latest average velocity: the mean, over those of the five minutes before that had traffic, of the mean of each
// vehicle's mean speed. It is rounded, and 0 if there was no traffic.
func (c *city) lav(at segmentMinute) int {
	if lav, isKnown := c.lavs[at]; isKnown {
		return lav
	}
	total, minutes := new(big.Rat), 0 // An inexact sum could round a half the other way.
	for minute := at.minute - 5; minute < at.minute; minute++ {
		if vehicles := c.traffic[segmentMinute{at.segment, minute}]; len(vehicles) > 0 {
			sum := 0.0
			for _, s := range vehicles {
				sum += float64(s.sum) / float64(s.reports)
			}
			total.Add(total, new(big.Rat).SetFloat64(sum/float64(len(vehicles))))
			minutes++
		}
	}
	sum, _ := total.Float64()
	c.lavs[at] = int(math.Round(sum / float64(max(minutes, 1))))
	return c.lavs[at]
}
