package main

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// describeMachine names the hardware, as far as the system tells, and the version of Go.
func describeMachine() string {
	var parts []string
	if model := systemFact("/proc/cpuinfo", "model name"); model != "" {
		parts = append(parts, model)
	}
	parts = append(parts, fmt.Sprint(runtime.GOMAXPROCS(0), " cores"))
	if bytes := systemMemory("MemTotal"); bytes > 0 {
		parts = append(parts, size(bytes)+" of memory")
	}
	return strings.Join(append(parts, runtime.GOOS+"/"+runtime.GOARCH, runtime.Version()), ", ")
}

// systemMemory returns a figure of /proc/meminfo, or 0 where the system does not tell.
func systemMemory(name string) (bytes int64) {
	_, _ = fmt.Sscan(systemFact("/proc/meminfo", name), &bytes)
	return bytes << 10
}

// systemFact returns the value on a file's line "name: value", or "".
func systemFact(path, name string) string {
	text, _ := os.ReadFile(path) // Only Linux has these files.
	for line := range strings.Lines(string(text)) {
		if key, value, _ := strings.Cut(line, ":"); strings.TrimSpace(key) == name {
			return strings.TrimSpace(value)
		}
	}
	return ""
}

// report is where a suite's figures go: to standard output, and to be kept for the docs.
var report io.Writer = os.Stdout

func printParagraph(text string) { fmt.Fprintf(report, "\n%s\n", text) }

// printTable starts a table under a caption. Rows are printed as they are measured.
func printTable(caption string, columns ...string) {
	printParagraph(caption + "\n")
	printRow(columns...)
	fmt.Fprintln(report, "|"+strings.Repeat("---|", len(columns)))
}

func printRow(cells ...string) { fmt.Fprintln(report, "| "+strings.Join(cells, " | ")+" |") }

// String gives the three costs as one cell, in the order that costsLegend names them.
func (m measurement) String() string {
	return fmt.Sprintf("%s, %s, %s", duration(m.wall), duration(m.cpu), size(m.peakRSS))
}

const costsLegend = "A run is shown as wall time, CPU time, peak RSS."

func duration(d time.Duration) string {
	switch milliseconds := d.Seconds() * 1000; {
	case milliseconds < 10:
		return fmt.Sprintf("%.2f ms", milliseconds)
	case milliseconds < 1000:
		return fmt.Sprintf("%.0f ms", milliseconds)
	}
	return fmt.Sprintf("%.2f s", d.Seconds())
}

func size(bytes int64) string { return memory.Size(bytes).String() }

// count writes a positive number with commas between its thousands.
func count(n int64) string {
	if n < 1000 {
		return fmt.Sprint(n)
	}
	return fmt.Sprintf("%s,%03d", count(n/1000), n%1000)
}

// ratio is how many times one cost is another. Where a cost could not be measured it is NaN or infinite,
// which is not at most anything.
type ratio float64

func ratioOf[T ~int64](a, b T) ratio { return ratio(a) / ratio(b) }

func (r ratio) String() string { return fmt.Sprintf("%.2f×", float64(r)) }

func (r ratio) atMost(limit float64) string {
	return judged(r.String(), fmt.Sprint("≤ ", limit), float64(r) <= limit)
}

func (r ratio) atLeast(limit float64) string {
	return judged(r.String(), fmt.Sprint("≥ ", limit), float64(r) >= limit)
}

// judged sets a figure beside its target.
func judged(figure, target string, isMet bool) string {
	if isMet {
		return fmt.Sprintf("%s (%s: met)", figure, target)
	}
	return fmt.Sprintf("%s (%s: **missed**)", figure, target)
}

// printComparisons starts a table whose rows printComparison writes.
func printComparisons(caption, first, second string) {
	printTable(caption+" "+costsLegend, "Case", first, second, "CPU ratio", "Wall ratio (target)")
}

// printComparison shows how many times as long the second run took as the first.
func printComparison(name string, first, second measurement, limit float64) {
	printRow(name, first.String(), second.String(), ratioOf(second.cpu, first.cpu).String(), ratioOf(second.wall, first.wall).atMost(limit))
}
