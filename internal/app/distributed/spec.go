package distributed

import (
	"bytes"
	"cmp"
	"encoding/gob"
	"fmt"
	"io"
	"path/filepath"
	"time"

	"github.com/streamsql/streamsql/internal/connector/schemes"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/contract/job"
	"github.com/streamsql/streamsql/internal/sql/ast"
	"github.com/streamsql/streamsql/internal/sql/plan"
	"github.com/streamsql/streamsql/kafka"
)

// Spec is all that a worker needs to plan a script just as it was planned for submission. It holds only plain data.
type Spec struct {
	ID         string // of one submission
	Files      []File
	Statements []Statement
	Dir        string // the working folder

	Sources                     map[string][]string
	Sinks                       map[string]string
	Format                      string
	NoHeader, Timestamps, Final bool
	Skip, Fail                  bool
	StopAtEnd                   bool
	Rejects, State              string

	Unoptimized                         bool
	BatchSize, MaxRecursion, MaxNesting int
	MaxMemory, MaxWindowsPerRow         int64

	Tuning
	Pieces map[int]int // for each stage with a source, how many that has
	Tables []byte      // a digest of their rows
}

// Encode keeps every byte of the texts, as JSON would not.
func (s Spec) Encode() ([]byte, error) {
	var data bytes.Buffer
	err := gob.NewEncoder(&data).Encode(s)
	return data.Bytes(), err
}

// ReadSpec undoes Encode.
func ReadSpec(data []byte) (s Spec, err error) {
	err = gob.NewDecoder(bytes.NewReader(data)).Decode(&s)
	return s, err
}

// File is a part of the script.
type File struct{ Name, Dir, Text string }

// Statement is the place of a statement among the Files.
type Statement struct{ File, Offset int }

// Tuning changes how the work is divided, and no result. The zero value of each field is its default.
type Tuning struct {
	KeyGroups int
	Step      time.Duration // of event time, by which progress moves

	RoundRows   int   // that a source reads between checkpoints of its position
	ParcelBytes int   // at which rows for one key group are sent
	FiringBytes int   // that a key group of a job that ends would like to take at once
	MostHeld    int64 // bytes of input that may wait in a key group; by default half of the worker's memory
	FoldAlways  bool  // replaces the journal with a snapshot at every chance
}

// The limits of a Tuning.
const (
	mostKeyGroups = 4096
	shortestStep  = 100 * time.Millisecond
	longestStep   = 24 * time.Hour
)

func (t Tuning) complete() (Tuning, error) {
	t.KeyGroups, t.Step = cmp.Or(t.KeyGroups, 16), cmp.Or(t.Step, time.Second)
	t.RoundRows, t.ParcelBytes, t.FiringBytes = cmp.Or(t.RoundRows, 1<<17), cmp.Or(t.ParcelBytes, 1<<20), cmp.Or(t.FiringBytes, 4<<20)
	switch {
	case t.KeyGroups < 1 || t.KeyGroups > mostKeyGroups:
		return t, fmt.Errorf("the number of key groups must be from 1 to %d", mostKeyGroups)
	case t.Step < shortestStep || t.Step > longestStep || t.Step%time.Millisecond != 0:
		return t, fmt.Errorf("the step must be whole milliseconds, from %v to 24h", shortestStep)
	}
	return t, nil
}

func (s *Spec) addStatements(statements []ast.Statement) {
	numbers := map[*diag.File]int{}
	for _, statement := range statements {
		pos := statement.Position()
		if _, known := numbers[pos.File]; !known {
			numbers[pos.File] = len(s.Files)
			s.Files = append(s.Files, File{pos.File.Name, absolute(s.Dir, pos.File.Dir), pos.File.Text})
		}
		s.Statements = append(s.Statements, Statement{numbers[pos.File], pos.Offset})
	}
}

func (s Spec) settings(host Host) job.Settings {
	settings := job.Settings{
		Sources: s.Sources, Sinks: s.Sinks, Dir: s.Dir, Stdout: host.Stdout, Warn: host.Warn, Now: time.Now,
		AllowFiles: true, AllowNetwork: true, Schemes: schemes.With(opaque.Open(kafka.Connector())),
		Scripts: plan.Map(s.Files, func(file File) string { return absolute(s.Dir, file.Name) }),
		Format:  s.Format, NoHeader: s.NoHeader, Timestamps: s.Timestamps, Final: s.Final, Skip: s.Skip, Fail: s.Fail,
		StopAtEnd: s.StopAtEnd, Rejects: s.Rejects, State: s.State,
		BatchSize: s.BatchSize, MaxRecursion: s.MaxRecursion, MaxMemory: s.MaxMemory,
	}
	if host.Stdout == nil {
		settings.Stdout = io.Discard
	}
	if host.Warn == nil {
		settings.Warn = func(string) {}
	}
	return settings
}

func absolute(dir, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(dir, path)
}
