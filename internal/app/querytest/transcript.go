package querytest

import (
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
)

// transcript collects what an engine gives between two expectations. It is safe for many goroutines.
type transcript struct {
	noHeader, timestamps bool

	mutex            sync.Mutex
	stdout           []byte
	warnings, errors []string
}

// Write takes what a sink or the body of an aggregate prints.
func (t *transcript) Write(p []byte) (int, error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.stdout = append(t.stdout, p...)
	return len(p), nil
}

func (t *transcript) warn(message string) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.warnings = append(t.warnings, "warning: "+message+"\n")
}

// fail notes an error, unless it is nil.
func (t *transcript) fail(err error) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if err != nil {
		t.errors = append(t.errors, err.Error()+"\n")
	}
}

// outcome returns what has come since it was last called.
func (t *transcript) outcome() Outcome {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	slices.Sort(t.warnings) // Queries run side by side, so theirs come in no fixed order.
	o := Outcome{Status: min(len(t.errors), 1), Stdout: string(t.stdout), Stderr: strings.Join(slices.Concat(t.warnings, t.errors), "")}
	t.stdout, t.warnings, t.errors = nil, nil, nil
	return o
}

// print adds a query's lines, if there are any, under its header.
func (t *transcript) print(columns []catalog.Column, lines []record) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	if len(lines) > 0 && !t.noHeader {
		var names record
		if t.timestamps {
			names = append(names, new("_time"))
		}
		for _, column := range columns {
			names = append(names, &column.Name)
		}
		lines = slices.Insert(lines, 0, names)
	}
	t.stdout = append(t.stdout, spell(lines)...)
}

// line returns the fields that CSV output has for a row.
func (t *transcript) line(row streamsql.Row) record {
	fields := make(record, len(row.Values()))
	pointers := make([]any, len(fields))
	for i := range fields {
		pointers[i] = &fields[i]
	}
	t.fail(row.Scan(pointers...))
	if instant := row.Instant(); t.timestamps && instant.IsZero() {
		fields = slices.Insert(fields, 0, nil)
	} else if t.timestamps {
		fields = slices.Insert(fields, 0, new(strings.Trim(instant.String(), "'")))
	}
	return fields
}
