// Package formats is the registry of formats.
package formats

import (
	"slices"

	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/csv"
	"github.com/streamsql/streamsql/internal/format/jsonl"
	"github.com/streamsql/streamsql/internal/format/regex"
	"github.com/streamsql/streamsql/internal/format/table"
)

// all returns the formats. The first is the default.
func all() []*format.Format {
	return []*format.Format{
		&csv.Format,
		&csv.Tabs,
		&jsonl.Format,
		&regex.Format,
		&jsonl.Debezium,
		&table.Format,
	}
}

// List is some formats, in the order in which messages name them.
type List []*format.Format

// Read returns the formats that a source can have.
func Read() List {
	return slices.DeleteFunc(all(), func(f *format.Format) bool { return f.Reader == nil })
}

// Written returns the formats that a sink can have.
func Written() List {
	return slices.DeleteFunc(all(), func(f *format.Format) bool { return f.Writer == nil })
}

// ForPrograms returns those of the formats that are not only for people to read.
func (l List) ForPrograms() List {
	return slices.DeleteFunc(slices.Clone(l), func(f *format.Format) bool { return f.ForPeople })
}

// Names returns the name of each.
func (l List) Names() (names []string) {
	for _, f := range l {
		names = append(names, f.Name)
	}
	return names
}

// OfExtension returns the index of the format that a file's extension names, or -1.
func (l List) OfExtension(extension string) int {
	return slices.IndexFunc(l, func(f *format.Format) bool { return slices.Contains(f.Extensions, extension) })
}
