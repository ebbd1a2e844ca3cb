package web

import (
	"errors"
	"mime"
	"net/http"
	"slices"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/diag"
)

const longestKey = 255

// receipt is the answer to some rows.
type receipt struct {
	Accepted int64    `json:"accepted"`
	Rejected int64    `json:"rejected"`
	Warnings []string `json:"warnings,omitempty"`
}

// load inserts the records of the body, all at once.
func (x *exchange) load() error {
	load := streamsql.Load{Into: x.request.PathValue("name"), SkipBad: true, Key: x.request.Header.Get("Idempotency-Key")}
	if len(load.Key) > longestKey {
		return refuse(http.StatusBadRequest, diag.OverLimit, "the Idempotency-Key is longer than the limit of %d bytes", longestKey)
	}
	body, err := x.openBody(x.MaxBody, "send the rows in several requests, or raise the limit with --max-body")
	if err != nil {
		return err
	}
	if load.Options, err = optionsOf(x.request); err != nil {
		return err
	}
	result, err := x.session.Load(x.request.Context(), load, body)
	if err = body.blame(err); err == nil {
		return x.send(jsonType, toJSON(receipt{result.Rows, result.Rejected, result.Warnings})+"\n")
	} else if !errors.As(err, new(*streamsql.Error)) {
		return err
	}
	f := faultOf(err)
	f.File, f.Line, f.Column, f.Excerpt = "", 0, 0, "" // The client has sent no SQL.
	if f.Code == diag.UnknownRelation {
		f.status = http.StatusNotFound
	}
	return f
}

// optionsOf returns how a request's body is read: as its Content-Type says, unless its query says otherwise.
func optionsOf(request *http.Request) (map[string]string, error) {
	options := map[string]string{}
	mediaType, parameters, _ := mime.ParseMediaType(request.Header.Get("Content-Type"))
	switch {
	case mediaType == "text/csv":
		options["format"] = "csv"
	case mediaType == "text/tab-separated-values":
		options["format"] = "tsv"
	case mediaType == jsonType || slices.Contains(jsonLines.mediaTypes, mediaType):
		options["format"] = "jsonl"
	}
	if charset := parameters["charset"]; charset != "" {
		options["encoding"] = charset
	}
	if header, ok := map[string]string{"present": "true", "absent": "false"}[parameters["header"]]; ok {
		options["header"] = header
	}
	query, err := queryOf(request)
	if err != nil {
		return nil, err
	}
	for name := range query {
		options[strings.ToLower(name)] = query.Get(name)
	}
	// The reader knows what is compressed by its first bytes.
	if coding := request.Header.Get("Content-Encoding"); !slices.Contains([]string{"", "identity", "gzip", "zstd"}, strings.ToLower(coding)) {
		return nil, refuse(http.StatusUnsupportedMediaType, badRequest, "cannot read the Content-Encoding %s", diag.Quote(coding)).withHint("use gzip or zstd")
	} else if options["format"] == "" {
		return nil, refuse(http.StatusUnsupportedMediaType, badRequest, "the Content-Type %s names no format of rows", diag.Quote(mediaType)).
			withHint("set it to text/csv, application/json or application/x-ndjson")
	}
	return options, nil
}
