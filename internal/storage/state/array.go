package state

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unsafe"

	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/storage/spill"
)

// Array is a slice that a Pager can move to disk. Until one does, the test for that is the test of bounds which a slice has anyway.
// T is a string, or has no pointer. The zero Array is empty.
type Array[T any] struct {
	// Flat has all elements, or none once they are in pages.
	Flat  []T
	pages *pages[T]
}

type pages[T any] struct {
	*Pager
	shift    uint // the logarithm of a page's length
	length   int
	all      []page[T]
	resident []int // their numbers, oldest first
	recent   int   // the one that a pointer may be into
	bytes    int64 // of those
}

type page[T any] struct {
	elements  []T // nil unless it is resident
	place     spill.Place
	isChanged bool
}

// At returns where to change an element, until the array is next used.
func (a *Array[T]) At(i int) *T {
	if uint(i) < uint(len(a.Flat)) {
		return &a.Flat[i]
	}
	return a.pages.change(i)
}

// Peek is At for a reader.
func (a *Array[T]) Peek(i int) *T {
	if uint(i) < uint(len(a.Flat)) {
		return &a.Flat[i]
	}
	return a.pages.at(i)
}

// Len returns the number of elements.
func (a *Array[T]) Len() int {
	if a.pages != nil {
		return a.pages.length
	}
	return len(a.Flat)
}

// Extend adds zeros, if needed to have an element at i.
func (a *Array[T]) Extend(i int) {
	if i >= len(a.Flat) {
		a.lengthen(i + 1)
	}
}

func (a *Array[T]) lengthen(n int) {
	if p := a.pages; p == nil {
		a.Flat = Lengthen(a.Flat, n)
	} else if n > p.length {
		p.length, p.all = n, Extend(p.all, int32((n-1)>>p.shift))
	}
}

// renew leaves the array with so many zeros, and then visits the elements that it had.
func (a *Array[T]) renew(length int, visit func(elements []T)) {
	old := *a
	if old.pages == nil {
		a.Flat = memory.Make[T](length, length)
		visit(old.Flat)
		return
	}
	a.pages = newPages[T](old.pages.Pager)
	a.lengthen(length)
	for number := range old.pages.all {
		old.pages.at(number << old.pages.shift)
		page := &old.pages.all[number]
		visit(page.elements)
		old.pages.file.Free(page.place)
		page.elements = nil
	}
}

// Bytes returns the memory held.
func (a *Array[T]) Bytes() int64 {
	if p := a.pages; p != nil {
		return p.bytes + CapacityOf(p.all) + CapacityOf(p.resident)
	}
	return SizeOf(a.Flat)
}

func (a *Array[T]) page(pager *Pager) {
	if a.pages != nil {
		return
	}
	p := newPages[T](pager)
	for elements := range slices.Chunk(a.Flat, 1<<p.shift) {
		p.all = append(p.all, page[T]{place: p.write(elements, spill.Place{})})
	}
	p.length, a.Flat, a.pages = len(a.Flat), nil, p
}

func newPages[T any](pager *Pager) *pages[T] {
	pageBytes, size := uint(2<<10), uint(unsafe.Sizeof(*new(T)))
	if _, isText := any(*new(T)).(string); isText || spill.Eager {
		pageBytes = 512
	}
	return &pages[T]{Pager: pager, shift: uint(bits.Len(pageBytes/size) - 1)}
}

func (p *pages[T]) at(i int) *T {
	number := i >> p.shift
	if p.recent = number; p.all[number].elements == nil {
		p.load(number)
	}
	return &p.all[number].elements[i&(1<<p.shift-1)]
}

// change is kept apart so that At can be inlined.
//
//go:noinline
func (p *pages[T]) change(i int) *T {
	element := p.at(i)
	p.all[p.recent].isChanged = true
	return element
}

