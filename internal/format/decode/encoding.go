package decode

import (
	"bytes"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
	"golang.org/x/text/transform"

	"github.com/streamsql/streamsql/internal/types"
)

// EncodingNamed returns the encoding with the given name, or nil.
func EncodingNamed(name string) encoding.Encoding {
	name = looseName(name)
	switch name {
	case "utf8", "ascii", "usascii":
		return unicode.UTF8
	case "utf16", "utf16le":
		return unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM)
	case "utf16be":
		return unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM)
	case "latin1":
		return charmap.ISO8859_1
	case "latin2":
		return charmap.ISO8859_2
	case "latin9":
		return charmap.ISO8859_15
	case "macroman":
		return charmap.Macintosh
	}
	page, isPage := strings.CutPrefix(name, "cp")
	for _, candidate := range charmap.All {
		if table, ok := candidate.(*charmap.Charmap); ok {
			known := looseName(table.String())
			if known == name || isPage && (known == "windows"+page || known == "ibmcodepage"+page) {
				return table
			}
		}
	}
	return nil
}

// detectEncoding drops a byte-order mark, and makes the source give UTF-8.
func (in *Input) detectEncoding() *Fault {
	found := in.config.Encoding
	switch {
	case in.skipPrefix("\xef\xbb\xbf"):
		found = unicode.UTF8
	case in.skipPrefix("\xff\xfe\x00\x00"):
		found = utf32.UTF32(utf32.LittleEndian, utf32.IgnoreBOM)
	case in.skipPrefix("\x00\x00\xfe\xff"):
		found = utf32.UTF32(utf32.BigEndian, utf32.IgnoreBOM)
	case in.skipPrefix("\xff\xfe"), found == nil && in.hasZeroAt(1):
		found = EncodingNamed("utf-16le")
	case in.skipPrefix("\xfe\xff"), found == nil && in.hasZeroAt(0):
		found = EncodingNamed("utf-16be")
	case in.hasPrefix("PK\x03\x04"):
		return faultf("unpack it, or save the sheet as CSV", "the file is a ZIP archive or a spreadsheet, not text")
	case in.hasPrefix("PAR1\x15"):
		return faultf("convert it to CSV or JSON Lines", "the file is in Parquet, not text")
	}
	// UTF-8 is left alone, because its decoder would hide invalid bytes.
	if found != nil && found != unicode.UTF8 {
		in.source, in.transcoded = transform.NewReader(in.unread(), found.NewDecoder()), true
	}
	return nil
}

// hasPrefix reads no more than it takes to tell, so that a short first line is not held up.
func (in *Input) hasPrefix(prefix string) bool {
	for i := range len(prefix) {
		if !in.has(i+1) || in.pending[i] != prefix[i] {
			return false
		}
	}
	return true
}

func (in *Input) skipPrefix(prefix string) bool {
	found := in.hasPrefix(prefix)
	if found {
		in.skip(len(prefix))
	}
	return found
}

// hasZeroAt reports whether byte i alone of the first two is zero, as in UTF-16 that starts with ASCII.
func (in *Input) hasZeroAt(i int) bool {
	return in.has(2) && in.pending[i] == 0 && in.pending[1-i] != 0
}

// detectLineEnds makes lines that end in a bare carriage return end in a newline. A file is taken to
// have them if its start holds no newline.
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
	if start := types.View(in.pending[:seen]); strings.Contains(strings.TrimSuffix(start, "\r"), "\r") {
		in.source = returnsAsNewlines{in.unread()}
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
