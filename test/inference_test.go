package test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/streamsql/streamsql"
)

// pastTheSample repeats a record until it fills more than inference looks at first.
func pastTheSample(record string) string { return strings.Repeat(record, 1_200_000/len(record)) }

const filler = "................................................................................................"

func TestLateRecordsGiveWhatAFullLookWould(t *testing.T) {
	csv := func(usual, last string) string {
		return "v,pad\n" + pastTheSample(usual+","+filler+"\n") + last + ",\n"
	}
	json := func(usual, last string) string {
		return pastTheSample(`{"v":`+usual+`,"pad":"`+filler+`"}`+"\n") + last + "\n"
	}
	for _, c := range []struct{ name, file, text, query, want string }{
		{"a fraction", "s.csv", csv("3", "4.5"), "SELECT min(v / 2), max(v) FROM s", "1.5,4.5"},
		{"a code", "s.csv", csv("7", `"0041"`), "SELECT min(v) FROM s", "0041"},
		{"a first number", "s.csv", csv("", "3"), "SELECT sum(v) FROM s", "3"},
		{"a first number among marks for gaps", "s.csv", csv("NA", "3"), "SELECT count(v), max(v) FROM s", "1,3"},
		{"a first time", "s.csv", csv("", "2026-01-01 10:00"), "SELECT max(v) FROM s", "2026-01-01T10:00:00Z"},
		{"a word", "s.csv", csv("true", "yes"), "SELECT max(v || '') FROM s", "yes"},
		{"thousands", "s.csv", csv(`"1,001"`, `"1,000,000"`), "SELECT min(v / 2) FROM s", "500"},
		{"thousands in points", "s.csv", csv("1.251", "1.251.000"), "SELECT min(v / 2) FROM s", "625"},
		{"more places", "s.csv", csv("0.1234567890123456789", "0.12345678901234567891"), "SELECT max(v) FROM s", "0.12345678901234567891"},
		{"the order of a date", "s.csv", csv("01/02/2026", "13/02/2026"), "SELECT min(v) FROM s", "2026-02-01T00:00:00Z"},
		{"a string", "s.jsonl", json("7", `{"v":"10"}`), "SELECT max(v || '') FROM s", "7"},
		{"a key that is named", "s.jsonl", json("7", `{"w":2}`), "SELECT max(w) FROM s", "2"},
		{"a key that is not", "s.jsonl", json("7", `{"w":2}`), "SELECT * FROM s WHERE v IS NULL", ",,2"},
	} {
		files := fstest.MapFS{c.file: {Data: []byte(c.text)}}
		for way, script := range map[string]string{
			"stream": "CREATE STREAM s SOURCE '" + c.file + "'; " + c.query,
			"table":  "CREATE TABLE s SOURCE '" + c.file + "'; " + c.query,
			"file":   strings.Replace(c.query, "FROM s", "FROM '"+c.file+"'", 1),
		} {
			for _, policy := range []streamsql.ErrorPolicy{streamsql.Fail, streamsql.Skip} {
				got, err := runText(t.Context(), streamsql.Options{FS: files, Final: true, NoHeader: true, OnError: policy}, script)
				if got != c.want+"\n" || err != nil {
					t.Errorf("%s, as a %s: got %q, %v; want %q", c.name, way, got, err, c.want)
				}
			}
		}
	}
}

func TestMuchOutputWaitsForAllOfItsInputToBeChecked(t *testing.T) {
	const rows = 400_000
	for last, first := range map[string]string{"4": "1", "4.5": "1.5"} {
		files := fstest.MapFS{"a.csv": {Data: []byte("v\n" + strings.Repeat("3\n", 2*rows))}, "b.csv": {Data: []byte("v\n" + last + "\n")}}
		for _, script := range []string{"CREATE STREAM s SOURCE '?.csv'; SELECT v / 2 FROM s", "SELECT v / 2 FROM '?.csv'"} {
			got, err := runText(t.Context(), streamsql.Options{FS: files, NoHeader: true}, script)
			if !strings.HasPrefix(got, strings.Repeat(first+"\n", 2*rows)) || strings.Count(got, "\n") != 2*rows+1 || err != nil {
				t.Errorf("%s gives %d lines from %.10q, and the error %v", script, strings.Count(got, "\n"), got, err)
			}
		}
	}
}

