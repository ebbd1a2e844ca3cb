// Package wal is the write-ahead log of an engine: what has changed since its last checkpoint.
//
// A record is written before its change takes effect, so a full disk refuses the change. It is synced before the change is
// acknowledged, along with all others that wait by then. docs/log-format.md describes the files.
package wal

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Version is the format that this release writes, and the newest that it reads.
const Version = 1

const (
	magic      = "streamsql log\n"
	fileHead   = len(magic) + 4 + 8 + 4 // the version, the length of the file before, and a checksum
	marker     = "\xc5rec"
	recordHead = len(marker) + 4 + 8 + 4 // the length, how much of the file had been synced, and a checksum
	// A file is filled with zeros this far ahead, since a sync that must record a new length takes twice as long.
	fillAhead = 1 << 20
	mostBytes = 1<<32 - 1
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
	zeros      [fillAhead]byte
)

// Log is the end of a log. Any goroutine may use it.
type Log struct {
	files checkpoint.Series

	mutex          sync.Mutex
	syncEnded      sync.Cond
	file           checkpoint.OpenFile
	number         int64
	length, filled int64 // of the file: its records, and its zeros too
	start, synced  position
	isSyncing      bool
	broken         error // after which there is no telling what the file holds
	refusal        error
	buffer         []byte
}

// position is the number of bytes that a Log has been given up to some point.
type position int64

// checksum is that of a record at a place, so that it passes nowhere else.
func checksum(number, offset int64, head []byte, parts ...[]byte) uint32 {
	sum := crc32.Update(uint32(number)*0x9e3779b1^uint32(offset), castagnoli, head[:recordHead-4])
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return sum
}

// Append writes a record that is made of some parts. If it fails, the log is as it was.
func (l *Log) Append(parts ...[]byte) error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	if err := cmp.Or(l.refusal, l.broken); err != nil {
		return err
	} else if int64(size) > mostBytes {
		return diag.OverLimit.Errorf(diag.Pos{}, "this changes more than 4 GiB at once").WithHint("do it in several steps")
	}
	head := order.AppendUint64(order.AppendUint32(append(l.buffer[:0], marker...), uint32(size)), uint64(l.synced-l.start))
	l.buffer = order.AppendUint32(head, checksum(l.number, l.length, head, parts...))
	if size < fillAhead/16 { // One call of the system costs more than the copy.
		for _, part := range parts {
			l.buffer = append(l.buffer, part...)
		}
		parts = nil
	}
	end := l.length + int64(recordHead+size)
	if end > l.filled && parts == nil {
		filled, _ := l.file.WriteAt(zeros[:], l.filled) // Whether the record fits is seen next.
		l.filled += int64(filled)
	}
	at := l.length
	for _, part := range append([][]byte{l.buffer}, parts...) {
		if _, err := l.file.WriteAt(part, at); err != nil {
			l.filled = l.length
			l.breakOn(l.file.Truncate(l.length))
			return l.files.Fault("write to", err)
		}
		at += int64(len(part))
	}
	l.length, l.filled = end, max(l.filled, end)
	return nil
}

func (l *Log) breakOn(err error) {
	if err != nil && l.broken == nil {
		l.broken = diag.At(diag.Pos{}, l.files.Fault("write to", err)).
			WithHint("the last changes may or may not be on the disk, and no more are taken; mend the cause, and open the folder again")
	}
}

// Length returns the bytes of the records since Rotate.
func (l *Log) Length() int64 {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.length - int64(fileHead)
}

// Sync returns when all records so far will survive a crash. Those who call it during a sync share the next.
func (l *Log) Sync() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	return l.sync()
}

func (l *Log) sync() error {
	for wanted := l.start + position(l.length); l.synced < wanted; {
		if l.broken != nil {
			return l.broken
		} else if l.isSyncing {
			l.syncEnded.Wait()
			continue
		}
		file, end := l.file, l.start+position(l.length)
		l.isSyncing = true
		l.mutex.Unlock()
		err := syncData(file)
		l.mutex.Lock()
		if l.breakOn(err); err == nil {
			l.synced = end
		}
		l.isSyncing = false
		l.syncEnded.Broadcast()
	}
	return nil
}

// Rotate starts a new file, and returns its number.
func (l *Log) Rotate() (number int64, _ error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	for l.broken == nil && l.synced < l.start+position(l.length) {
		_ = l.sync()
	}
	if l.broken != nil || l.length == int64(fileHead) {
		return l.number, l.broken
	}
	err := l.begin()
	return l.number, err
}

// begin starts the file after the present one, whose length it records.
func (l *Log) begin() error {
	next, err := l.files.Create(l.number+1, headOf(l.length))
	if err != nil {
		return err
	}
	if l.file != nil {
		_, _ = l.file.Truncate(l.length), l.file.Close() // It has been synced, and its zeros do no harm.
	}
	l.file, l.number, l.start = next, l.number+1, l.start+position(l.length)
	l.length, l.filled, l.synced = int64(fileHead), int64(fileHead), l.start+position(fileHead)
	return nil
}

// Prune removes the files before one.
func (l *Log) Prune(first int64) { l.files.Prune(func(number int64) bool { return number >= first }) }

// Refuse has the log take no more records.
func (l *Log) Refuse(refusal error) {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	l.refusal = refusal
}

// Close follows Refuse, and syncs the log.
func (l *Log) Close() error {
	l.mutex.Lock()
	defer l.mutex.Unlock()
	err := l.sync()
	_, _ = l.file.Truncate(l.length), l.file.Close()
	return err
}

// Empty returns the name and the bytes of a file that has no record, for a copy of a store whose checkpoint it follows.
func Empty(store *checkpoint.Store, number int64) (name string, data []byte) {
	return Files(store).Name(number), headOf(0)
}

func headOf(lengthBefore int64) []byte {
	head := order.AppendUint64(order.AppendUint32([]byte(magic), Version), uint64(lengthBefore))
	return order.AppendUint32(head, crc32.Checksum(head, castagnoli))
}
