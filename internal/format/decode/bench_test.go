package decode

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// bids returns records shaped like NEXMark's bids, each written with the given template.
func bids(template string) []byte {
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
		format Format
		data   []byte
	}{
		{"csv", CSV, bids("%d,%d,%d,%s,%s,%s,%s\n")},
		{"quoted", CSV, bids(`"%d","%d","%d",%q,%q,%q,%q` + "\n")},
		{"jsonl", JSON, bids(object + "\n")},
		{"array", JSON, fmt.Appendf(nil, "[%s{}]", bids(object+",\n"))},
	} {
		for _, query := range []struct{ name, fields string }{
			{"numbers", "auction int, bidder int unused, price int, channel text unused, url text unused, ts timestamp, extra text unused"},
			{"all", "auction int, bidder int, price int, channel text, url text, ts timestamp, extra text"},
		} {
			b.Run(input.name+"/"+query.name, func(b *testing.B) {
				config := configOf(query.fields)
				decoder := NewDecoder(&config)
				var chunk Chunk
				b.SetBytes(int64(len(input.data)))
				for b.Loop() {
					in := NewInput(bytes.NewReader(input.data), File{Format: input.format}, &config)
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
