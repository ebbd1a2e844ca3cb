package engine

import (
	"crypto/sha256"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// keys is what an engine remembers so as not to do something twice. Any goroutine may use it.
type keys struct {
	mutex   sync.Mutex
	applied map[string]bool // the keys of scripts, for good
	answers map[digest]int  // the number of each among all that there have been
	recent  []answer        // oldest first; only ever appended to
	first   int             // the number of the first of those
}

// An idempotency key is remembered for so long, unless there are more than so many.
const (
	keyLife  = 24 * time.Hour
	mostKeys = 250_000
)

type digest [16]byte

// answer is what a commit with some key has done.
type answer struct {
	key                digest
	at, rows, rejected int64
}

func digestOf(key string) digest {
	sum := sha256.Sum256([]byte(key))
	return digest(sum[:len(digest{})])
}

func (k *keys) find(key string) (_ job.Outcome, found bool) {
	if key == "" {
		return job.Outcome{}, false
	}
	k.mutex.Lock()
	defer k.mutex.Unlock()
	number, found := k.answers[digestOf(key)]
	if !found {
		return job.Outcome{}, false
	}
	return job.Outcome{Rows: k.recent[number-k.first].rows, Rejected: k.recent[number-k.first].rejected}, true
}

// add notes the key of a commit, and that of a script, unless they are empty.
func (k *keys) add(key, applied string, outcome job.Outcome, now time.Time) {
	if key != "" {
		k.addAnswer(answer{digestOf(key), now.UnixMicro(), outcome.Rows, outcome.Rejected})
	}
	if applied != "" {
		k.addApplied(applied)
	}
}

func (k *keys) addAnswer(a answer) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	for len(k.recent) >= mostKeys || len(k.recent) > 0 && a.at-k.recent[0].at > keyLife.Microseconds() {
		delete(k.answers, k.recent[0].key)
		k.recent, k.first = k.recent[1:], k.first+1
	}
	if k.answers == nil {
		k.answers = map[digest]int{}
	}
	k.answers[a.key], k.recent = k.first+len(k.recent), append(k.recent, a)
}

func (k *keys) addApplied(key string) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if k.applied == nil {
		k.applied = map[string]bool{}
	}
	k.applied[key] = true
}

func (e *engine) HasApplied(key string) bool {
	e.keys.mutex.Lock()
	defer e.keys.mutex.Unlock()
	return e.keys.applied[key]
}

func (a answer) save(w *checkpoint.Writer) {
	w.Text(string(a.key[:])).Int(a.at).Int(a.rows).Int(a.rejected).End()
}

func (k *keys) save(to *checkpoint.Snapshot) {
	k.mutex.Lock()
	defer k.mutex.Unlock()
	recent, w := k.recent, to.Part("applied")
	for _, key := range slices.Sorted(maps.Keys(k.applied)) {
		w.Text(key).End()
	}
	to.Later("keys", func(w *checkpoint.Writer) {
		for _, a := range recent {
			a.save(w)
		}
	})
}

func (k *keys) restore(from *checkpoint.Saved) {
	for r := from.Part("applied"); r.Next(); {
		k.addApplied(r.Text())
	}
	for r := from.Part("keys"); r.Next(); {
		k.addAnswer(answer{digest([]byte(r.Text())), r.Int(), r.Int(), r.Int()})
	}
}
