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
)

const byteOrderMark = "\ufeff"

// markSize returns the size of the byte-order mark that a line starts with, as it may where files were joined.
func markSize(line []byte) int { return len(line) - len(bytes.TrimPrefix(line, []byte(byteOrderMark))) }

// EncodingNamed returns the encoding that has a name in the WHATWG's list or in IANA's, or nil.
func EncodingNamed(name string) encoding.Encoding {
	found, err := htmlindex.Get(name)
	if err != nil {
		found, _ = ianaindex.IANA.Encoding(name)
	}
	return found
}

// decodeText makes the source give UTF-8. Text that is UTF-8 already is read as it is: that is faster, lets
// a resumed run seek, and keeps the invalid bytes that a decoder would hide.
func (in *Input) decodeText() *Fault {
	named := in.config.Encoding
	switch {
	case in.skipPrefix(byteOrderMark):
	case in.hasPrefix("\xff\xfe") || in.hasPrefix("\xfe\xff"):
		in.transcode(unicode.BOMOverride(transform.Nop))
		in.offset = 2 // A Place counts the mark as it is stored.
	case in.hasPrefix("PK\x03\x04"):
		return faultf("unpack it, or save the sheet as CSV", "the file is a ZIP archive or a spreadsheet, not text")
	case in.hasPrefix("PAR1\x15"):
		return faultf("convert it to CSV or JSON Lines", "the file is in Parquet, not text")
	case in.hasPrefix("BZh91AY&SY") || in.hasPrefix("\xfd7zXZ\x00"):
		return faultf("unpack it, or compress it with gzip or zstd", "the file is compressed with bzip2 or xz")
	case named != nil && named != unicode.UTF8:
		in.transcode(named.NewDecoder())
	}
	return nil
}

func (in *Input) transcode(decoder transform.Transformer) {
	in.source, in.layout.transcoded = transform.NewReader(in.unread(), decoder), true
}

const nameTheEncoding = "name the file's encoding, as in encoding = 'windows-1252'"

// isValid reports whether text was valid in the file's encoding. A decoder marks what was not.
func (l *layout) isValid(text string) bool {
	if l.transcoded {
		return !strings.ContainsRune(text, utf8.RuneError)
	}
	return utf8.ValidString(text)
}

func (l *layout) invalid(what, text string) problem {
	if l.transcoded {
		return problem{what + " " + diag.Quote(text) + " is not valid in the file's encoding", "set the option encoding to the right one"}
	}
	return problem{what + " " + diag.Quote(text) + " is not valid UTF-8", nameTheEncoding}
}

// checkText says why some names, or the line that has them, are not text.
func (l *layout) checkText(what, text string) problem {
	switch {
	case strings.Contains(text, "\x00"):
		return problem{what + " " + diag.Quote(text) + " has zero bytes", "if the file is UTF-16 with no byte-order mark, set encoding = 'utf-16le' or 'utf-16be'"}
	case !l.isValid(text):
		return l.invalid(what, text)
	}
	return problem{}
}

// detectLineEnds makes lines that end in a bare carriage return end in a newline. A file is taken to
// have them if its start holds no newline, and one outside quotes.
func (in *Input) detectLineEnds() {
	const reach = 64 << 10
	seen := 0
	for seen < reach && in.has(seen+1) {
		from := seen
		seen = min(len(in.pending), reach)
		if bytes.IndexByte(in.pending[from:seen], '\n') >= 0 {
			return
		}
	}
	quotes := 0
	for _, c := range in.pending[:max(seen-1, 0)] {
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
	if in.err != nil {
		rest = failedReader{in.err}
	}
	all := io.MultiReader(bytes.NewReader(in.pending), rest)
	in.pending, in.err = nil, nil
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
