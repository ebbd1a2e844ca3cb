package wal

import (
	"bytes"
	"fmt"
	"hash/crc32"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/storage/checkpoint"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openStore(t testing.TB) *checkpoint.Store {
	store, err := checkpoint.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { store.Close() })
	return store
}

var records = []string{"first", "", "a text that has " + marker + " in it", "last"}

// written returns the bytes of a file that has the records, and where each ends.
func written(t testing.TB, syncsEach bool) (data []byte, ends []int) {
	store := openStore(t)
	l, err := Start(store)
	check(t, err)
	for _, record := range records {
		check(t, l.Append([]byte(record[:len(record)/2]), []byte(record[len(record)/2:])))
		if ends = append(ends, fileHead+int(l.Length())); syncsEach {
			check(t, l.Sync())
		}
	}
	check(t, l.Close())
	data, err = os.ReadFile(Files(store).Path(1))
	check(t, err)
	return data, ends
}

// replay adds a record after those that it returns.
func replay(store *checkpoint.Store) (got []string, _ error) {
	l, err := Replay(store, 1, func(record []byte) error {
		got = append(got, string(record))
		return nil
	})
	if err != nil {
		return nil, err
	}
	defer l.Close()
	return got, l.Append([]byte("more"))
}

func replayBytes(t testing.TB, store *checkpoint.Store, data []byte) ([]string, error) {
	check(t, os.WriteFile(Files(store).Path(1), data, 0o600))
	return replay(store)
}

func TestALogThatIsCutShortKeepsItsWholeRecords(t *testing.T) {
	data, ends := written(t, true)
	store := openStore(t)
	for length := fileHead; length <= len(data); length++ {
		for _, zeros := range []int{0, 100} {
			whole, _ := slices.BinarySearch(ends, length+1)
			got, err := replayBytes(t, store, slices.Concat(data[:length], make([]byte, zeros)))
			again, _ := replay(store)
			if err != nil || !slices.Equal(got, records[:whole]) || !slices.Equal(again, append(got, "more")) {
				t.Fatalf("%d bytes and %d zeros gave %q, then %q, and the error %v", length, zeros, got, again, err)
			}
		}
	}
}

func TestDamageIsToldFromACrash(t *testing.T) {
	store := openStore(t)
	for _, syncsEach := range []bool{false, true} {
		data, ends := written(t, syncsEach)
		for at := range data {
			data[at] ^= 0x10
			got, err := replayBytes(t, store, data)
			data[at] ^= 0x10
			whole, _ := slices.BinarySearch(ends, at+1)
			if isDamage := at < fileHead || syncsEach && whole < len(records)-1; isDamage != (err != nil) || !isDamage && !slices.Equal(got, records[:whole]) {
				t.Fatalf("with syncs %v, a wrong byte at %d gave %q and the error %v", syncsEach, at, got, err)
			}
		}
	}
}

func TestAnEarlierFileMustBeWhole(t *testing.T) {
	store := openStore(t)
	l, err := Start(store)
	check(t, err)
	for _, record := range records {
		check(t, l.Append([]byte(record)))
		_, err := l.Rotate()
		check(t, err)
	}
	check(t, l.Close())
	if got, err := replay(store); err != nil || !slices.Equal(got, records) {
		t.Fatalf("got %q and the error %v", got, err)
	}
	check(t, os.Truncate(Files(store).Path(3), int64(fileHead)))
	if _, err := replay(store); !strings.Contains(fmt.Sprint(err), "log-0000000003 is damaged") {
		t.Errorf("a file that has lost a record gave the error %v", err)
	}
	check(t, os.Remove(Files(store).Path(2)))
	if _, err := replay(store); !strings.Contains(fmt.Sprint(err), "log-0000000002") {
		t.Errorf("a missing file gave the error %v", err)
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	head := order.AppendUint64(order.AppendUint32([]byte(magic), Version+1), 0)
	_, err := replayBytes(t, openStore(t), order.AppendUint32(head, crc32.Checksum(head, castagnoli)))
	if !strings.Contains(fmt.Sprint(err), "use the release that wrote it") {
		t.Errorf("got the error %v", err)
	}
}

func FuzzReplay(f *testing.F) {
	data, _ := written(f, true)
	f.Add(data)
	store := openStore(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, _ := replayBytes(t, store, data)
		for _, record := range got {
			if !bytes.Contains(data, []byte(record)) {
				t.Errorf("the record %q is not in the file", record)
			}
		}
	})
}
