package memory

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

func TestString(t *testing.T) {
	for size, want := range map[Size]string{
		0: "0 bytes", 1023: "1023 bytes", 1 << 10: "1 KiB", 1536: "1.5 KiB", 16 << 20: "16 MiB", 3 << 30: "3 GiB", 1 << 50: "1024 TiB",
	} {
		if got := size.String(); got != want {
			t.Errorf("%d bytes: got %q, want %q", int64(size), got, want)
		}
	}
}

func TestParse(t *testing.T) {
	for text, want := range map[string]Size{
		"1": 1, "100B": 100, "2k": 2 << 10, "512MiB": 512 << 20, "512 mb": 512 << 20, "1.5GB": 3 << 29, "1T": 1 << 40,
	} {
		if got, err := Parse(text); got != want || err != nil {
			t.Errorf("Parse(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "MiB", "0", "0.5", "-1G", "1KM", "1BB", "1II", "1X", "1,5G", "NaN", "Inf", "1e30", "9999999T"} {
		if got, err := Parse(text); err == nil || !strings.Contains(err.Error(), "is not a size") {
			t.Errorf("Parse(%q) = %d, %v; want an error", text, got, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range []string{"512MiB", "1.5 gb", "1ı", "\xffK"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if size, err := Parse(text); (size > 0) != (err == nil) {
			t.Errorf("Parse(%q) = %d, %v", text, size, err)
		}
	})
}

func TestNumberAfter(t *testing.T) {
	file := filepath.Join(t.TempDir(), "limits")
	if err := os.WriteFile(file, []byte("4096\nMemTotal:   812 kB\nMax data size   unlimited   7\nEmpty:\n9\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	for label, want := range map[string]int64{"": 4096, "MemTotal:": 812, "Max data size": 0, "Empty:": 0, "Absent:": 0} {
		if got := numberAfter(file, label); got != want {
			t.Errorf("after %q: got %d, want %d", label, got, want)
		}
	}
	if got := numberAfter(file+".absent", ""); got != 0 {
		t.Errorf("in an absent file: got %d, want 0", got)
	}
}

func TestAvailableIsPlausible(t *testing.T) {
	if got := Available(); got < 16<<20 || got > 1<<50 {
		t.Errorf("got %s", Size(got))
	}
}

func TestAvailableIsWithinTheControlGroup(t *testing.T) {
	limit, err := memlimit.FromCgroup()
	if err != nil {
		t.Skip(err)
	}
	if got := Available(); got > int64(limit) {
		t.Errorf("got %s in a group of %s", Size(got), Size(limit))
	}
}
