package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"sort"
)

// windowForm is one way to write a window. On a series with a row in each millisecond, all forms of one
// length hold as many rows.
type windowForm struct {
	name  string
	slide int64 // zero for a form that reports at each row
	query func(aggregate string, length int64) string
}

func bracketed(name, pattern string, slide int64) windowForm {
	return windowForm{name, slide, func(aggregate string, length int64) string {
		// RSTREAM gives as many rows for a long window as for a short one; ISTREAM would give fewer.
		return fmt.Sprintf("SELECT RSTREAM(%s(v)) FROM series "+pattern, aggregate, length)
	}}
}

func slidingForm() windowForm {
	return bracketed("[RANGE d SLIDE 10 MILLISECONDS]", "[RANGE %d MILLISECONDS SLIDE 10 MILLISECONDS]", 10)
}

// windowCase is a query, and what is needed to work out its answer.
type windowCase struct {
	form      windowForm
	aggregate string
	length    int64
	series    series
}

// windowsSuite shows that neither a window's length nor a stretch of empty time adds to the work.
func (b *bench) windowsSuite(ctx context.Context) error {
	const (
		short, long     = 100, 10_000
		mostLengthRatio = 2
		century         = 36_525 * 24 * 60 * 60 * 1000
		mostGapRatio    = 1.2 // nothing, but for noise
	)
	dense := series{rows: b.scaled(500_000), keys: 1, rowsPerTick: 1}
	gapped := dense
	gapped.gap = century

	printComparisons(fmt.Sprintf("%s rows, one in each millisecond, from CSV to `discard:`; best of %d.", count(dense.rows), b.repeats),
		"Window of "+count(short), "Window of "+count(long))
	for _, form := range []windowForm{
		bracketed("[RANGE d]", "[RANGE %d MILLISECONDS]", 0),
		bracketed("[ROWS n]", "[ROWS %d]", 0),
		slidingForm(),
		{name: "OVER (ROWS n PRECEDING)", query: func(aggregate string, length int64) string {
			return fmt.Sprintf("SELECT %s(v) OVER (ROWS %d PRECEDING) FROM series", aggregate, length-1)
		}},
	} {
		for _, aggregate := range []string{"sum", "min", "max"} {
			err := b.raceWindows(ctx, mostLengthRatio, windowCase{form, aggregate, short, dense}, windowCase{form, aggregate, long, dense})
			if err != nil {
				return err
			}
		}
	}

	printComparisons("The same rows, with a century between their two halves.", "No gap", "Gap")
	for _, plain := range []windowCase{
		{bracketed("[TUMBLE 1 MILLISECOND]", "[TUMBLE %d MILLISECOND]", 1), "sum", 1, dense},
		{slidingForm(), "sum", short, dense},
	} {
		withGap := plain
		withGap.series = gapped
		if err := b.raceWindows(ctx, mostGapRatio, plain, withGap); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) raceWindows(ctx context.Context, limit float64, first, second windowCase) error {
	paths, err := b.seriesFiles(first.series, second.series)
	if err != nil {
		return err
	}
	var jobs []job
	for i, c := range []windowCase{first, second} {
		j := b.onSeries(paths[i], c.form.query(c.aggregate, c.length))
		if err := b.checkWindow(ctx, c, j); err != nil {
			return fmt.Errorf("%q: %w", j, err)
		}
		jobs = append(jobs, j.discarding())
	}
	runs, err := b.race(ctx, b.repeats, os.DevNull, jobs...)
	if err != nil {
		return err
	}
	printComparison(fmt.Sprintf("`%s`, `%s`", first.aggregate, first.form.name), runs[0], runs[1], limit)
	return nil
}

func (b *bench) checkWindow(ctx context.Context, c windowCase, j job) error {
	path := b.scratchFile("answer")
	if _, err := b.measure(ctx, j.with("--timestamps"), path); err != nil {
		return err
	}
	output, err := os.Open(path)
	if err != nil {
		return err
	}
	defer output.Close()
	return c.check(output)
}

// check counts an output's lines, "instant,value", and works out some of them from the series.
func (c windowCase) check(output io.Reader) error {
	const stride = 997
	lines, number := bufio.NewScanner(output), int64(0)
	for ; lines.Scan(); number++ {
		if number%stride != 0 {
			continue
		}
		var instant, got int64
		if _, err := fmt.Sscanf(lines.Text(), "%d,%d", &instant, &got); err != nil {
			return fmt.Errorf("cannot read the line %q: %w", lines.Text(), err)
		}
		values := c.valuesAt(instant)
		if len(values) == 0 {
			return fmt.Errorf("there is a result at %d, where the window is empty", instant)
		}
		if want := fold(c.aggregate, values); got != want {
			return fmt.Errorf("the result at %d is %d, and should be %d", instant, got, want)
		}
	}
	if lines.Err() == nil && number != c.reports() {
		return fmt.Errorf("there are %d results, and should be %d", number, c.reports())
	}
	return lines.Err()
}

// reports returns the number of results: one for each row, or for each sliding window that holds a row.
func (c windowCase) reports() int64 {
	if c.form.slide == 0 {
		return c.series.rows
	}
	trailing := c.length/c.form.slide - 1 // the windows that follow a run of rows
	if c.series.gap > 0 {
		trailing *= 2
	}
	return c.series.rows/c.form.slide + trailing
}

func (c windowCase) valuesAt(instant int64) []int64 {
	end := instant // A sliding window leaves its end out.
	if c.form.slide == 0 {
		end++
	}
	row := int64(sort.Search(int(c.series.rows), func(row int) bool { return c.series.time(int64(row)) >= end-c.length }))
	var values []int64
	for ; row < c.series.rows && c.series.time(row) < end; row++ {
		values = append(values, seriesValue(row))
	}
	return values
}

func fold(aggregate string, values []int64) (sum int64) {
	switch aggregate {
	case "min":
		return slices.Min(values)
	case "max":
		return slices.Max(values)
	}
	for _, value := range values {
		sum += value
	}
	return sum
}