func (p *pages[T]) load(number int) {
	p.makeRoom(int64(unsafe.Sizeof(*new(T))) << p.shift)
	elements, place := make([]T, 1<<p.shift), p.all[number].place
	switch texts, isText := any(elements).([]string); {
	case place.IsZero():
	case isText:
		for i, rest := 0, p.read(nil, place); len(rest) > 0; i++ {
			size, head := binary.Uvarint(rest)
			texts[i], rest = types.View(rest[head:][:size]), rest[head+int(size):]
		}
	default:
		p.buffer = p.read(p.buffer, place)
		copy(bytesOf(elements), p.buffer)
	}
	p.all[number].elements, p.resident, p.bytes = elements, append(p.resident, number), p.bytes+bytesIn(elements)
}

func bytesOf[T any](elements []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(elements))), uintptr(len(elements))*unsafe.Sizeof(*new(T)))
}

func bytesIn[T any](elements []T) int64 {
	total := CapacityOf(elements)
	texts, _ := any(elements).([]string)
	for _, text := range texts {
		total += int64(len(text))
	}
	return total
}

func (p *pages[T]) write(elements []T, old spill.Place) spill.Place {
	p.buffer = p.buffer[:0]
	texts, isText := any(elements).([]string)
	for _, text := range texts {
		p.buffer = append(binary.AppendUvarint(p.buffer, uint64(len(text))), text...)
	}
	if !isText {
		p.buffer = append(p.buffer, bytesOf(elements)...)
	}
	p.buffer = slices.Grow(p.buffer, 8)
	return p.file.Put(p.buffer, old)
}

func (a *Array[T]) evict(writes bool) {
	p := a.pages
	for left := 0; p != nil && left < len(p.resident); left++ {
		number := p.resident[0]
		switch page := &p.all[number]; {
		case number == p.recent || page.isChanged && !writes:
			p.resident = append(p.resident, number)
		case page.isChanged:
			page.place, page.isChanged = p.write(page.elements, page.place), false
			fallthrough
		default:
			p.bytes, page.elements = p.bytes-bytesIn(page.elements), nil
		}
		p.resident = p.resident[1:]
	}
}

// Texts is a Heap that a Pager can move to disk.
type Texts struct {
	heap  Heap
	texts Array[string] // by id, once they are in pages
}

// Put stores a copy of a text.
func (t *Texts) Put(text string) int32 {
	if t.texts.pages == nil {
		return t.heap.Put(types.Bytes(text))
	}
	id := t.heap.ids.New()
	t.texts.Extend(int(id))
	t.set(id, strings.Clone(text))
	return id
}

func (t *Texts) set(id int32, text string) {
	place := t.texts.At(int(id))
	t.texts.pages.bytes += int64(len(text) - len(*place))
	*place = text
}

// Get returns a stored text.
func (t *Texts) Get(id int32) string {
	if t.texts.pages == nil {
		return t.heap.Get(id)
	}
	return *t.texts.Peek(int(id))
}

// Free forgets a text, and lets its id be reused.
func (t *Texts) Free(id int32) {
	if t.texts.pages == nil {
		t.heap.Free(id)
		return
	}
	t.set(id, "")
	t.heap.ids.Free(id)
}

// Bytes returns the memory held.
func (t *Texts) Bytes() int64 { return t.heap.Bytes() + t.texts.Bytes() }

func (t *Texts) page(pager *Pager) {
	if t.texts.pages != nil {
		return
	}
	p, id := newPages[string](pager), int32(0)
	for places := range slices.Chunk(t.heap.places, 1<<p.shift) {
		texts := make([]string, len(places))
		for i := range places {
			if id++; places[i].chunk != freed {
				texts[i] = t.heap.Get(id - 1)
			}
		}
		p.all = append(p.all, page[string]{place: p.write(texts, spill.Place{})})
	}
	p.length, t.texts.pages, t.heap = len(t.heap.places), p, Heap{ids: t.heap.ids}
}

func (t *Texts) evict(writes bool) { t.texts.evict(writes) }
