package state

import "github.com/streamsql/streamsql/internal/base/invariants"

// List is the ends of a doubly linked list of ids. The zero List is empty.
type List struct{ first, last int32 } // each plus 1

// First returns the first id, or -1.
func (l List) First() int32 { return l.first - 1 }

// Last returns the last id, or -1.
func (l List) Last() int32 { return l.last - 1 }

// Empty reports whether the list has no ids.
func (l List) Empty() bool { return l.first == 0 }

// Links holds the links of any number of Lists. An id is in at most one of them.
type Links struct {
	audits invariants.Pacer
	links  Array[link]
}

type link struct{ previous, next int32 } // each plus 1

// Next returns the id after id, or -1.
func (k *Links) Next(id int32) int32 { return k.links.Peek(int(id)).next - 1 }

// Previous returns the id before id, or -1.
func (k *Links) Previous(id int32) int32 { return k.links.Peek(int(id)).previous - 1 }

// Append puts id at the end of l.
func (k *Links) Append(l *List, id int32) { k.InsertAfter(l, l.Last(), id) }

// InsertAfter puts id after previous, or at the start of l if previous is -1.
func (k *Links) InsertAfter(l *List, previous, id int32) {
	k.links.Extend(int(id))
	forward := k.forward(l, previous+1)
	next := *forward
	*forward = id + 1
	*k.backward(l, next) = id + 1
	*k.links.At(int(id)) = link{previous + 1, next}
	if invariants.Enabled {
		k.audit(*l, id)
	}
}

// Remove takes id out of l.
func (k *Links) Remove(l *List, id int32) {
	if invariants.Enabled {
		k.audit(*l, id)
	}
	own := *k.links.Peek(int(id))
	*k.forward(l, own.previous) = own.next
	*k.backward(l, own.next) = own.previous
}

func (k *Links) forward(l *List, from int32) *int32 {
	if from == 0 {
		return &l.first
	}
	return &k.links.At(int(from - 1)).next
}

func (k *Links) backward(l *List, from int32) *int32 {
	if from == 0 {
		return &l.last
	}
	return &k.links.At(int(from - 1)).previous
}

// Bytes returns the memory held.
func (k *Links) Bytes() int64 { return k.links.Bytes() }

func (k *Links) page(p *Pager)     { k.links.page(p) }
func (k *Links) evict(writes bool) { k.links.evict(writes) }

// Rows holds any number of Lists of byte strings.
type Rows struct {
	Heap
	Links
}

// Push stores a copy of row at the end of l.
func (r *Rows) Push(l *List, row []byte) int32 {
	id := r.Put(row)
	r.Append(l, id)
	return id
}

// Take removes a row from l and returns it.
func (r *Rows) Take(l *List, id int32) string {
	row := r.Get(id)
	r.Remove(l, id)
	r.Free(id)
	return row
}

// Clear removes all rows of l.
func (r *Rows) Clear(l *List) {
	for !l.Empty() {
		r.Take(l, l.First())
	}
}

// Bytes returns the memory held.
func (r *Rows) Bytes() int64 { return r.Heap.Bytes() + r.Links.Bytes() }
