// Handroad answers Linear Road in plain Go, straight from the benchmark's rules, to check the script against.
//
//	handroad FOLDER
//
// It reads the files of `streamsql gen linearroad`, and prints the script's lines in an order of its own.
// It is written to be plainly right, and forgets little.
package main

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: handroad FOLDER")
		os.Exit(2)
	}
	if err := run(os.Args[1], os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "handroad:", err)
		os.Exit(1)
	}
}

func run(folder string, output io.Writer) error {
	out := bufio.NewWriter(output)
	city := newCity(out)
	type vehicleDay struct{ vid, day, xway int }
	history := map[vehicleDay]int{}
	err := cmp.Or(
		eachRow(folder, "toll_history", func(f []int) { history[vehicleDay{f[0], f[1], f[2]}] = f[3] }),
		eachRow(folder, "input", func(f []int) {
			kind, time, vid, speed, xway, lane, dir, seg, pos, qid, day := f[0], f[1], f[2], f[3], f[4], f[5], f[6], f[7], f[8], f[9], f[10]
			for city.now < time {
				city.endSecond()
			}
			switch kind {
			case 0:
				city.take(report{time, vid, speed, place{segment{xway, dir, seg}, lane, pos}})
			case 2:
				city.requests = append(city.requests, balanceRequest{vid, qid})
			case 3:
				fmt.Fprintf(out, "expenditure,%d,%d,%d\n", time, qid, history[vehicleDay{vid, day, xway}])
			}
		}))
	city.endSecond()
	return cmp.Or(err, out.Flush())
}

// eachRow calls take with the fields of each line of a file after its header.
func eachRow(folder, name string, take func(fields []int)) error {
	file, err := os.Open(filepath.Join(folder, name+".csv"))
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Scan()
	var fields []int
	for lines.Scan() {
		fields = fields[:0]
		for text := range strings.SplitSeq(lines.Text(), ",") {
			n, err := strconv.Atoi(text)
			if err != nil {
				return fmt.Errorf("%s: %w", file.Name(), err)
			}
			fields = append(fields, n)
		}
		take(fields)
	}
	return lines.Err()
}
