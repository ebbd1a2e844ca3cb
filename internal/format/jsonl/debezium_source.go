package jsonl

import (
	"crypto/sha256"
	"hash/fnv"
	"strings"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// The slots of an envelope's source, as sourceKeys names them.
const (
	serverSlot = iota
	serverIDSlot
	databaseSlot
	namespaceSlot
	tableSlot
	lsnSlot
	fileSlot
	posSlot
	rowSlot
	committedSlot
	snapshotSlot
)

func sourceKeys() []string {
	return []string{"name", "server_id", "db", "schema", "table", "lsn", "file", "pos", "row", "ts_ms", "snapshot"}
}

// sourceReader reads the object under source. It scans it again, because the time field may be one of its keys.
type sourceReader struct {
	keys    keySet
	scanner scanner
	hashed  []byte
}

func newSourceReader(config *decode.Config) sourceReader {
	r := sourceReader{scanner: scanner{slots: make([]slot, len(sourceKeys())), maxNesting: config.MaxNesting}}
	for slot, key := range sourceKeys() {
		r.keys.addColumn(key, slot)
	}
	return r
}

// read sets what a source says of an event. The images are the text of before and after.
func (r *sourceReader) read(e *decode.Event, t *decode.Table, source slot, images ...slot) {
	if source.End == 0 {
		return
	}
	clear(r.scanner.slots)
	r.scanner.text = t.Text[:source.End]
	r.scanner.value(int(source.Start), 0, &r.keys)
	text := func(slot int) string { return strings.Trim(t.View(r.scanner.slots[slot].Span), `"`) }
	number := func(slot int) (int64, bool) { return convert.ParseInt(text(slot)) }
	hash := func(slots ...int) int64 {
		sum := fnv.New64a()
		for _, slot := range slots {
			r.hashed = append(append(r.hashed[:0], text(slot)...), 0)
			sum.Write(r.hashed)
		}
		return int64(sum.Sum64() | 1)
	}
	e.Table = hash(serverSlot, databaseSlot, namespaceSlot, tableSlot)
	switch text(snapshotSlot) {
	case "first", "first_in_data_collection":
		e.Snapshot = decode.FirstOfSnapshot
	case "last", "last_in_data_collection":
		e.Snapshot = decode.LastOfSnapshot
	case "incremental":
		e.Snapshot = decode.IncrementalSnapshot
	}
	name := text(fileSlot)
	file, hasFile := convert.ParseInt(name[strings.LastIndexByte(name, '.')+1:])
	if lsn, ok := number(lsnSlot); ok {
		e.Position.Offset = [3]int64{0, lsn, decode.AnyRow}
	} else if pos, ok := number(posSlot); ok && hasFile {
		row, _ := number(rowSlot)
		e.Position.Offset = [3]int64{file, pos, row}
	} else {
		return
	}
	e.Position.Log = hash(serverSlot, serverIDSlot)
	e.Position.Committed, _ = number(committedSlot)
	same := decode.Event{Op: e.Op, Table: e.Table, Position: decode.Position{Log: e.Position.Log, Offset: e.Position.Offset}}
	r.hashed = same.Append(r.hashed[:0])
	for _, image := range images {
		r.hashed = append(append(r.hashed, t.View(image.Span)...), 0)
	}
	sum := sha256.Sum256(r.hashed)
	e.ID = string(sum[:16])
}
