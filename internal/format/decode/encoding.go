package decode

import (
	"bytes"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/option"
)

const ByteOrderMark = "\ufeff"

// MarkSize returns the size of the byte-order mark that a line starts with, as it may where files were joined.
func MarkSize(line []byte) int { return len(line) - len(bytes.TrimPrefix(line, []byte(ByteOrderMark))) }

// encodingOf returns the encoding that has a name in the WHATWG's list or in IANA's.
func encodingOf(o option.Option) (encoding.Encoding, error) {
	found, err := htmlindex.Get(o.Value)
	if err != nil {
		found, _ = ianaindex.IANA.Encoding(o.Value)
	}
	if found == nil {
		return nil, o.Invalid("an encoding such as utf-8, utf-16le, windows-1252 or shift_jis", "utf-8", "utf-16le", "utf-16be", "latin1", "windows-1252", "shift_jis", "macintosh")
	}
	return found, nil
}

// decodeText makes the source give UTF-8. Text that is UTF-8 already is read as it is: that is faster, lets
// a resumed run seek, and keeps the invalid bytes that a decoder would hide.
func (in *Input) decodeText() *Fault {
	named := in.Config.Encoding
	switch {
	case in.skipPrefix(ByteOrderMark):
	case in.HasPrefix("\xff\xfe") || in.HasPrefix("\xfe\xff"):
		in.transcode(unicode.BOMOverride(transform.Nop))
		in.Offset = 2 // A Place counts the mark as it is stored.
	case in.HasPrefix("PK\x03\x04"):
		return Faultf("unpack it, or save the sheet as CSV", "the file is a ZIP archive or a spreadsheet, not text")
	case in.HasPrefix("PAR1\x15"):
		return Faultf("convert it to CSV or JSON Lines", "the file is in Parquet, not text")
	case in.HasPrefix("BZh91AY&SY") || in.HasPrefix("\xfd7zXZ\x00"):
		return Faultf("unpack it, or compress it with gzip or zstd", "the file is compressed with bzip2 or xz")
	case named != nil && named != unicode.UTF8:
		in.transcode(named.NewDecoder())
	}
	return nil
}

func (in *Input) transcode(decoder transform.Transformer) {
	in.source, in.Layout.transcoded = transform.NewReader(in.unread(), decoder), true
}

const NameTheEncoding = "name the file's encoding, as in encoding = 'windows-1252'"

// IsValid reports whether text was valid in the file's encoding. A decoder marks what was not.
func (l *Layout) IsValid(text string) bool {
	if l.transcoded {
		return !strings.ContainsRune(text, utf8.RuneError)
	}
	return utf8.ValidString(text)
}

// Invalid is the problem of text that fails IsValid.
func (l *Layout) Invalid(what, text string) Problem {
	if l.transcoded {
		return Problem{what + " " + diag.Quote(text) + " is not valid in the file's encoding", "set the option encoding to the right one"}
	}
	return Problem{what + " " + diag.Quote(text) + " is not valid UTF-8", NameTheEncoding}
}

// CheckText says why some names, or the line that has them, are not text.
func (l *Layout) CheckText(what, text string) Problem {
	switch {
	case strings.Contains(text, "\x00"):
		return Problem{what + " " + diag.Quote(text) + " has zero bytes", "if the file is UTF-16 with no byte-order mark, set encoding = 'utf-16le' or 'utf-16be'"}
	case !l.IsValid(text):
		return l.Invalid(what, text)
	}
	return Problem{}
}

// detectLineEnds makes lines that end in a bare carriage return end in a newline. A file is taken to
// have them if its start holds no newline, and one outside quotes.
func (in *Input) detectLineEnds() {
	const reach = 64 << 10
	seen := 0
	for seen < reach && in.Has(seen+1) {
		from := seen
		seen = min(len(in.Pending), reach)
		if bytes.IndexByte(in.Pending[from:seen], '\n') >= 0 {
			return
		}
	}
	quotes := 0
	for _, c := range in.Pending[:max(seen-1, 0)] {
		if c == '"' {
			quotes++
		} else if c == '\r' && quotes%2 == 0 {
			in.source = returnsAsNewlines{in.unread()}
			return
		}
	}
}

// unread takes back all that has been read, and returns a reader of it and of the rest.
func (in *Input) unread() io.Reader {
	rest := in.source
	if in.Err != nil {
		rest = failedReader{in.Err}
	}
	all := io.MultiReader(bytes.NewReader(in.Pending), rest)
	in.Pending, in.Err = nil, nil
	return all
}

type failedReader struct{ err error }

func (r failedReader) Read([]byte) (int, error) { return 0, r.err }

type returnsAsNewlines struct{ source io.Reader }

func (r returnsAsNewlines) Read(buffer []byte) (int, error) {
	n, err := r.source.Read(buffer)
	for i, c := range buffer[:n] {
		if c == '\r' {
			buffer[i] = '\n'
		}
	}
	return n, err
}
