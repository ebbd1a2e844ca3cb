package flow

import (
	"cmp"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
)

// Budget is one limit on the memory of many accounts. Any goroutine may use it.
type Budget struct {
	mutex      sync.Mutex
	limit      int64 // 0 until the default is needed
	guardsHeap bool
	total      int64
	accounts   map[*Account]struct{}
	leaving    map[*Account]struct{} // refused, and still on the heap
}

// Account is the part of a budget that one job holds, or one thing that jobs share.
type Account struct {
	budget  *Budget
	evict   func(cause error) // nil if it cannot be stopped from outside
	bytes   int64
	largest holding
}

// holding is what a holder was last seen to hold.
type holding struct {
	holder
	held int64
}

// NewBudget returns a budget of so many bytes, or for 0, of three quarters of what the process may use.
func NewBudget(limit int64) *Budget {
	return &Budget{limit: limit, accounts: map[*Account]struct{}{}, leaving: map[*Account]struct{}{}}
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
	a.set(min(bytes, a.bytes))
}

func (a *Account) set(bytes int64) {
	if _, isOpen := a.budget.accounts[a]; isOpen {
		a.budget.total, a.bytes = a.budget.total+bytes-a.bytes, bytes
	}
}

// Close gives back all that the account holds, for good.
func (a *Account) Close() {
	a.budget.mutex.Lock()
	defer a.budget.mutex.Unlock()
	a.set(0)
	delete(a.budget.accounts, a)
	delete(a.budget.leaving, a)
}

// refuse empties the account of a job that has to stop, or else others would be stopped too before it has.
func (a *Account) refuse(largest holding) error {
	a.set(0)
	delete(a.budget.accounts, a)
	a.budget.leaving[a] = struct{}{}
	return a.budget.refusal(largest)
}

// charge notes what a job holds by itself, the largest part of that, and what it shares with others. If the limit is
// passed, the job that holds most has to stop; the error is for when that is this one. What is shared counts as
// this job's if it has grown, so that the statement which fills a table fails, and not the queries beside it.
func (a *Account) charge(bytes int64, largest holding, shared []holding) error {
	b := a.budget
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if _, isOpen := b.accounts[a]; !isOpen {
		return nil // It is stopping.
	}
	a.set(bytes)
	a.largest = largest
	blamed, growth := bytes, int64(0)
	for _, s := range shared {
		if growth += s.held - s.shared.bytes; s.held > s.shared.bytes {
			blamed += s.held
		}
	}
	if b.isPassed(b.total + growth) {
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
		s.shared.set(s.held)
	}
	return nil
}

// check is charge for a part of a job that works beside it, and whose memory the job charges a little later.
func (b *Budget) check(bytes int64, largest holding) error {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	if b.isPassed(bytes) {
		return b.refusal(largest)
	}
	return nil
}

func (b *Budget) isPassed(total int64) bool {
	const surelyAvailable = 16 << 20 // spares a small run from asking the system
	if b.limit == 0 && total > surelyAvailable {
		b.limit, b.guardsHeap = memory.Available()/4*3, true
	}
	// The default limit is there to keep the process alive, and the heap holds more than is counted.
	return b.limit > 0 && total > b.limit || b.guardsHeap && len(b.leaving) == 0 && total > b.limit/4 && memory.HeapExceeds(b.limit)
}

func (b *Budget) refusal(largest holding) error {
	return diag.Errorf(largest.pos, "state has passed the limit of %s; %s holds %s", memory.Size(b.limit), largest.name(), memory.Size(largest.held)).
		WithHint("%s, or raise the limit with --max-memory", largest.mend)
}