// countedFS counts the bytes that are read from its files.
type countedFS struct {
	fstest.MapFS
	read *atomic.Int64
}

type countedFile struct {
	fs.File
	read *atomic.Int64
}

func (c countedFS) Open(name string) (fs.File, error) {
	file, err := c.MapFS.Open(name)
	return countedFile{file, c.read}, err
}

func (c countedFile) Read(buffer []byte) (int, error) {
	n, err := c.File.Read(buffer)
	c.read.Add(int64(n))
	return n, err
}

func TestAFileThatFitsItsSampleIsReadOnce(t *testing.T) {
	text := "v,gap,pad\n" + strings.Repeat(pastTheSample("2.5,,"+filler+"\n"), 16)
	for script, share := range map[string]float64{
		"SELECT sum(v), count(gap) FROM 's.csv'":               1.1,
		"CREATE STREAM s SOURCE 's.csv'; SELECT max(v) FROM s": 1.1,
		"SELECT * FROM 's.csv' LIMIT 5":                        0.2,
	} {
		files := countedFS{fstest.MapFS{"s.csv": {Data: []byte(text)}}, new(atomic.Int64)}
		_, err := runText(t.Context(), streamsql.Options{FS: files, Workers: 1, Final: true}, script)
		if got := float64(files.read.Load()) / float64(len(text)); got > share || err != nil {
			t.Errorf("%s reads its file %.2f times, with the error %v", script, got, err)
		}
	}
}

func TestAnEngineInfersFromAllRecords(t *testing.T) {
	files := fstest.MapFS{"s.csv": {Data: []byte("v,pad\n" + pastTheSample("3,"+filler+"\n") + "4.5,\n")}}
	engine := openEngine(t, streamsql.Options{FS: files}, "CREATE STREAM s SOURCE 's.csv'; CREATE TABLE seen (v DOUBLE)")
	wantRows(t, engine, queryOf(t, engine, "SELECT max(v) FROM 's.csv'"), "[4.5]")
	wantRows(t, engine, queryOf(t, engine, "SELECT v FROM s WHERE v > 3"), "[4.5]")
	noError(t, engine.Exec(t.Context(), "INSERT INTO seen VALUES (1); INSERT INTO seen SELECT max(v) FROM 's.csv'"))
	wantRows(t, engine, queryOf(t, engine, "SELECT * FROM seen"), "[1]", "[4.5]")
}

func TestWhatStandardInputShowsTooLateIsABadRow(t *testing.T) {
	for last, want := range map[string]string{
		`{"v":2.5}`: "cannot read '2.5' as INT", `{"v":"41"}`: "'41' is a string", `{"v":1,"w":2}`: "'w' is not among the columns",
	} {
		options := streamsql.Options{Stdin: strings.NewReader(`{"v":1}` + "\n" + pastTheSample(`{"v":1}`+"\n") + last)}
		_, err := runText(t.Context(), options, "CREATE STREAM s SOURCE '-' WITH (format = 'jsonl'); SELECT v FROM s WHERE v > 1")
		wantErrorWith(t, err, want)
	}
}

