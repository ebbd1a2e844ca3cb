package kafka

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/data/vector"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// composer turns rows into the keys and values of messages.
type composer struct {
	uri        string
	layouts    []layout
	largest    int // bytes of a key and a value
	key, value []byte
}

func (p *sinkPlan) composer(outputs [][]types.Column) (_ *composer, err error) {
	c := &composer{uri: p.endpoint.uri, layouts: make([]layout, len(outputs)), largest: p.batchSize - batchOverhead, key: []byte{}}
	for i, columns := range outputs {
		if c.layouts[i], err = p.layout(columns); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// compose returns a row's message, which is valid until the next call. The key is nil if there is none.
func (c *composer) compose(output int, columns []vector.Vector, row int) (key, value []byte, err error) {
	l := &c.layouts[output]
	if l.key >= 0 {
		if v := columns[l.key].At(row); !v.Null {
			c.key = convert.Append(c.key[:0], l.keyType, v)
			key = c.key
		}
	}
	c.value = l.encoder.Append(c.value[:0], columns, row)
	if size := len(key) + len(c.value); size > c.largest {
		return nil, nil, diag.Errorf(diag.Pos{}, "cannot write to %s: a row of %d bytes is too large; the limit is %d", c.uri, size, c.largest).
			WithHint("raise the option max_record_size, and the topic's max.message.bytes to match")
	}
	return key, c.value, nil
}

// layout is how the rows of one output become messages.
type layout struct {
	encoder encode.MessageEncoder
	key     int // the column, or -1
	keyType types.Type
}

func (p *sinkPlan) layout(columns []types.Column) (layout, error) {
	l := layout{encoder: encode.NewMessageEncoder(columns, p.encoding), key: -1}
	if p.key == nil {
		return l, nil
	}
	names := make([]string, len(columns))
	for i, column := range columns {
		names[i] = column.Name
	}
	if l.key = slices.IndexFunc(names, func(name string) bool { return strings.EqualFold(name, p.key.Value) }); l.key < 0 {
		return l, diag.Errorf(p.key.Pos, "the key %s is not a column of the rows that are written", diag.Quote(p.key.Value)).
			WithHint("%s", cmp.Or(diag.DidYouMean(p.key.Value, names), "the columns are "+strings.Join(names, ", ")))
	}
	l.keyType = columns[l.key].Type
	return l, nil
}
