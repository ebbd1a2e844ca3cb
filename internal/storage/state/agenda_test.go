package state

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAgendaAgainstTimers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var agenda Agenda
	var timers Timers
	var ids IDs
	for step := range int64(50_000) {
		id, time := ids.New(), step/10+random.Int64N(2000)
		agenda.Set(time, id)
		timers.Set(time, id)
		for timers.Due(step / 10) {
			if due, want := timers.Pop(); agenda.Earliest() != due || agenda.Pop() != want {
				t.Fatalf("at step %d, %d has not come at %d", step, want, due)
			} else {
				ids.Free(want)
			}
		}
	}
	if got := len(slices.Collect(agenda.All())); got != ids.Len() {
		t.Errorf("it lists %d of %d ids", got, ids.Len())
	}
}
