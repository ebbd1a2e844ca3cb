package decode

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// Warnings gathers what all of a source's records show together, and no single one, such as that a listed
// column matches no key. Decoders tell it of each key only when they first meet it. A nil Warnings does nothing.
type Warnings struct {
	schema  Schema
	endless bool
	warn    func(message string)

	nullRows sync.Once
	mutex    sync.Mutex
	matched  map[string]bool // the columns that some key fills
	others   []string        // keys that fill none
	records  int
	finished bool
}

const mostOtherKeys = 1024

// NewWarnings returns the Warnings for one source. One that is endless is judged by its first thousand records.
func NewWarnings(schema Schema, endless bool, warn func(message string)) *Warnings {
	if warn == nil {
		return nil
	}
	return &Warnings{schema: schema, endless: endless, warn: warn, matched: map[string]bool{}}
}

// NoteKey notes a key with the column that it fills, or "". It reports whether it is new and fills none.
func (w *Warnings) NoteKey(key, column string) (isNew bool) {
	if w == nil {
		return false
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if column != "" {
		w.matched[column] = true
	} else if isNew = len(w.others) < mostOtherKeys && !slices.Contains(w.others, key); isNew {
		w.others = append(w.others, strings.Clone(key))
	}
	return isNew
}

// NoteNullRow warns, once, of what a spreadsheet may have left below its table.
func (w *Warnings) NoteNullRow() {
	if w != nil {
		w.nullRows.Do(func() {
			w.warn(diag.Errorf(diag.Pos{}, "%s has lines of nothing but delimiters, which are read as rows of NULLs", w.schema.Name).
				WithHint("if they are no rows, remove them, or filter on a column that IS NOT NULL").Error())
		})
	}
}

func (w *Warnings) noteRecords(count int) {
	if w == nil || !w.endless {
		return
	}
	w.mutex.Lock()
	w.records += count
	enough := w.records >= 1000
	if w.mutex.Unlock(); enough {
		w.Finish()
	}
}

// Finish gives the warnings, if it has not yet.
func (w *Warnings) Finish() {
	if w == nil {
		return
	}
	w.mutex.Lock()
	defer w.mutex.Unlock()
	if w.finished || w.schema.Inferred || len(w.matched) == 0 { // If no column matches, each row is bad.
		return
	}
	w.finished = true
	slices.Sort(w.others)
	for i, field := range w.schema.Fields {
		if w.matched[field.Name] || w.schema.Op >= 0 && (i == w.schema.Op || i == w.schema.Time) { // Without those a row is bad.
			continue
		}
		warning := diag.Errorf(diag.Pos{}, "no record of %s has had a key for the column %s, so it is NULL", w.schema.Name, diag.Excerpt(field.Name))
		if nearest := diag.Nearest(field.Name, w.others); nearest != "" {
			warning.Hint = "the nearest key that fills no column is " + diag.Quote(nearest)
		}
		w.warn(warning.Error())
	}
}

// NoteNewColumn is for a name that the files have, and inference has not seen. That is a problem where the
// columns rest on a sample. Otherwise the files have gained it since, and what runs goes on without it.
func (c *Config) NoteNewColumn(name string, live bool) Problem {
	cause := fmt.Sprintf("%s is not among the columns that were inferred for %s", diag.Quote(name), c.Name)
	if c.Sampled || live {
		return Problem{cause, "those come from the first records; list the columns of " + c.Name + " to add it, or to leave it out"}
	}
	if c.Warn.NoteKey(name, "") {
		c.Warn.warn(cause + " earlier, so it is not read")
	}
	return Problem{}
}
