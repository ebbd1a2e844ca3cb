package checkpoint

import (
	"bufio"
	"bytes"
	"errors"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func encoded(t testing.TB, s *Snapshot) []byte {
	var out bytes.Buffer
	check(t, encode(&out, s, time.UnixMicro(1)))
	return out.Bytes()
}

func decoded(data []byte) (*Contents, error) {
	return newDecoder(bytes.NewReader(data), int64(len(data))).contents(func(name string) bool { return len(name)%2 == 0 })
}

// sealed returns a file with a sound start, and the right checksum after each piece.
func sealed(pieces ...[]byte) []byte {
	var out bytes.Buffer
	e := encoder{out: bufio.NewWriter(&out)}
	for _, piece := range append([][]byte{order.AppendUint32([]byte(magic), Version), make([]byte, 8)}, pieces...) {
		_ = e.piece(piece)
	}
	_ = e.out.Flush()
	return out.Bytes()
}

func head(rows, name uint32, data uint64) []byte {
	return order.AppendUint64(order.AppendUint32(order.AppendUint32(nil, rows), name), data)
}

func TestAnyChangeIsDamage(t *testing.T) {
	whole := encoded(t, numbered(7))
	must(decoded(whole))
	damaged := func(data []byte, what string, from, to int) {
		if _, err := decoded(data); err == nil || errors.As(err, new(newerError)) {
			t.Fatalf("%s %d, %d: got %v", what, from, to, err)
		}
	}
	for from := range whole {
		for bit := range 8 {
			flipped := slices.Clone(whole)
			flipped[from] ^= 1 << bit
			damaged(flipped, "flipped", from, bit)
		}
		damaged(append(whole[:from:from], make([]byte, len(whole)-from)...), "zeros from", from, len(whole))
		for to := from + 1; to <= len(whole); to++ {
			damaged(slices.Concat(whole[:from], whole[to:]), "lost", from, to)
			damaged(slices.Concat(whole[:to], whole[from:]), "repeated", from, to)
		}
	}
}

func TestLengthsAreBoundedByTheFile(t *testing.T) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	for _, h := range [][]byte{head(1, math.MaxUint32, 0), head(1, 0, 1<<32), head(1, 0, math.MaxUint64), head(1, 0, math.MaxInt64)} {
		if _, err := decoded(sealed(h, nil, []byte("rows"))); !errors.Is(err, errCutShort) {
			t.Errorf("%x: got %v", h, err)
		}
	}
	if runtime.ReadMemStats(&after); after.TotalAlloc-before.TotalAlloc > 1<<20 {
		t.Errorf("allocated %d bytes", after.TotalAlloc-before.TotalAlloc)
	}
}

// FuzzDecode reads its input as a file, and also as pieces with the right checksums, which a fuzzer
// would never find.
func FuzzDecode(f *testing.F) {
	f.Add(encoded(f, numbered(1)))
	f.Add(bytes.Join([][]byte{head(1, 2, 3), []byte("ab"), []byte("\x02xy"), head(0, 0, 0)}, []byte("|")))
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, data := range [][]byte{input, sealed(bytes.Split(input, []byte("|"))...)} {
			c, err := decoded(data)
			if err != nil {
				continue
			}
			left := int64(len(data))
			for _, part := range c.Parts {
				left -= part.Bytes + int64(len(part.Name))
				_ = Catch(func() {
					for r := c.Saved.Part(part.Name); r.Next(); {
						for r.More() {
							r.Encoded(1)
						}
					}
				})
			}
			if left <= 0 {
				t.Errorf("the parts %v are larger than their file", c.Parts)
			}
			if _, err := decoded(data[:len(data)-1]); err == nil {
				t.Error("a file is still good without its last byte")
			}
		}
	})
}

func BenchmarkStore(b *testing.B) {
	const rows, size = 1 << 18, 1 << 10
	row, snapshot := strings.Repeat("x", size), new(Snapshot)
	snapshot.Later("rows", func(w *Writer) {
		for range rows {
			w.Encoded(row).End()
		}
	})
	s := must(Open(b.TempDir()))
	defer s.Close()
	check(b, s.Save(snapshot))
	b.Run("save", func(b *testing.B) {
		b.SetBytes(rows * size)
		for b.Loop() {
			check(b, s.Save(snapshot))
		}
	})
	b.Run("load", func(b *testing.B) {
		b.SetBytes(rows * size)
		for b.Loop() {
			must(s.Load(nil))
		}
	})
}
