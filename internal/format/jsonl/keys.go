package jsonl

import (
	"cmp"
	"strings"

	"github.com/streamsql/streamsql/internal/format/decode"
)

// keySet holds the keys that are wanted from the objects at one place in a record.
type keySet struct {
	names   decode.NameIndex
	members []*member          // one for each of names
	seen    map[string]*member // for keys as they are written; nil for one that is not wanted
	// usual is the order of keys in the last object. Records tend to repeat it, so one comparison
	// stands in for scanning a key and looking it up.
	usual []usualKey

	// meet is told of each new key, with the member that it matches or nil, and returns the member to use. It may be nil.
	meet func(key string, found *member) *member
}

// member says what to do with the value of a key.
type member struct {
	slot   int     // where to keep the value, or -1
	nested *keySet // the keys that are wanted from it, if any

	column  string       // that it fills, or would if that were used
	how     decode.Match // the key is like the member's name
	refused bool         // the key makes the record bad
}

type usualKey struct {
	text   []byte // from the end of the value before, or from the brace, to the start of the value
	member *member
}

// These bound what is remembered about records whose keys are all different.
const (
	mostKeysRemembered   = 1024
	longestKeyRemembered = 128
)

// member returns the member for a name, adding it if need be.
func (k *keySet) member(name string) *member {
	if number, how := k.names.Find(name); how == decode.Exactly {
		return k.members[number]
	}
	k.names.Add(name)
	k.members = append(k.members, &member{slot: -1})
	return k.members[len(k.members)-1]
}

// within returns the keys of the object under the given name.
func (k *keySet) within(name string) *keySet {
	parent := k.member(name)
	if parent.nested == nil {
		parent.nested = &keySet{meet: k.meet}
	}
	return parent.nested
}

// addColumn asks for a column's value in a slot. A name with dots is a path too.
func (k *keySet) addColumn(name string, slot int) {
	for rest := name; ; {
		member := k.member(rest)
		member.slot, member.column = slot, name
		first, after, isPath := strings.Cut(rest, ".")
		if !isPath || first == "" || after == "" {
			return
		}
		k, rest = k.within(first), after
	}
}

// keyName returns the name that inference gives a key.
func keyName(key string) string { return cmp.Or(strings.TrimSpace(key), "column1") }

// find returns the member for a key, or nil if it is not wanted. It keeps no reference to key.
func (k *keySet) find(key string) *member {
	found, known := k.seen[key]
	if known {
		return found
	}
	if number, how := k.names.Find(keyName(key)); number >= 0 {
		found = new(*k.members[number])
		found.how = how
	}
	if k.meet != nil {
		found = k.meet(key, found)
	}
	if len(k.seen) < mostKeysRemembered && len(key) <= longestKeyRemembered {
		if k.seen == nil {
			k.seen = map[string]*member{}
		}
		k.seen[strings.Clone(key)] = found
	}
	return found
}

// remember notes the key that came at a position in an object. Keys are noted in order.
func (k *keySet) remember(position int, text []byte, found *member) {
	if position == len(k.usual) && position < mostKeysRemembered {
		k.usual = append(k.usual, usualKey{})
	}
	if position < len(k.usual) && len(text) <= longestKeyRemembered {
		k.usual[position] = usualKey{append(k.usual[position].text[:0], text...), found}
	}
}

// usualAt returns the text that last led up to the value at a position, if any. K may be nil.
func (k *keySet) usualAt(position int) []byte {
	if k == nil || position >= len(k.usual) {
		return nil
	}
	return k.usual[position].text
}

// rivalKeys returns the keys that some record at the start of a JSON file has beside a better match for the
// same column. They are other fields, and so fill that column in no record.
func rivalKeys(in *decode.Input) map[string]bool {
	rivals, index := map[string]bool{}, decode.IndexFields(in.Config.Fields)
	read := 0
	in.ScanAhead(func(t *decode.Table) bool {
		for _, record := range t.Rows {
			best, matches := map[int]decode.Match{}, map[string]decode.Match{}
			scanner := scanner{text: t.Text[record.Start:record.End], maxNesting: in.Config.MaxNesting}
			for key := range scanner.members() {
				if field, how := index.Find(key); field >= 0 {
					best[field], matches[strings.Clone(key)] = max(best[field], how), how
				}
			}
			for key, how := range matches {
				if field, _ := index.Find(key); how < best[field] {
					rivals[key] = true
				}
			}
		}
		read += len(t.Text)
		return read < 16<<10
	})
	return rivals
}
