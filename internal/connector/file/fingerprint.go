package file

import (
	"errors"
	"hash/crc32"
	"io"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

// The first two are part of the format of checkpoints.
const (
	hashedHead = 8 << 20
	hashedTail = 1 << 10
	recentSize = 8 << 10 // lets a fingerprint end some way before the last byte that was read
)

// fingerprint identifies the first bytes of a file by their content, so that it holds for a copy and for
// a file that has grown. Checking it takes a bounded time, however many they are.
type fingerprint struct {
	size       int64
	head, tail uint32 // the CRC-32 of the first hashedHead of them, and of the last hashedTail
}

func (s fingerprint) write(w *checkpoint.Writer) { w.Int(s.size).Int(int64(s.head)).Int(int64(s.tail)) }

func readFingerprint(r *checkpoint.Reader) fingerprint {
	return fingerprint{size: connector.ReadCount(r), head: uint32(connector.ReadCount(r)), tail: uint32(connector.ReadCount(r))}
}

// What can be wrong with a file that was hashed.
var (
	errCut     = errors.New("it is shorter than it was at the checkpoint")
	errChanged = errors.New("it has been replaced or changed since the checkpoint")
)

// check reads file from its start to the end of the fingerprint, and returns errCut or errChanged unless it fits.
func (s fingerprint) check(file *hashingReader) error {
	switch err := file.Skip(s.size); {
	case errors.Is(err, io.EOF):
		return errCut
	case err != nil:
		return err
	case file.fingerprint() != s:
		return errChanged
	}
	return nil
}

// hasher is shown the bytes of a file in order, and fingerprints them.
type hasher struct {
	size     int64
	recent   []byte // the last of them
	head     uint32 // of those before recent
	headless bool   // the head is of no interest or is known, so it need not be read
	known    fingerprint
}

// hasherAfter returns a hasher for a file that is known to start with a fingerprint's bytes.
func hasherAfter(known fingerprint) hasher {
	return hasher{head: known.head, headless: true, known: known}
}

func (w *hasher) see(data []byte) {
	start, excess := w.size-int64(len(w.recent)), max(len(w.recent)+len(data)-recentSize, 0)
	old := min(excess, len(w.recent))
	w.head = w.extendHead(w.head, start, w.recent[:old])
	w.head = w.extendHead(w.head, w.size, data[:excess-old])
	w.recent = append(append(w.recent[:0], w.recent[old:]...), data[excess-old:]...)
	w.size += int64(len(data))
}

// extendHead adds to a head's sum what it covers of data, which is at the given offset in its file.
func (w *hasher) extendHead(sum uint32, offset int64, data []byte) uint32 {
	data = data[:max(min(int64(len(data)), hashedHead-offset), 0)]
	return crc32.Update(sum, crc32.IEEETable, data[max(min(int64(len(data)), w.known.size-offset), 0):])
}

func (w *hasher) fingerprint() fingerprint { return w.fingerprintNear(w.size) }

// fingerprintNear fingerprints the given number of bytes, or as few more as it can.
func (w *hasher) fingerprintNear(size int64) fingerprint {
	start := w.size - int64(len(w.recent))
	if start > 0 {
		size = max(size, start+hashedTail)
	}
	if min(size, w.size) <= w.known.size {
		return w.known
	}
	covered := w.recent[:min(size, w.size)-start]
	return fingerprint{
		size: start + int64(len(covered)), head: w.extendHead(w.head, start, covered),
		tail: crc32.ChecksumIEEE(covered[max(len(covered)-hashedTail, 0):]),
	}
}

// skip passes over n bytes of a source that shows w what is read from it. For those that no fingerprint will
// cover it calls jump, which moves the source on, or reports that it cannot.
func (w *hasher) skip(source io.Reader, n int64, jump func(n int64) bool) error {
	end := w.size + n
	if !w.headless {
		if _, err := io.CopyN(io.Discard, source, min(n, hashedHead+recentSize-w.size)); err != nil {
			return err
		}
	}
	covered := end
	if w.known.size > 0 {
		covered = min(end, w.known.size)
	}
	if gap := covered - recentSize - w.size; gap > 0 && jump(gap) {
		w.size, w.recent = w.size+gap, w.recent[:0]
	}
	_, err := io.CopyN(io.Discard, source, end-w.size)
	return err
}

// hashingReader reads a file from its start, before a hasher.
type hashingReader struct {
	hasher
	source io.Reader // it is skipped quickly if it is an io.Seeker
}

func (f *hashingReader) Read(buffer []byte) (int, error) {
	n, err := f.source.Read(buffer)
	f.see(buffer[:n])
	return n, err
}

func (f *hashingReader) Skip(n int64) error {
	return f.skip(f, n, func(n int64) bool {
		seeker, ok := f.source.(io.Seeker)
		if ok {
			_, err := seeker.Seek(n, io.SeekCurrent)
			ok = err == nil
		}
		return ok
	})
}
