package decode

import (
	"bytes"
	"cmp"
	"slices"

	"golang.org/x/text/encoding/unicode"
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
	placed  []placement
	refused []BadRecord
}

// placement says on which line of the block a message starts.
type placement struct{ line, number int64 }

// NewMessageDecoder returns a decoder for messages in the given format. It detects no layout,
// since any message may be the first: by default, text is UTF-8 and CSV has commas.
func NewMessageDecoder(config *Config, format Format) *MessageDecoder {
	in := NewInput(nil, File{Format: format, Live: true}, config)
	if format == CSV || format == TSV {
		width := len(config.Fields)
		in.layout.csv = csvLayout{dialect: in.dialects()[0], positions: inOrder(width), least: width, width: width, most: width, hasNullRows: config.Time < 0 && width > 1}
		if config.ShortRows {
			in.layout.csv.least = 1
		}
	}
	in.layout.firstLine, in.layout.transcoded = 0, config.Encoding != nil && config.Encoding != unicode.UTF8
	decoder := NewDecoder(config)
	decoder.file = in.layout
	return &MessageDecoder{decoder: decoder}
}

// Resume goes on from a Chunk.History. It comes before any message.
func (d *MessageDecoder) Resume(history string) error { return d.decoder.file.history.restore(history) }

// Decode fills chunk, all but its File. Its lines are the numbers of the messages.
func (d *MessageDecoder) Decode(messages *Messages, chunk *Chunk) {
	block := d.decoder.table.text[:0]
	d.placed, d.refused = d.placed[:0], d.refused[:0]
	start, line := 0, int64(0)
	for _, m := range messages.list {
		raw := messages.text[start:m.end]
		start = m.end
		record, why := d.record(raw)
		if why.cause != "" {
			d.refused = append(d.refused, BadRecord{Line: m.number, Cause: why.cause, Hint: why.hint, Raw: string(raw)})
			continue
		}
		d.placed = append(d.placed, placement{line, m.number})
		block = append(append(block, record...), '\n')
		line += countLines(record) + 1
	}
	d.decoder.table.reset(block, len(d.decoder.config.Fields))
	d.decoder.Decode(chunk)
	d.renumber(chunk)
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

// record returns a message as text that reads as at most one record, or says why it cannot.
func (d *MessageDecoder) record(text []byte) ([]byte, problem) {
	config := d.decoder.config
	if len(text) > config.MaxRecordSize {
		return nil, problem{"the message is longer than the limit of " + sizeText(config.MaxRecordSize), "raise the option max_record_size"}
	}
	if d.decoder.file.transcoded {
		var err error
		if text, err = config.Encoding.NewDecoder().Bytes(text); err != nil {
			return nil, problem{cause: "the message is not in the encoding that was named"}
		}
	}
	text = bytes.TrimRight(text[markSize(text):], "\r\n")
	if len(text) > 0 && text[0] == 0 {
		return nil, problem{"the message starts with a zero byte, so it is not text", "Avro, Protobuf and the framing of a schema registry cannot be read"}
	}
	switch d.decoder.file.format {
	case CSV, TSV:
		return d.csvOnOneLine(text)
	case JSON, Debezium:
		return jsonOnOneLine(text, config.MaxNesting)
	}
	if bytes.IndexByte(text, '\n') >= 0 {
		return nil, severalLines()
	}
	return text, problem{}
}

func severalLines() problem {
	return problem{"the message has several lines", "send each record as a message of its own"}
}

// csvOnOneLine checks that a message is one record, whose quotes cannot reach into the next.
func (d *MessageDecoder) csvOnOneLine(text []byte) ([]byte, problem) {
	file := &d.decoder.file.csv
	// Cut at its commas, a JSON object could pass for a record of TEXT fields.
	if file.width > 1 && bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) && isJSONObject(text) {
		return nil, problem{"the message is read as CSV, but holds JSON", "set format = 'jsonl'"}
	}
	if bytes.IndexByte(text, '"') < 0 && bytes.IndexByte(text, '\n') < 0 && file.escape == 0 {
		return text, problem{}
	}
	line := append(slices.Clip(text), '\n')
	switch _, end, why := file.record(nil, line, 0); {
	case why.cause != "":
		return nil, why
	case end < len(text):
		return nil, severalLines()
	case file.isEscaped(line, end):
		return nil, problem{cause: "the message ends in an escape"}
	case file.isLoose() && hasPlainQuotes(line, file.width, false):
		return nil, problem{"the message may be several records", "set quotes = true if it is one"}
	}
	return text, problem{}
}

// jsonOnOneLine replaces newlines with spaces. It checks the value first, because that would also
// mend a string that is broken over lines.
func jsonOnOneLine(text []byte, maxNesting int) ([]byte, problem) {
	if bytes.IndexByte(text, '\n') < 0 || isBlank(text, ' ') {
		return bytes.TrimLeft(text, " \t\r\n"), problem{}
	}
	s := jsonScanner{text: text, maxNesting: maxNesting}
	switch end := s.value(s.skipSpace(0), 0, nil); {
	case end == failed:
		return nil, s.why
	case s.skipSpace(end) < len(text):
		return nil, severalLines()
	}
	return bytes.ReplaceAll(text, []byte{'\n'}, []byte{' '}), problem{}
}
