package schema

import "github.com/streamsql/streamsql/internal/data/types"

// System has the columns of each table of the schema sys. docs/system-tables.md describes them.
var System = map[string][]types.Column{
	"declarations": {text("name"), text("kind"), {Name: "columns", Type: types.JSON}, text("time"), text("text")},
	"queries": {
		number("id"), text("name"), text("status"), text("error"), number("rows_read"), number("rows_written"), number("rows_late"), number("rows_bad"),
		number("state_bytes"), text("progress"), text("waits_for"), text("held_by"), text("text"), number("disk_bytes"),
	},
	"streams": {
		text("name"), text("kind"), number("rows"), text("progress"), {Name: "lateness", Type: types.Interval}, number("readers"), number("backlog"),
		number("stored_rows"), number("stored_bytes"),
	},
	"partitions": {
		text("stream"), text("partition"), number("query"), text("newest"), text("progress"), text("status"), {Name: "silence", Type: types.Interval},
	},
	"rejects": {
		{Name: "time", Type: types.Timestamp}, text("stream"), text("query"), text("source"), number("line"), {Name: "late", Type: types.Bool},
		text("reason"), text("raw"),
	},
}

func number(name string) types.Column { return types.Column{Name: name, Type: types.Int} }
func text(name string) types.Column   { return types.Column{Name: name, Type: types.Text} }
