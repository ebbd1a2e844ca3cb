package crash

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

var (
	crashes = flag.Int("crashes", 30, "end the engine this many times in each test")
	seed    = flag.Uint64("seed", 1, "seed the choice of moments")
	victim  = flag.String("victim", "", "be the process that is killed, in this folder")
)

// livesOfFolder is the number of crashes after which a new folder is begun, since its history only grows.
const livesOfFolder = 15

// news is a line from the victim: what it has found, or else a step that it has taken.
type news struct {
	Found  []int64
	Client int
	Step   int64
}

func TestMain(m *testing.M) {
	if flag.Parse(); *victim == "" {
		os.Exit(m.Run())
	}
	tell := func(n news) { _ = json.NewEncoder(os.Stdout).Encode(n) }
	fmt.Fprintln(os.Stderr, life{
		state: filepath.Join(*victim, "state"), sink: filepath.Join(*victim, "tens.csv"), seed: *seed,
		found: func(steps []int64) { tell(news{Found: steps}) },
		taken: func(client int, step int64) { tell(news{Client: client, Step: step}) },
	}.live(context.Background()))
}

func TestKill(t *testing.T) {
	random := rand.New(rand.NewPCG(*seed, 1))
	var dir string
	var book *ledger
	early, steps := 0, int64(0)
	for kill := range *crashes {
		if kill%livesOfFolder == 0 {
			dir, book = t.TempDir(), new(ledger)
		}
		// Some kills come while the folder is opened. The last one's life audits all before it.
		isLast, before := kill%livesOfFolder == livesOfFolder-1 || kill == *crashes-1, book.total
		if !killOnce(t, dir, book, random, !isLast && random.IntN(5) == 0) {
			early++
		}
		if steps += book.total - before; book.err != nil {
			t.Fatalf("after kill %d: %v", kill, book.err)
		}
	}
	if t.Logf("%d kills, %d of them before the clients had begun; %d steps acknowledged", *crashes, early, steps); steps == 0 {
		t.Error("no step was taken")
	}
}

// killOnce reports whether the victim got as far as its clients.
func killOnce(t *testing.T, dir string, book *ledger, random *rand.Rand, isEarly bool) (hasBegun bool) {
	process := exec.CommandContext(t.Context(), os.Args[0], "-victim", dir, "-seed", fmt.Sprint(random.Uint64()))
	complaints := new(strings.Builder)
	process.Stderr = complaints
	out, err := process.StdoutPipe()
	if err != nil || process.Start() != nil {
		t.Fatal("the victim cannot start: ", err)
	}
	kill, lines := func() { _ = process.Process.Kill() }, 1+random.IntN(300)
	if isEarly {
		defer time.AfterFunc(time.Duration(random.Int64N(int64(40*time.Millisecond))), kill).Stop()
	}
	for in := bufio.NewScanner(out); in.Scan(); {
		var n news
		if err := json.Unmarshal(in.Bytes(), &n); err != nil {
			t.Fatal(err)
		} else if hasBegun = true; n.Found != nil {
			book.found(n.Found)
		} else {
			book.taken(n.Client, n.Step)
		}
		if lines--; lines == 0 {
			time.AfterFunc(time.Duration(random.Int64N(int64(time.Millisecond))), kill)
		}
	}
	if _ = process.Wait(); complaints.Len() > 0 {
		t.Fatal(complaints)
	}
	return hasBegun
}
