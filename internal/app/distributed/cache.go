package distributed

import (
	"container/list"
	"sync"
	"time"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// cache keeps key groups and readers between their calls. One that is in use is not in it, so a call
// that fails halfway leaves nothing behind.
type cache struct {
	mutex        sync.Mutex
	entries      map[cacheKey]*list.Element
	byUse        list.List // of *cacheEntry, the least recently used first
	bytes, limit int64
}

type cacheKey struct {
	job          string
	stage, group int
}

type cacheEntry struct {
	cached
	key   cacheKey
	token uint64
	bytes int64
	used  time.Time
}

type cached interface {
	size() int64
	Close()
}

func (k Key) inCache() cacheKey { return cacheKey{k.Job.ID, k.Stage.Number, k.Group} }

// take removes and returns what was put under a key with the given token, or else nil.
func (c *cache) take(key Key, token uint64) cached {
	c.mutex.Lock()
	e := c.remove(c.entries[key.inCache()])
	c.mutex.Unlock()
	switch {
	case e == nil:
		return nil
	case e.token != token:
		e.Close()
		return nil
	}
	return e.cached
}

// put makes room by dropping others, and drops those whose work has evidently moved elsewhere.
func (c *cache) put(key Key, token uint64, value cached) {
	const longestUnused = time.Hour
	added := &cacheEntry{value, key.inCache(), token, value.size(), time.Now()}
	c.mutex.Lock()
	if c.entries == nil {
		c.entries, c.limit = map[cacheKey]*list.Element{}, memory.Available()/2
	}
	dropped := []*cacheEntry{c.remove(c.entries[added.key])}
	for oldest := c.byUse.Front(); oldest != nil; oldest = c.byUse.Front() {
		if c.bytes+added.bytes <= c.limit && added.used.Sub(oldest.Value.(*cacheEntry).used) < longestUnused {
			break
		}
		dropped = append(dropped, c.remove(oldest))
	}
	c.entries[added.key], c.bytes = c.byUse.PushBack(added), c.bytes+added.bytes
	c.mutex.Unlock()
	closeAll(dropped)
}

func (c *cache) clear() {
	var dropped []*cacheEntry
	c.mutex.Lock()
	for c.byUse.Len() > 0 {
		dropped = append(dropped, c.remove(c.byUse.Front()))
	}
	c.mutex.Unlock()
	closeAll(dropped)
}

// remove returns nil for nil.
func (c *cache) remove(element *list.Element) *cacheEntry {
	if element == nil {
		return nil
	}
	e := c.byUse.Remove(element).(*cacheEntry)
	delete(c.entries, e.key)
	c.bytes -= e.bytes
	return e
}

func closeAll(entries []*cacheEntry) {
	for _, e := range entries {
		if e != nil {
			e.Close()
		}
	}
}
