package flow

import (
	"cmp"
	"fmt"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Budget is one limit on the memory of many accounts. Any goroutine may use it.
type Budget struct {
	mutex     sync.Mutex
	limit     int64        // 0 until the default is needed
	heapLimit int64        // on the whole heap, which holds more than is counted; 0 for none
	total     int64        // without what can spill
	space     *spill.Space // nil if nothing can
	buffers   int64        // the part of the total that is no state
	accounts  map[*Account]struct{}
	leaving   map[*Account]struct{} // refused, and still on the heap
}

// Account is the part of a budget that one job holds, or one thing that jobs share.
type Account struct {
	budget *Budget
	evict  func(cause error) // nil if it cannot be stopped from outside
	// Limit is on the account's own state, unless it is 0. It is set before the account is used.
	Limit int64
	room  *spill.Room // may be nil

	bytes   int64
	buffers int64
	largest holding
}

// holding is what a holder was last seen to hold.
type holding struct {
	holder
	held int64
}

func (h holding) describe(room *spill.Room) string {
	text := fmt.Sprintf("%s holds %s", h.name(), memory.Size(h.held))
	if obstacle := room.Obstacle(); obstacle != "" {
		text += "; state could not go to disk, since " + obstacle
	}
	return text
}

// NewBudget returns a budget of so many bytes, or for 0, of three quarters of what the process may use.
// The space may be nil.
func NewBudget(limit int64, space *spill.Space) *Budget {
	b := &Budget{limit: limit, space: space, heapLimit: memory.HeapLimit.Load(), accounts: map[*Account]struct{}{}, leaving: map[*Account]struct{}{}}
	b.settle(0)
	return b
}

// NewRoom returns a job's part of the disk, or nil if there is none.
func (a *Account) NewRoom() *spill.Room {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	if a.budget.space != nil {
		a.room = a.budget.space.NewRoom()
		a.room.Allow(a.Limit, 0)
	}
	return a.room
}

// NewRoom returns a part of the disk for a table, or nil if there is none.
func (b *Budget) NewRoom() *spill.Room {
	if b.space == nil {
		return nil
	}
	return b.space.NewRoom()
}

func (b *Budget) claimed() int64 {
	if b.space == nil {
		return 0
	}
	return b.space.Claimed()
}

// Open returns an empty account. If the limit is passed while this is the largest, evict is told to stop its holder.
func (b *Budget) Open(evict func(cause error)) *Account {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	a := &Account{budget: b, evict: evict}
	b.accounts[a] = struct{}{}
	return a
}

// Shrink notes that the account holds no more than so much. Growth is noted only by a job that can answer for it.
func (a *Account) Shrink(bytes int64) {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	a.set(min(bytes, a.bytes), a.buffers)
}

func (a *Account) set(bytes, buffers int64) {
	if _, isOpen := a.budget.accounts[a]; isOpen {
		a.budget.total, a.bytes = a.budget.total+bytes-a.bytes, bytes
		a.budget.buffers, a.buffers = a.budget.buffers+buffers-a.buffers, buffers
	}
}

// IsTight reports whether so much of the budget is in use that a copy of all but some bytes might not fit. A copy can be larger than what it lists.
func (a *Account) IsTight(spared int64) bool {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	return a.budget.limit > 0 && a.budget.counted()+a.budget.claimed()-spared > a.budget.limit/4
}

// Close gives back all that the account holds, for good.
func (a *Account) Close() {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	a.set(0, 0)
	delete(a.budget.accounts, a)
	delete(a.budget.leaving, a)
}

// refuse empties the account of a job that has to stop, or else others would be stopped too before it has.
func (a *Account) refuse(largest holding) error {
	a.set(0, 0)
	delete(a.budget.accounts, a)
	a.budget.leaving[a] = struct{}{}
	return a.budget.refusal(largest, a.room)
}

// charge notes what a job holds by itself, the largest part of that, and what it shares with others. If the limit is
// passed, the job that holds most has to stop; the error is for when that is this one. What is shared counts as
// this job's if it has grown, so that the statement which fills a table fails, and not the queries beside it.
func (a *Account) charge(bytes, excused, buffers int64, largest holding, shared []holding) error {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if _, isOpen := b.accounts[a]; !isOpen {
		return nil // It is stopping.
	}
	if a.set(bytes-excused+buffers, buffers); b.buffers-freeBuffers > largest.held && buffers > largest.held {
		largest = holding{holder{name: func() string { return "the space for the queries and their buffers" }, mend: "run fewer queries at once"}, b.buffers}
	}
	if a.largest = largest; a.Limit > 0 && bytes-excused > a.Limit {
		return diag.OutOfMemory.Errorf(largest.pos, "the query's state has passed its limit of %s; %s", memory.Size(a.Limit), largest.describe(a.room)).
			WithHint("%s, or raise the limit with --max-query-memory", largest.mend)
	} else if a.Limit > 0 && a.room != nil {
		a.room.Allow(a.Limit, bytes-excused)
	}
	blamed, growth := a.bytes, int64(0)
	for _, s := range shared {
		if growth += s.held - s.shared.bytes; s.held > s.shared.bytes {
			blamed += s.held
		}
	}
	if b.isPassed(b.counted() + growth) {
		victim := a
		for other := range b.accounts {
			if other.evict != nil && other.bytes > blamed {
				victim, blamed = other, other.bytes
			}
		}
		if victim == a {
			return a.refuse(slices.MaxFunc(append(shared, largest), func(x, y holding) int { return cmp.Compare(x.held, y.held) }))
		}
		victim.evict(victim.refuse(victim.largest))
	}
	for _, s := range shared {
		s.shared.set(s.held, 0)
	}
	return nil
}

// check is charge for a part of a job that works beside it, and whose memory the job charges a little later.
func (b *Budget) check(bytes int64, largest holding, room *spill.Room) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.isPassed(bytes) {
		return b.refusal(largest, room)
	}
	return nil
}

// Fits reports whether so many bytes are within a quarter of the limit, and returns that. It is the share of what no job answers for.
func (a *Account) Fits(bytes int64) (share int64, fits bool) {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.settle(bytes)
	return b.limit / 4, b.limit == 0 || bytes <= b.limit/4
}

// freeBuffers is how much buffers may take beside the limit, so that a small limit is one on state alone.
const freeBuffers = 16 << 20

func (b *Budget) counted() int64 { return b.total - min(b.buffers, freeBuffers) }

// settle finds the default limit, once so much is in use that it may matter, and tells the space what is left.
func (b *Budget) settle(total int64) {
	const surelyAvailable = 16 << 20 // spares a small run from asking the system
	if b.limit == 0 && total+b.claimed() > surelyAvailable {
		b.limit = memory.Available() / 4 * 3
		b.heapLimit = b.limit // The default is there to keep the process alive.
	}
	if b.limit > 0 && b.space != nil {
		b.space.Allow(b.limit, b.counted())
	}
}

func (b *Budget) isPassed(total int64) bool {
	b.settle(total)
	return b.limit > 0 && total > b.limit || b.heapLimit > 0 && len(b.leaving) == 0 && total+b.claimed() > b.limit/4 && memory.HeapExceeds(b.heapLimit)
}

func (b *Budget) refusal(largest holding, room *spill.Room) error {
	return diag.Errorf(largest.pos, "state has passed the limit of %s; %s", memory.Size(b.limit), largest.describe(room)).
		WithHint("%s, or raise the limit with --max-memory", largest.mend)
}
