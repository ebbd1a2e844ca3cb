package formats

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// bidRecords returns records shaped like NEXMark's bids, each written with the given template.
func bidRecords(template string) []byte {
	random := rand.New(rand.NewPCG(1, 2))
	var data []byte
	for i := range 20_000 {
		data = fmt.Appendf(data, template, 1000+i/15, 1000+random.IntN(5000), random.IntN(100<<random.IntN(20)),
			strings.Repeat("c", 5+random.IntN(8)), strings.Repeat("u", 50+random.IntN(20)),
			fmt.Sprintf("2026-01-01 08:00:%02d.%03d", i/10_000, i/10%1000), strings.Repeat("x", 55+random.IntN(25)))
	}
	return data
}

func BenchmarkDecode(b *testing.B) {
	const object = `{"auction":%d,"bidder":%d,"price":%d,"channel":%q,"url":%q,"ts":%q,"extra":%q}`
	for _, input := range []struct {
		name   string
		format *format.Format
		data   []byte
	}{
		{"csv", CSV, bidRecords("%d,%d,%d,%s,%s,%s,%s\n")},
		{"quoted", CSV, bidRecords(`"%d","%d","%d",%q,%q,%q,%q` + "\n")},
		{"jsonl", JSON, bidRecords(object + "\n")},
		{"array", JSON, fmt.Appendf(nil, "[%s{}]", bidRecords(object+",\n"))},
	} {
		for _, query := range []struct{ name, fields string }{
			{"numbers", "auction int, bidder int unused, price int, channel text unused, url text unused, ts timestamp, extra text unused"},
			{"all", "auction int, bidder int, price int, channel text, url text, ts timestamp, extra text"},
		} {
			b.Run(input.name+"/"+query.name, func(b *testing.B) {
				config := configOf(query.fields)
				decoder := decode.NewDecoder(&config.Config)
				var chunk decode.Chunk
				b.SetBytes(int64(len(input.data)))
				for b.Loop() {
					in := decode.NewInput(bytes.NewReader(input.data), decode.File{Format: input.format.Reader()}, &config.Config)
					for _, err := decoder.Read(in); err == nil; _, err = decoder.Read(in) {
						if decoder.Decode(&chunk); len(chunk.Bad) > 0 {
							b.Fatal(chunk.Bad[0].Cause)
						}
					}
				}
			})
		}
	}
}