func TestALimitWaitsToKnowWhetherAMarkIsNull(t *testing.T) {
	files := fstest.MapFS{"s.csv": {Data: []byte("v,pad\n" + pastTheSample("NA,"+filler+"\n") + "9,\n")}}
	if got, err := runText(t.Context(), streamsql.Options{FS: files}, "SELECT v FROM 's.csv' WHERE v IS NOT NULL LIMIT 1"); got != "v\n9\n" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAColumnThatStandardInputLeavesEmptyHasNoOrder(t *testing.T) {
	options := streamsql.Options{Stdin: strings.NewReader("v,pad\n" + pastTheSample(","+filler+"\n") + "9,\n10,\n")}
	_, err := runText(t.Context(), options, "SELECT max(v) FROM '-'")
	wantErrorWith(t, err, "the first records have no value for it")
}

func TestAResumedRunKeepsItsDecimalMark(t *testing.T) {
	const script = "CREATE STREAM s (v DOUBLE, pad TEXT) SOURCE 's.csv'; SELECT v FROM s WHERE v > 2"
	options := inFolder(t, map[string]string{"s.csv": pastTheSample("1.250," + filler + "\n")})
	mustInterrupt(t, options, script, 1)
	appendTo(t, "s.csv", `"2,5",`)
	got, err := runText(t.Context(), options, script)
	if wantErrorWith(t, err, "cannot read '2,5'"); got != "" {
		t.Errorf("got %.50q", got)
	}
}

func TestAResumedRunKeepsItsColumns(t *testing.T) {
	const script = "CREATE STREAM s ORDER BY t SOURCE '?.csv'; SELECT t, v / 2 FROM s [TUMBLE 1 SECOND];"
	options := inFolder(t, map[string]string{"a.csv": "t,v\n1767261600000,3\n"})
	options.NoHeader = true
	mustInterrupt(t, options, script, 1)
	mustWriteFile(t, "b.csv", "t,v,w\n1767261600001,5,x\n1767261601000,7,y\n")
	var warnings []string
	options.Warn = func(message string) { warnings = append(warnings, message) }
	mustResume(t, options, script, "1767261600000,1\n1767261600001,2\n1767261601000,3\n")
	if all := strings.Join(warnings, "\n"); !strings.Contains(all, "'w' is not among the columns") {
		t.Errorf("the warnings are %q", all)
	}
}

func TestLocalTimesGoOnAcrossACheckpoint(t *testing.T) {
	const script = "CREATE STREAM s (t TIMESTAMP, pad TEXT) ORDER BY t SOURCE '?.csv' WITH (time_zone = 'Europe/Berlin', time_format = 'dd MMM HH:mm', year = 2025); SELECT t FROM s;"
	berlin, _ := time.LoadLocation("Europe/Berlin")
	files, want := map[string]string{}, "t\n"
	for i, at := 0, time.Date(2025, 10, 26, 0, 0, 0, 0, time.UTC); i < 200; i, at = i+1, at.Add(time.Minute+time.Duration(i/120)*48*time.Hour) {
		files[fmt.Sprint(i/70, ".csv")] += at.In(berlin).Format("02 Jan 15:04,") + strings.Repeat(filler, 100) + "\n"
		want += at.Format(time.RFC3339) + "\n"
	}
	options := inFolder(t, files)
	options.Sinks, options.Workers = map[string]string{"stdout": "out"}, 3
	runs := 0
	for err := context.Canceled; err != nil; runs++ {
		if _, err = runRounds(t, options, script, 1+int64(runs/20)); !errors.Is(err, context.Canceled) {
			noError(t, err)
		}
	}
	if got := readText(t, "out"); got != want || runs < 6 {
		t.Errorf("after %d runs, got %s", runs, got)
	}
}

func TestTimesWithNoYearGoByTheFilesDate(t *testing.T) {
	options := inFolder(t, map[string]string{"s.csv": "Dec 31\nJan 1\n"})
	noError(t, os.Chtimes("s.csv", time.Time{}, time.Date(2020, 3, 1, 0, 0, 0, 0, time.UTC)))
	mustResume(t, options, "CREATE STREAM s (t TIMESTAMP) SOURCE 's.csv' WITH (time_format = 'MMM d'); SELECT * FROM s", "t\n2019-12-31T00:00:00Z\n2020-01-01T00:00:00Z\n")
}
