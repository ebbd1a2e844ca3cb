package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/connector/linearroad"
)

func TestTheScriptFollowsTheRules(t *testing.T) {
	for _, c := range []struct {
		name   string
		config linearroad.Config
	}{
		{"an accident that clears", linearroad.Config{Expressways: 1, Minutes: 16, Seed: 4}},
		{"two expressways", linearroad.Config{Expressways: 2, Skip: 12, Minutes: 5, Seed: 3}},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			if err := linearroad.WriteFiles(t.Context(), folder, c.config); err != nil {
				t.Fatal(err)
			}
			answers := agreedAnswers(t, folder)
			for _, kind := range []string{"toll", "accident", "balance", "expenditure"} {
				if !regexp.MustCompile(fmt.Sprintf(`(?m)^%s,.*,[1-9]\d*$`, kind)).MatchString(answers) {
					t.Errorf("no %s is above zero, so the input proves little", kind)
				}
			}
		})
	}
}

// An accident lasts until one of its vehicles is due to report again, and alerts come in the minute after each that it touches.
func TestTheMinutesOfAnAccident(t *testing.T) {
	stops := []struct{ vid, xway, first int }{
		{1, 0, 20}, {2, 0, 25}, // both are stopped from 115 to 139
		{3, 1, 149}, {4, 1, 150}, // from 240 to 268
	}
	input := "type,time,vid,speed,xway,lane,dir,seg,pos,qid,day\n"
	for time := range 361 {
		for _, s := range stops {
			if since := time - s.first; since >= 0 && since <= 90 && since%30 == 0 {
				input += fmt.Sprintf("0,%d,%d,0,%d,2,0,9,47520,-1,-1\n", time, s.vid, s.xway)
			}
		}
		if slices.Contains([]int{119, 120, 239, 240, 299, 300, 359, 360}, time) {
			for xway := range 2 {
				input += fmt.Sprintf("0,%d,%d,10,%d,0,0,5,26400,-1,-1\n", time, 10*time+xway, xway)
			}
		}
	}
	folder := t.TempDir()
	for name, text := range map[string]string{"input.csv": input, "toll_history.csv": "vid,day,xway,tolls\n"} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o666); err != nil {
			t.Fatal(err)
		}
	}
	got := regexp.MustCompile(`accident,.*`).FindAllString(agreedAnswers(t, folder), -1)
	want := []string{"accident,120,1200,9", "accident,239,2390,9", "accident,300,3001,9", "accident,359,3591,9"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

// agreedAnswers returns the sorted answers to a folder's files, which the script and the rules must both give.
func agreedAnswers(t *testing.T, folder string) string {
	t.Helper()
	var script, rules strings.Builder
	_, err := streamsql.Run(t.Context(), streamsql.Options{
		AllowFiles: true, NoHeader: true, Stdout: &script,
		Sources: map[string][]string{"input": {filepath.Join(folder, "input.csv")}, "toll_history": {filepath.Join(folder, "toll_history.csv")}},
	}, streamsql.File("../../../testdata/linearroad/linearroad.sql"))
	if err != nil {
		t.Fatal(err)
	}
	if err := run(folder, &rules); err != nil {
		t.Fatal(err)
	}
	got, want := slices.Sorted(strings.Lines(script.String())), slices.Sorted(strings.Lines(rules.String()))
	for i := range min(len(got), len(want)) {
		if got[i] != want[i] {
			t.Fatalf("in sorted order, the script has %q where the rules give %q", got[i], want[i])
		}
	}
	if len(got) != len(want) {
		t.Errorf("the script has %d answers, and the rules give %d", len(got), len(want))
	}
	return strings.Join(want, "")
}
