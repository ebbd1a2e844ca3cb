package wal

import (
	"bufio"
	"bytes"
	"cmp"
	"hash/crc32"
	"io"
	"os"
	"slices"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// Files returns those of a store's log.
func Files(store *checkpoint.Store) checkpoint.Series { return store.Series("log") }

// Start begins the log of a store that has no checkpoint, with the file that has the number 1.
func Start(store *checkpoint.Store) (*Log, error) {
	l := newLog(store)
	l.files.Prune(func(int64) bool { return false })
	if err := l.begin(); err != nil {
		return nil, err
	}
	return l, nil
}

func newLog(store *checkpoint.Store) *Log {
	l := &Log{files: Files(store)}
	l.syncEnded.L = &l.mutex
	return l
}

// Replay gives apply each record from some file on, for good, and returns the log, ready for more. It passes over a
// last record that a crash has cut short, and refuses any other damage.
func Replay(store *checkpoint.Store, first int64, apply func(record []byte) error) (*Log, error) {
	l := newLog(store)
	numbers, err := l.files.Numbers()
	if err != nil {
		return nil, err
	}
	for l.number = first; ; l.number++ {
		isLast := !slices.ContainsFunc(numbers, func(number int64) bool { return number > l.number })
		if err := l.replayFile(l.number == first, isLast, apply); err != nil {
			return nil, err
		} else if isLast {
			break
		}
	}
	// What has been applied will be seen, so it must stay, whether or not it was acknowledged. And what was torn must not return.
	if l.file, err = l.files.Open(l.number); err != nil {
		return nil, err
	}
	if err := cmp.Or(l.file.Truncate(l.length), l.file.Sync()); err != nil {
		_ = l.file.Close()
		return nil, l.files.Fault("write to", err)
	}
	l.filled, l.synced = l.length, position(l.length)
	return l, nil
}

func (l *Log) damaged(format string, args ...any) error {
	return diag.Errorf(diag.Pos{}, "the log %s is damaged: "+format, append([]any{l.files.Path(l.number)}, args...)...).
		WithHint("restore the folder from a backup")
}

func (l *Log) replayFile(isFirst, isLast bool, apply func([]byte) error) error {
	file, err := os.Open(l.files.Path(l.number))
	if err != nil {
		return l.files.Fault("read", err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return l.files.Fault("read", err)
	}
	in, head := bufio.NewReaderSize(file, fillAhead), make([]byte, fileHead)
	if _, err := io.ReadFull(in, head); err != nil || string(head[:len(magic)]) != magic || crc32.Checksum(head[:fileHead-4], castagnoli) != order.Uint32(head[fileHead-4:]) {
		return l.damaged("it does not start as a log does")
	}
	if version := order.Uint32(head[len(magic):]); version > Version {
		return diag.Errorf(diag.Pos{}, "%s has format %d, and this release of streamsql reads only up to %d", l.files.Path(l.number), version, Version).
			WithHint("use the release that wrote it, or a later one")
	}
	if before := int64(order.Uint64(head[len(magic)+4:])); !isFirst && before != l.length {
		l.number--
		return l.damaged("it can be read only up to byte %d of %d", l.length, before)
	}
	for l.length = int64(fileHead); ; {
		record, _, err := l.read(in, l.length, info.Size())
		if err != nil {
			return l.files.Fault("read", err)
		} else if record == nil {
			break
		}
		if err := apply(record); err != nil {
			return err
		}
		l.length += int64(recordHead + len(record))
	}
	if isLast {
		return l.checkTorn(file, info.Size())
	}
	return nil
}

// read returns the record at an offset, and how much of the file had been synced by then; or nil if none is there.
func (l *Log) read(in io.Reader, offset, size int64) (record []byte, synced int64, _ error) {
	var head [recordHead]byte
	if size-offset < int64(recordHead) {
		return nil, 0, nil
	} else if _, err := io.ReadFull(in, head[:]); err != nil {
		return nil, 0, err
	}
	length := int64(order.Uint32(head[len(marker):]))
	if synced = int64(order.Uint64(head[len(marker)+4:])); string(head[:len(marker)]) != marker || length > size-offset-int64(recordHead) || synced > offset {
		return nil, 0, nil
	}
	record = make([]byte, length)
	if _, err := io.ReadFull(in, record); err != nil || checksum(l.number, offset, head[:], record) != order.Uint32(head[recordHead-4:]) {
		return nil, 0, err
	}
	return record, synced, nil
}

// checkTorn makes sure that the records end where a crash could have ended them: no later one knows that place to have been synced.
func (l *Log) checkTorn(file *os.File, size int64) error {
	const mostLooks = 1 << 10 // at what only resembles a record, as a user's text may
	window, misses := make([]byte, fillAhead+len(marker)), 0
	for start := l.length + 1; start < size && misses < mostLooks; start += fillAhead {
		n, _ := file.ReadAt(window, start)
		for at := 0; misses < mostLooks; at++ {
			next := bytes.Index(window[at:n], []byte(marker))
			if next < 0 {
				break
			}
			at += next
			offset := start + int64(at)
			record, synced, _ := l.read(io.NewSectionReader(file, offset, size-offset), offset, size)
			if record == nil {
				misses++
			} else if synced > l.length {
				return l.damaged("the record at byte %d cannot be read, though later ones can", l.length)
			}
		}
	}
	return nil
}
