package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"os"
	"path/filepath"
	"strconv"
	"sync"
)

// raceToSameRows races two jobs, each into a file, and fails unless their last runs wrote the same rows.
func (b *bench) raceToSameRows(ctx context.Context, repeats int, first, second job) (best [2]measurement, err error) {
	outputs := [2]string{b.scratchFile("first.csv"), b.scratchFile("second.csv")}
	for range repeats {
		for i, j := range []job{first, second} {
			m, err := b.measure(ctx, j, outputs[i])
			if err != nil {
				return best, err
			}
			best[i] = best[i].orBetter(m)
		}
	}
	return best, sameRows(outputs[0], outputs[1])
}

// sameRows fails unless two CSV files without headers come to the same rows, in any order. A line that starts
// with the field + or - adds or removes the rest of it. Two empty answers prove nothing, so they fail too.
func sameRows(left, right string) error {
	var (
		seed     = maphash.MakeSeed()
		sums     [2]uint64 // of the rows' hashes, so that no row need be kept
		counts   [2]int64
		failures [2]error
		readers  sync.WaitGroup
	)
	for i, path := range []string{left, right} {
		readers.Go(func() {
			failures[i] = eachChange(path, func(row []byte, weight int64) {
				sums[i] += uint64(weight) * maphash.Bytes(seed, row)
				counts[i] += weight
			})
		})
	}
	readers.Wait()
	switch err := cmp.Or(failures[0], failures[1]); {
	case err != nil:
		return err
	case sums[0] != sums[1]:
		return fmt.Errorf("the answers differ, with %d and %d rows: %w", counts[0], counts[1], difference(left, right))
	case counts[0] == 0:
		return errors.New("both answers are empty; raise -scale")
	}
	return nil
}

// difference names the least of the rows that one file has more often than the other.
func difference(left, right string) error {
	surplus := map[string]int64{}
	leftErr := eachChange(left, func(row []byte, weight int64) { surplus[string(row)] += weight })
	rightErr := eachChange(right, func(row []byte, weight int64) { surplus[string(row)] -= weight })
	var least string
	for row, excess := range surplus {
		if excess != 0 && (surplus[least] == 0 || row < least) {
			least = row
		}
	}
	if surplus[least] < 0 {
		left, right = right, left
	}
	return cmp.Or(leftErr, rightErr, fmt.Errorf("%s has %q more often than %s", filepath.Base(left), least, filepath.Base(right)))
}

// eachChange visits a file's rows in one spelling for all engines. NEXMark's text has no commas or quotes.
func eachChange(path string, visit func(row []byte, weight int64)) error {
	var row []byte
	return eachLine(path, func(line []byte) {
		weight := int64(1)
		if rest, isRemoval := bytes.CutPrefix(line, []byte("-,")); isRemoval {
			line, weight = rest, -1
		} else {
			line = bytes.TrimPrefix(line, []byte("+,"))
		}
		row = row[:0]
		for field := range bytes.SplitSeq(line, []byte(",")) {
			row = append(appendCanonical(row, field), ',')
		}
		visit(row[:len(row)-1], weight)
	})
}

// appendCanonical spells a timestamp with a space and no zone, and both it and a number without trailing zeros.
func appendCanonical(row, field []byte) []byte {
	const date, dateAndTime = len("2026-01-01"), len("2026-01-01T00:00:00")
	switch {
	case len(field) == 0 || field[0] > '9':
	case len(field) >= dateAndTime && field[4] == '-' && field[13] == ':':
		fraction := bytes.TrimRight(field[dateAndTime:], "Z0.")
		row = append(append(row, field[:date]...), ' ')
		return append(append(row, field[date+1:dateAndTime]...), fraction...)
	case bytes.IndexByte(field, '.') >= 0:
		if number, err := strconv.ParseFloat(string(field), 64); err == nil {
			// Engines may round an average's last bit differently.
			const digits = 13
			number, _ = strconv.ParseFloat(strconv.FormatFloat(number, 'g', digits, 64), 64)
			return strconv.AppendFloat(row, number, 'f', -1, 64)
		}
	}
	return append(row, field...)
}

// eachLine visits a file's lines, without their ends. A line is valid only during its visit.
func eachLine(path string, visit func(line []byte)) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 1<<20), 1<<20)
	for lines.Scan() {
		visit(lines.Bytes())
	}
	return lines.Err()
}
