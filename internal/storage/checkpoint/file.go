package checkpoint

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// This file has the bytes of a checkpoint file, which docs/checkpoint-format.md describes. A file is a
// series of pieces, each followed by the checksum of all pieces so far, so no length is used before it
// has been checked, and no block can be lost, repeated or moved.

// Version is the format that this release writes, and the newest that it reads.
const Version = 3

const (
	magic      = "streamsql state\n"
	headSize   = 16 // a block's rows, the length of its name, and the length of its data
	bufferSize = 64 << 10
)

var (
	order      = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errCutShort = errors.New("it is cut short")
)

// newerError is the version of a sound file that a later release wrote.
type newerError uint32

func (e newerError) Error() string {
	return fmt.Sprintf("it has format %d, and this release of streamsql reads only up to %d", uint32(e), Version)
}

type encoder struct {
	out *bufio.Writer
	sum uint32
}

// piece reports the failure of any write so far.
func (e *encoder) piece(data []byte) error {
	e.sum = crc32.Update(e.sum, castagnoli, data)
	_, _ = e.out.Write(data)
	_, err := e.out.Write(order.AppendUint32(e.out.AvailableBuffer(), e.sum))
	return err
}

func encode(out io.Writer, snapshot *Snapshot, taken time.Time) error {
	e := encoder{out: bufio.NewWriterSize(out, bufferSize)}
	_ = e.piece(order.AppendUint32([]byte(magic), Version))
	_ = e.piece(order.AppendUint64(nil, uint64(taken.UnixMicro())))
	err := snapshot.Blocks(func(name string, data []byte, rows int) error {
		head := order.AppendUint32(make([]byte, 0, headSize), uint32(rows))
		_ = e.piece(order.AppendUint64(order.AppendUint32(head, uint32(len(name))), uint64(len(data))))
		_ = e.piece([]byte(name))
		return e.piece(data)
	})
	if err != nil {
		return err
	}
	_ = e.piece(make([]byte, headSize))
	return e.out.Flush()
}

// decoder reads a file. Each of its errors but newerError means that the file is damaged.
type decoder struct {
	in       io.Reader
	at, size int64
	sum      uint32
	// path, if set, is that of a file which will stay. Large blocks are then read from it again, when their turn comes.
	path string
}

func newDecoder(in io.Reader, size int64) *decoder {
	return &decoder{in: bufio.NewReaderSize(in, bufferSize), size: size}
}

// piece reads into buffer if that has room. It never allocates more than the file has left.
func (d *decoder) piece(length uint64, buffer []byte) ([]byte, error) {
	left := d.size - d.at - crc32.Size
	if left < 0 || length > uint64(left) {
		return nil, errCutShort
	}
	if uint64(cap(buffer)) < length+crc32.Size {
		buffer = make([]byte, length+crc32.Size)
	}
	buffer = buffer[:length+crc32.Size]
	if _, err := io.ReadFull(d.in, buffer); err != nil {
		return nil, fmt.Errorf("it cannot be read: %w", err)
	}
	d.sum = crc32.Update(d.sum, castagnoli, buffer[:length])
	if d.sum != order.Uint32(buffer[length:]) {
		return nil, fmt.Errorf("the checksum of the bytes from %d is wrong", d.at)
	}
	d.at += int64(len(buffer))
	return buffer[:length], nil
}

// again returns a function that reads and checks the next piece anew, or else aborts.
func (d *decoder) again(length uint64) func() []byte {
	start := *d
	return func() (data []byte) {
		file, err := os.Open(start.path)
		if err == nil {
			defer file.Close()
			from := start
			from.in = io.NewSectionReader(file, start.at, start.size)
			data, err = from.piece(length, nil)
		}
		if err != nil {
			diag.Must(folderError("read", filepath.Dir(start.path), err))
		}
		return data
	}
}

// version reads the first piece, which is the same in every format.
func (d *decoder) version() (int, error) {
	start, err := d.piece(uint64(len(magic))+4, nil)
	if err != nil {
		return 0, err
	}
	switch version := order.Uint32(start[len(magic):]); {
	case string(start[:len(magic)]) != magic || version == 0:
		return 0, errors.New("it does not start as a checkpoint does")
	case version > Version:
		return 0, newerError(version)
	default:
		return int(version), nil
	}
}

// Part is the size of the rows that have one name.
type Part struct {
	Name        string
	Rows, Bytes int64
}

// Contents is what a checkpoint file holds.
type Contents struct {
	Version int
	Taken   time.Time
	Parts   []Part // in the order of the file
	Saved   *Saved // the rows of the parts that were asked for

	SegmentBytes int64 // in the other files that it needs, if it has been inspected
}

// contents reads and checks the whole file, and keeps the rows of the wanted parts.
func (d *decoder) contents(wanted func(name string) bool) (*Contents, error) {
	version, err := d.version()
	if err != nil {
		return nil, err
	}
	taken, err := d.piece(8, nil)
	if err != nil {
		return nil, err
	}
	c := &Contents{Version: version, Taken: time.UnixMicro(int64(order.Uint64(taken))), Saved: &Saved{Version: version}}
	places := map[string]int{} // in c.Parts
	var head, name, spare []byte
	for {
		if head, err = d.piece(headSize, head); err != nil {
			return nil, err
		}
		rows := order.Uint32(head)
		if rows == 0 {
			if d.at != d.size {
				return nil, errors.New("it goes on after its end")
			}
			return c, nil
		}
		if name, err = d.piece(uint64(order.Uint32(head[4:])), name); err != nil {
			return nil, err
		}
		place, known := places[string(name)]
		if !known {
			place, c.Parts = len(c.Parts), append(c.Parts, Part{Name: string(name)})
			places[c.Parts[place].Name] = place
		}
		part, length := &c.Parts[place], order.Uint64(head[8:])
		switch {
		case !wanted(part.Name):
			spare, err = d.piece(length, spare)
		case d.path != "" && length > bufferSize:
			c.Saved.add(part.Name, d.again(length))
			spare, err = d.piece(length, spare)
		default:
			var data []byte
			data, err = d.piece(length, nil)
			c.Saved.Add(part.Name, data)
		}
		if err != nil {
			return nil, err
		}
		part.Rows, part.Bytes = part.Rows+int64(rows), part.Bytes+int64(length)
	}
}
