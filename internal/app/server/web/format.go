package web

import (
	"cmp"
	"fmt"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/formats"
)

const jsonType = "application/json"

// format is a way to send rows.
type format struct {
	mediaTypes []string // the first is the usual one
	// layOut returns what comes before the rows, and how each is spelled.
	layOut    func([]catalog.Column) (opening string, line *encode.Line)
	separator string // between rows
	keepAlive string // what a reader passes over between rows
	failure   string // ends the rows, with an error for its %s
}

var (
	document  = &format{mediaTypes: []string{jsonType}, layOut: layOutDocument, separator: ",", failure: `],"error":%s}` + "\n"}
	jsonLines = &format{
		mediaTypes: []string{"application/x-ndjson", "application/jsonl", "application/ndjson", "application/jsonlines", "application/x-jsonlines"},
		layOut:     layOutLines, keepAlive: " ", failure: `{"error":%s}` + "\n",
	}
	csv    = &format{mediaTypes: []string{"text/csv"}, layOut: layOutCSV, failure: "error: %s\n"}
	events = &format{mediaTypes: []string{"text/event-stream"}, layOut: layOutEvents, keepAlive: ":\n\n", failure: "event: error\ndata: %s\n\n"}
)

// choice is a format, by the name that a client has for it.
type choice struct {
	*format
	mediaType string
}

// negotiate returns the formats that a request accepts, the best first.
func negotiate(request *http.Request) (choices []choice, _ error) {
	type wish struct {
		mediaType string
		quality   float64
	}
	var wishes []wish
	for item := range strings.SplitSeq(cmp.Or(strings.Join(request.Header.Values("Accept"), ","), "*/*"), ",") {
		mediaType, parameters, _ := mime.ParseMediaType(item)
		if quality, _ := strconv.ParseFloat(cmp.Or(parameters["q"], "1"), 64); quality > 0 {
			wishes = append(wishes, wish{mediaType, quality})
		}
	}
	// Of equal wishes, one that names a type comes before one with a wildcard.
	slices.SortStableFunc(wishes, func(a, b wish) int {
		return cmp.Or(cmp.Compare(b.quality, a.quality), strings.Count(a.mediaType, "*")-strings.Count(b.mediaType, "*"))
	})
	for _, w := range wishes {
		for _, f := range []*format{document, jsonLines, csv, events} {
			if kind, _, _ := strings.Cut(f.mediaTypes[0], "/"); w.mediaType == "*/*" || w.mediaType == kind+"/*" {
				choices = append(choices, choice{f, f.mediaTypes[0]})
			} else if slices.Contains(f.mediaTypes, w.mediaType) {
				choices = append(choices, choice{f, w.mediaType})
			}
		}
	}
	if choices == nil {
		return nil, refuse(http.StatusNotAcceptable, badRequest, "the header Accept names no format that rows are sent in").
			withHint("use application/json, application/x-ndjson, text/csv or text/event-stream")
	}
	return choices, nil
}

// forSubscription returns the best of some choices that needs no end.
func forSubscription(choices []choice) choice {
	if at := slices.IndexFunc(choices, func(c choice) bool { return c.format != document }); at >= 0 {
		return choices[at]
	}
	return choice{jsonLines, jsonLines.mediaTypes[0]}
}

// column is a catalog.Column as a client gets it.
type column struct {
	Name      string       `json:"name"`
	Type      catalog.Type `json:"type"`
	Precision int          `json:"precision,omitempty"`
	Scale     int          `json:"scale,omitempty"`
}

func describe(columns []catalog.Column) string {
	described := make([]column, len(columns))
	for i, c := range columns {
		described[i] = column(c)
	}
	return toJSON(described)
}

// inASCII respells JSON for a header.
func inASCII(text string) string {
	var ascii strings.Builder
	for _, unit := range utf16.Encode([]rune(text)) {
		if unit <= '~' {
			ascii.WriteByte(byte(unit))
		} else {
			fmt.Fprintf(&ascii, `\u%04x`, unit)
		}
	}
	return ascii.String()
}

// lineOf returns how the files with an extension spell a row, whose values are quoted as those of some types would be.
func lineOf(extension string, columns []catalog.Column, quotedAs func(catalog.Type) types.Type) *encode.Line {
	like := make([]types.Column, len(columns))
	for i, c := range columns {
		like[i] = types.Column{Name: c.Name, Type: quotedAs(c.Type)}
	}
	written := formats.Written()
	return written[written.OfExtension(extension)].Writer().(encode.LineFormat).NewLine(like)
}

func layOutCSV(columns []catalog.Column) (string, *encode.Line) {
	line := lineOf(".csv", columns, func(catalog.Type) types.Type { return types.Text })
	return string(line.Opening(line.Header)), line
}

func layOutLines(columns []catalog.Column) (string, *encode.Line) {
	return "", lineOf(".jsonl", columns, func(t catalog.Type) types.Type {
		switch t {
		case catalog.Text, catalog.Timestamp, catalog.Date, catalog.Interval, catalog.Months:
			return types.Text
		case catalog.Double:
			return types.Double
		}
		return types.JSON
	})
}

func layOutEvents(columns []catalog.Column) (string, *encode.Line) {
	_, line := layOutLines(columns)
	line.Fields[0].Before, line.End = "data: "+line.Fields[0].Before, line.End+"\n"
	return "", line
}

func layOutDocument(columns []catalog.Column) (string, *encode.Line) {
	_, line := layOutLines(columns)
	for i := range line.Fields {
		line.Fields[i].Before = ","
	}
	line.Fields[0].Before, line.End = "[", "]"
	return `{"columns":` + describe(columns) + `,"rows":[`, line
}
