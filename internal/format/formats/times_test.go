package formats

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// checkTimes writes instants in a layout that leaves something out, and must read them back.
func checkTimes(t *rapid.T, instants []time.Time, layout string, file decode.File, config setup) {
	var data strings.Builder
	var want []string
	for i, instant := range instants {
		data.WriteString(instant.Format(layout) + "\n")
		want = append(want, fmt.Sprintf("%d: %s", i+1, instant.UTC().Format(time.RFC3339)))
	}
	file.Reopen = fileOf(data.String(), nil).Reopen
	if got := readFileEveryWay(t, data.String(), CSV, file, config); !slices.Equal(got, want) {
		t.Fatalf("%q gives %q, want %q", data.String(), got, want)
	}
}

func TestTheRepeatedHourFollowsTheFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := configOf("ts timestamp")
		change := rapid.SampledFrom([][2]string{
			{"Europe/Berlin", "2025-10-26T01:00:00Z"}, {"America/New_York", "2026-11-01T06:00:00Z"}, {"Australia/Sydney", "2026-04-04T16:00:00Z"},
		}).Draw(t, "change")
		config.TimeZone, _ = time.LoadLocation(change[0])
		at, _ := time.Parse(time.RFC3339, change[1])
		step, each := rapid.SampledFrom([]time.Duration{time.Minute, 15 * time.Minute, 50 * time.Minute, time.Hour}).Draw(t, "step"), rapid.IntRange(1, 3).Draw(t, "rows of each")
		var instants []time.Time
		for instant := at.Add(-3 * time.Hour); instant.Before(at.Add(3 * time.Hour)); instant = instant.Add(step) {
			instants = append(instants, slices.Repeat([]time.Time{instant.In(config.TimeZone)}, each)...)
		}
		if rapid.Bool().Draw(t, "newest first") {
			slices.Reverse(instants)
		}
		for i := 1; step == time.Minute && i < len(instants); i += 2 {
			if rapid.Bool().Draw(t, "out of order") {
				instants[i-1], instants[i] = instants[i], instants[i-1]
			}
		}
		checkTimes(t, instants, time.DateTime, decode.File{}, config)
	})
}

func TestTimesWithNoYearEndBeforeTheFileWasWritten(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		config := configOf("ts timestamp")
		config.TimeFormat = "MMM d HH:mm:ss"
		instant := time.Date(2023, 1, 1, 0, 0, 0, 0, time.UTC)
		instant = instant.AddDate(0, 0, rapid.IntRange(0, 800).Draw(t, "start"))
		var instants []time.Time
		for _, hours := range rapid.SliceOfN(rapid.IntRange(-48, 24*300), 1, 15).Draw(t, "steps") {
			instant = instant.Add(time.Duration(hours) * time.Hour)
			instants = append(instants, instant)
		}
		written := slices.MaxFunc(instants, time.Time.Compare).AddDate(0, 0, rapid.IntRange(0, 300).Draw(t, "age"))
		checkTimes(t, instants, time.Stamp, decode.File{Written: written}, config)
	})
}

func TestYears(t *testing.T) {
	in := func(year int, format string) func(*setup) {
		return func(c *setup) {
			c.Year, c.TimeFormat, c.Now = year, format, func() time.Time { return time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC) }
		}
	}
	runExamples(t, CSV, []example{
		{"by the clock", "ts timestamp", "Dec 31\nJan 1\n", in(0, "MMM d"), lines("1: 2025-12-31T00:00:00Z", "2: 2026-01-01T00:00:00Z")},
		{"a leap day", "ts timestamp", "Feb 28\nFeb 29\n", in(0, "MMM d"), lines("1: 2024-02-28T00:00:00Z", "2: 2024-02-29T00:00:00Z")},
		{"a weekday", "ts timestamp", "Sun Jan 1\n", in(0, "EEE MMM d"), lines("1: 2023-01-01T00:00:00Z")},
		{"given", "ts timestamp", "Dec 31\nFeb 29\nFeb 30\n", in(1999, "MMM d"), lines(
			"1: 1999-12-31T00:00:00Z", "2: 2000-02-29T00:00:00Z", "3 bad: column ts: cannot read 'Feb 30' as TIMESTAMP (the year was taken to be 2000…")},
		{"no day", "ts timestamp", "10:00\n", in(0, "HH:mm"), lines("1: 1970-01-01T10:00:00Z")},
	})
}
