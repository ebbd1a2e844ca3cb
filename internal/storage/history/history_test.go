package history

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

type row struct{ time, number int64 }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openFiles(t *testing.T) *Files {
	store, err := checkpoint.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { store.Close() })
	files, err := OpenFiles(store)
	check(t, err)
	return files
}

func add(h *History, rows []row, padding int) {
	b := vector.NewBatch([]types.Kind{types.KindInt, types.KindText})
	for _, r := range rows {
		b.Append([]types.Value{{N: r.number}, {S: strings.Repeat("x", padding)}}, r.time, 1, 0)
	}
	h.Append([]types.Column{{Name: "n", Type: types.Int}, {Name: "padding", Type: types.Text}}, b, 0, b.Len())
}

func drain(t *testing.T, c *Cursor) (rows []row) {
	defer c.Close()
	for floor := int64(math.MinInt64); !c.IsDone(); {
		b, _, later, err := c.Next()
		check(t, err)
		for i, time := range b.Times {
			if rows = append(rows, row{time, b.Columns[0].Ints[i]}); time < floor {
				t.Fatalf("a row has the time %d, after a promise of %d", time, floor)
			}
		}
		floor = later
	}
	return rows
}

func TestAgainstAList(t *testing.T) {
	for seed := range uint64(20) {
		random, files := rand.New(rand.NewPCG(seed, 0)), openFiles(t)
		h, cutoff := New(files, math.MinInt64), int64(math.MinInt64)
		var list, owed []row
		var slow *Cursor // has yet to read what it is owed
		for step := range int64(60) {
			switch random.IntN(6) {
			case 0:
				cutoff = max(cutoff, step-random.Int64N(30))
				h.Expire(cutoff, cutoff)
			case 1:
				mark, saved := h.Mark(), new(checkpoint.Snapshot)
				check(t, mark.Store())
				if mark.Save(saved.Part("history")); slow == nil {
					files.Prune(func(number int64) bool { return slices.Contains(mark.Files(), number) })
					from := new(checkpoint.Saved)
					from.AddBytes(saved.Bytes())
					h = New(files, math.MinInt64)
					h.Restore(from.Part("history"))
				}
			case 2:
				if slow == nil {
					slow, owed = h.Read(true), slices.DeleteFunc(slices.Clone(list), func(r row) bool { return r.time < cutoff })
				} else if got := drain(t, slow); !slices.Equal(got, owed) {
					t.Fatalf("seed %d, step %d: got\n%v\nand not\n%v", seed, step, got, owed)
				} else {
					slow = nil
				}
			default:
				first := len(list)
				for range random.IntN(20) {
					list = append(list, row{step - random.Int64N(5), int64(len(list))})
				}
				if len(list) > first && random.IntN(8) == 0 {
					list[first].time += 1000
				}
				add(h, list[first:], random.IntN(1+random.IntN(40_000)))
			}
		}
	}
}

func TestARowFarAheadKeepsNoLaterExtent(t *testing.T) {
	h := New(nil, math.MinInt64)
	add(h, []row{{1, 0}, {1000, 1}}, extentSize/2)
	add(h, []row{{2, 2}, {3, 3}}, extentSize/2)
	add(h, []row{{9, 4}}, 0)
	h.Expire(5, 5)
	if held, _ := h.Size(); held != 3 {
		t.Errorf("%d rows are held", held)
	}
	if got := drain(t, h.Read(true)); !slices.Equal(got, []row{{1000, 1}, {9, 4}}) {
		t.Errorf("got %v", got)
	}
}

func TestDamageIsNotReadAsRows(t *testing.T) {
	files := openFiles(t)
	h := New(files, math.MinInt64)
	add(h, []row{{1, 1}}, 3)
	check(t, h.Mark().Store())
	data, err := os.ReadFile(files.Path(1))
	check(t, err)
	check(t, os.WriteFile(files.Path(1), []byte(strings.Replace(string(data), "xxx", "xyx", 1)), 0o600))
	if _, _, _, err := h.Read(true).Next(); !strings.Contains(fmt.Sprint(err), "history-0000000001 is damaged") {
		t.Errorf("got the error %v", err)
	}
}
