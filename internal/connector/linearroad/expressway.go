package linearroad

import "math/rand/v2"

const (
	segments      = 100 // of a mile each, in either direction
	feetInSegment = 5280
	reportEvery   = 30 // seconds
	feetPerMPH    = 44 // that a vehicle covers between two reports
	accidentEvery = 20 * 60
	historyDays   = 69

	entryLane, middleLane, exitLane = 0, 2, 4

	// idsPerExpressway is more than an expressway has vehicles or requests.
	idsPerExpressway = 1_000_000
)

type vehicle struct {
	id, pos     int32
	heldUntil   int32 // it stands still, just past its ramp, until this second
	lane, speed int8
	dir, exit   int8 // direction 0 is that of rising positions; exit is a segment
}

func (v *vehicle) segment() int { return int(v.pos / feetInSegment) }

// heading is the sign of a move in a direction.
func heading(dir int) int { return 1 - 2*dir }

// expressway simulates the traffic on one road.
type expressway struct {
	number int
	dice   *rand.Rand

	cohorts [reportEvery][]vehicle // by the second in which they report
	crowd   [2][segments]int       // the number of vehicles, by direction and segment
	parked  []parkedVehicle        // those that will make another trip, oldest first

	nextAccident int     // a second
	wreck        vehicle // the first vehicle of the latest accident
	secondWreck  int     // the second at which another joins it

	vehicles, requests int // so far
	hasHistory         map[int32]bool
}

type parkedVehicle struct {
	id    int32
	since int
}

func newExpressway(number int, seed uint64, start int) *expressway {
	e := &expressway{number: number, dice: rand.New(rand.NewPCG(seed, uint64(number))), secondWreck: -1, hasHistory: map[int32]bool{}}
	// If minutes were skipped, an accident may be under way.
	e.nextAccident = max(0, start-accidentEvery/2) + e.dice.IntN(accidentEvery)
	return e
}

// advance writes what happens in a second.
func (e *expressway) advance(now int, to *tables) {
	cohort := e.cohorts[now%reportEvery]
	staying := cohort[:0]
	for _, v := range cohort {
		e.drive(&v, now)
		e.report(&v, now, to)
		if v.lane != exitLane {
			staying = append(staying, v)
		} else if e.crowd[v.dir][v.segment()]--; e.dice.IntN(10) == 0 {
			e.parked = append(e.parked, parkedVehicle{v.id, now})
		}
	}
	for reports := len(cohort); reports < rate(now); reports++ {
		staying = append(staying, e.enter(e.newTrip(now), now, to))
	}
	if v, crashes := e.crash(now); crashes {
		staying = append(staying, e.enter(v, now, to))
	}
	e.cohorts[now%reportEvery] = staying
}

// newTrip puts a vehicle on a ramp, more likely downtown than at either end. One in a thousand will break down for a while.
func (e *expressway) newTrip(now int) vehicle {
	ramp, dir := e.dice.IntN(71)+e.dice.IntN(30), e.dice.IntN(2)
	exit := min(max(ramp+heading(dir)*(1+e.dice.IntN(30)), 0), segments-1)
	v := vehicle{pos: int32(ramp*feetInSegment + e.dice.IntN(feetInSegment)), lane: entryLane, speed: 10, dir: int8(dir), exit: int8(exit)}
	if e.dice.IntN(1000) == 0 {
		v.heldUntil = int32(now + e.dice.IntN(5*60))
	}
	return v
}

// crash returns a vehicle that is bound for an accident, if one is due. An accident takes two, and 10 to 20 minutes to clear.
func (e *expressway) crash(now int) (v vehicle, crashes bool) {
	if now < e.nextAccident {
		return e.wreck, now == e.secondWreck
	}
	e.wreck = e.newTrip(now)
	e.wreck.heldUntil = int32(now + accidentEvery/2 + e.dice.IntN(accidentEvery/2))
	e.secondWreck = now + 1 + e.dice.IntN(reportEvery-1)
	e.nextAccident += accidentEvery
	return e.wreck, true
}

// enter gives a vehicle its number, and writes its first report.
func (e *expressway) enter(v vehicle, now int, to *tables) vehicle {
	if len(e.parked) > 0 && now-e.parked[0].since > 2*reportEvery {
		v.id, e.parked = e.parked[0].id, e.parked[1:]
	} else {
		v.id = int32(e.number*idsPerExpressway + e.vehicles)
		e.vehicles++
	}
	e.crowd[v.dir][v.segment()]++
	e.report(&v, now, to)
	return v
}

// drive moves a vehicle on by 30 seconds, the slower the fuller its segment is. It never skips a segment.
func (e *expressway) drive(v *vehicle, now int) {
	if now < int(v.heldUntil) {
		v.lane, v.speed = middleLane, 0
		return
	}
	crowd := &e.crowd[v.dir]
	speed := max(80-crowd[v.segment()]/2, 12) + e.dice.IntN(11) - 5
	crowd[v.segment()]--
	v.pos = min(max(v.pos+int32(heading(int(v.dir))*speed*feetPerMPH), 0), segments*feetInSegment-1)
	crowd[v.segment()]++
	v.lane, v.speed = int8(1+e.dice.IntN(3)), int8(speed)
	if beyond := (v.segment() - int(v.exit)) * heading(int(v.dir)); beyond > 0 || beyond == 0 && e.dice.IntN(2) == 0 {
		v.lane = exitLane
	}
}

// report writes a vehicle's position. Of a thousand reports, five come with a request for the balance, and one with a
// request for a day's expenditure.
func (e *expressway) report(v *vehicle, now int, to *tables) {
	id := int(v.id)
	to[input].add(positionReport, now, id, int(v.speed), e.number, int(v.lane), int(v.dir), v.segment(), int(v.pos), unused, unused)
	switch chance := e.dice.IntN(1000); {
	case chance < 5:
		to[input].add(balanceRequest, now, id, unused, unused, unused, unused, unused, unused, e.newRequest(), unused)
	case chance == 5:
		to[input].add(expenditureRequest, now, id, unused, e.number, unused, unused, unused, unused, e.newRequest(), 1+e.dice.IntN(historyDays))
		if !e.hasHistory[v.id] {
			e.hasHistory[v.id] = true
			for day := 1; day <= historyDays; day++ {
				to[tollHistory].add(id, day, e.number, e.dice.IntN(100))
			}
		}
	}
}

func (e *expressway) newRequest() int {
	e.requests++
	return e.number*idsPerExpressway + e.requests
}
