package decode

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// Messages is a run of records whose ends are known from outside, as those of a message queue are.
type Messages struct {
	text []byte
	list []message
}

type message struct {
	end    int   // in text
	number int64 // stands for the line in a Chunk
}

// Add appends a copy of a message. The numbers must rise.
func (m *Messages) Add(number int64, text []byte) {
	m.text = append(m.text, text...)
	m.list = append(m.list, message{len(m.text), number})
}

// Last returns the number of the last message. There must be one.
func (m *Messages) Last() int64 { return m.list[len(m.list)-1].number }

// Size returns about how many bytes the messages take up.
func (m *Messages) Size() int {
	const perMessage = 16
	return len(m.text) + perMessage*len(m.list)
}

// MessageDecoder reads each message as one record, with no header. It lays out as the lines of a
// block those that cannot run into their neighbours; the others are bad records. A message that is
// blank is skipped, as a blank line is. Each goroutine needs its own.
type MessageDecoder struct {
	decoder *Decoder
	framed  []Message
	placed  []placement
	refused []BadRecord
}

// Message is one message on its way into a block.
type Message struct {
	Text []byte  // as UTF-8, without a line end
	Why  Problem // it is refused, if it is

	number int64
	raw    []byte
}

// placement says on which line of the block a message starts.
type placement struct{ line, number int64 }

// NewMessageDecoder returns a decoder for messages in the given format. It detects no layout,
// since any message may be the first: by default, text is UTF-8 and CSV has commas.
func NewMessageDecoder(config *Config, format Format) *MessageDecoder {
	in := NewInput(nil, File{Format: format, Live: true}, config)
	format.StartMessages(in)
	return newMessageDecoder(in)
}

// NewHeadedDecoder is NewMessageDecoder for records that stood under a header.
func NewHeadedDecoder(config *Config, format Format, header string) (*MessageDecoder, *Fault) {
	in := NewInput(strings.NewReader(header+"\n"), File{Format: format}, config)
	if fault := format.Start(in); fault != nil {
		return nil, fault
	}
	return newMessageDecoder(in), nil
}

func newMessageDecoder(in *Input) *MessageDecoder {
	config := in.Config
	in.Layout.firstLine, in.Layout.transcoded = 0, config.Encoding != nil && config.Encoding != unicode.UTF8
	decoder := NewDecoder(config)
	decoder.use(in)
	return &MessageDecoder{decoder: decoder}
}

// Resume goes on from a Chunk.History. It comes before any message.
func (d *MessageDecoder) Resume(history string) error { return d.decoder.file.history.restore(history) }

// Decode fills chunk, all but its File. Its lines are the numbers of the messages.
func (d *MessageDecoder) Decode(messages *Messages, chunk *Chunk) {
	d.placed, d.refused, d.framed = d.placed[:0], d.refused[:0], d.framed[:0]
	start := 0
	for _, stored := range messages.list {
		m := Message{number: stored.number, raw: messages.text[start:stored.end]}
		start = stored.end
		if m.Text, m.Why = d.asText(m.raw); !d.refuses(&m) {
			d.framed = append(d.framed, m)
		}
	}
	d.decoder.scanner.Frame(d.framed)
	block, line := d.decoder.table.Text[:0], int64(0)
	for i := range d.framed {
		if m := &d.framed[i]; !d.refuses(m) {
			d.placed = append(d.placed, placement{line, m.number})
			block = append(append(block, m.Text...), '\n')
			line += CountLines(m.Text) + 1
		}
	}
	clear(d.framed)
	d.decoder.table.reset(block, len(d.decoder.config.Fields))
	d.decoder.Decode(chunk)
	d.renumber(chunk)
}

// refuses keeps a message as a bad record if it has a problem.
func (d *MessageDecoder) refuses(m *Message) bool {
	if m.Why.Cause != "" {
		d.refused = append(d.refused, BadRecord{Line: m.number, Cause: m.Why.Cause, Hint: m.Why.Hint, Raw: string(m.raw)})
	}
	return m.Why.Cause != ""
}

// renumber turns the lines of the block into the numbers of messages, and adds the refused ones.
func (d *MessageDecoder) renumber(chunk *Chunk) {
	at := 0
	numberOf := func(line int64) int64 {
		for d.placed[at].line < line {
			at++
		}
		return d.placed[at].number
	}
	for i, line := range chunk.Lines {
		chunk.Lines[i] = numberOf(line)
	}
	at = 0
	for i := range chunk.Bad {
		chunk.Bad[i].Line = numberOf(chunk.Bad[i].Line)
	}
	for _, bad := range d.refused {
		bad.Before, _ = slices.BinarySearch(chunk.Lines, bad.Line)
		chunk.Bad = append(chunk.Bad, bad)
	}
	slices.SortFunc(chunk.Bad, func(a, b BadRecord) int { return cmp.Compare(a.Line, b.Line) })
}

// asText returns a message as UTF-8 with no line end, or says why it cannot.
func (d *MessageDecoder) asText(text []byte) ([]byte, Problem) {
	config := d.decoder.config
	if len(text) > config.MaxRecordSize {
		return nil, Problem{"the message is longer than the limit of " + memory.Size(config.MaxRecordSize).String(), "raise the option max_record_size"}
	}
	if d.decoder.file.transcoded {
		var err error
		if text, err = config.Encoding.NewDecoder().Bytes(text); err != nil {
			return nil, Problem{Cause: "the message is not in the encoding that was named"}
		}
	}
	text = bytes.TrimRight(text[MarkSize(text):], "\r\n")
	if len(text) > 0 && text[0] == 0 {
		return nil, Problem{"the message starts with a zero byte, so it is not text", "Avro, Protobuf and the framing of a schema registry cannot be read"}
	}
	return text, Problem{}
}

// SeveralLines is the problem of a message that holds more than a record.
func SeveralLines() Problem {
	return Problem{"the message has several lines", "send each record as a message of its own"}
}
