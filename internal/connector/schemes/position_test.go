package schemes

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
)

func TestPositionGoesFromNothingToTheTotal(t *testing.T) {
	text, _ := manyNotes("", 10_000)
	packed := gzipped(text)
	files := sourceEndpoint(folderWith(t, map[string]string{"a.csv": text, "b.csv.gz": packed}), ".")
	bids := connector.Endpoint{URI: "nexmark:bid?events=5000"}
	prices := connector.Schema{Name: "bid", Time: -1, Op: -1, Fields: []connector.Field{{Column: types.Column{Name: "price", Type: types.Int}, Used: true}}}
	for _, c := range []struct {
		e       connector.Endpoint
		schema  connector.Schema
		keepRaw bool
		total   int
	}{
		{files, noteSchema(), false, len(text) + len(packed)},
		{connector.Endpoint{URI: "-"}, noteSchema(), false, 0},
		{bids, prices, false, 4600},
		{bids, prices, true, 4600},
	} {
		readers, err := With().Source(c.e).Readers(t.Context(), c.schema, connector.Settings{Workers: 2, AllowFiles: true, KeepRaw: c.keepRaw, Stdin: strings.NewReader(text)})
		check(t, err)
		r := readers[0]
		var reached int64
		for calls := 0; err == nil; calls++ {
			_, err = r.Next(t.Context())
			done, total := r.(connector.Positioned).Position()
			if total != int64(c.total) || done < reached || calls == 0 && total > 0 && (done == 0 || done == total && c.e.URI == ".") {
				t.Errorf("%s: after %d came %d of %d", c.e.URI, reached, done, total)
			}
			reached = done
		}
		if r.Close(); !errors.Is(err, io.EOF) || reached != int64(c.total) {
			t.Errorf("%s: ended at %d with %v", c.e.URI, reached, err)
		}
	}
}
