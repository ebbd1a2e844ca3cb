package web

import (
	"bytes"
	"compress/gzip"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/streamsql/streamsql"
)

const oneAccepted = `{"accepted":1,"rejected":0}` + "\n"

func packed(text string, pack func(io.Writer) io.WriteCloser) string {
	var out bytes.Buffer
	w := pack(&out)
	must(io.WriteString(w, text))
	must(0, w.Close())
	return out.String()
}

func TestLoadReadsEachFormat(t *testing.T) {
	f := start(t)
	for _, c := range [][]string{ // the query, the body and the headers
		{"", "price,item\r\n1,é\r\n", "Content-Type: text/csv"},
		{"", "é,1", "Content-Type: TEXT/CSV; charset=UTF-8; header=absent"},
		{"", "\xe9,1", "Content-Type: text/csv; charset=iso-8859-1"},
		{"?delimiter=%7C&skip_rows=1", "junk\né|1", "Content-Type: text/csv"},
		{"?format=jsonl", `{"item": "é", "price": 1}`, "Content-Type: text/plain"},
		{"", "\ufeff{\n\"item\": \"é\",\n\"price\": 1\n}", "Content-Type: application/json"},
		{"", `{"item": "é", "price": 1}`, "Content-Type: application/jsonl"},
		{"", packed("é,1\n", func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) }), "Content-Type: text/csv", "Content-Encoding: gzip"},
		{"", packed("é,1\n", func(w io.Writer) io.WriteCloser { return must(zstd.NewWriter(w)) }), "Content-Type: text/csv", "Content-Encoding: zstd"},
	} {
		f.want(f.do("POST /streams/BID"+c[0], c[1], c[2:]...), oneAccepted)
	}
	f.wantBest("é,1,9\n")
}

func TestLoadSaysWhyAndCanBeRepeated(t *testing.T) {
	f := start(t)
	const rows = "item,price\na,1\nb,x\n"
	f.want(f.do("POST /streams/bid", rows, "Content-Type: text/csv", "Idempotency-Key: k"),
		`{"accepted":1,"rejected":1,"warnings":["bid:3: column price: cannot read 'x' as INT"]}`+"\n")
	f.want(f.do("POST /streams/bid", rows, "Content-Type: text/csv", "Idempotency-Key: k"), `{"accepted":1,"rejected":1}`+"\n")
	f.want(f.do("POST /streams/bid", "a,2", "Content-Type: text/csv", "Idempotency-Key: other"), oneAccepted)
	f.wantBest("a,2,2\n")
}

func TestLoadIntoATable(t *testing.T) {
	f := start(t)
	f.do("POST /sql", "CREATE TABLE t (n INT PRIMARY KEY)")
	f.want(f.do("POST /streams/t", "1", "Content-Type: text/csv"), oneAccepted)
	f.wantFault(f.do("POST /streams/t", "2\n1", "Content-Type: text/csv"), http.StatusBadRequest, `ON CONFLICT"}}`)
	f.want(f.do("POST /sql", "SELECT * FROM t", "Accept: text/csv"), "n\n1\n")
}

func TestARefusedLoadAddsNothing(t *testing.T) {
	f := start(t, func(c *Config, _ *streamsql.Options) { c.MaxBody, c.Limits.Message = 1<<10, 1<<8 })
	const csv, row = "Content-Type: text/csv", "a,1\n"
	f.wantFault(f.do("POST /streams/bad", row, csv), http.StatusNotFound, "did you mean bid?")
	f.wantFault(f.do("POST /streams/best", row, csv), http.StatusNotFound, "no stream best")
	f.wantFault(f.do("POST /streams/bid", row, csv, "User: reader look"), http.StatusForbidden, "can only read")
	f.wantFault(f.do("POST /streams/bid", row, "Content-Type: application/x-www-form-urlencoded"), http.StatusUnsupportedMediaType, "text/csv")
	f.wantFault(f.do("POST /streams/bid", row, csv, "Content-Encoding: br"), http.StatusUnsupportedMediaType, "gzip")
	f.wantFault(f.do("POST /streams/bid?delimeter=x", row, csv), http.StatusBadRequest, "delimiter")
	f.wantFault(f.do("POST /streams/bid?delimiter=;", row, csv), http.StatusBadRequest, "%3B")
	f.wantFault(f.do("POST /streams/bid", row, csv, "Idempotency-Key: "+strings.Repeat("k", longestKey+1)), http.StatusBadRequest, "limit of 255")
	f.wantFault(f.do("POST /streams/bid", `[{"item": "a"}, {"item"`, "Content-Type: application/json"), http.StatusBadRequest, "never closed")

	many := strings.Repeat(row, 300)
	f.wantFault(f.do("POST /streams/bid", many, csv), http.StatusRequestEntityTooLarge, "--max-body")
	ofUnknownLength := io.MultiReader(strings.NewReader(many))
	f.wantFault(f.send(f.newRequest("POST /streams/bid", ofUnknownLength, csv)), http.StatusRequestEntityTooLarge, "limit of 1")
	f.wantFault(f.do("POST /sql", "INSERT INTO bid VALUES ('a', 1)"+strings.Repeat(" ", 300)), http.StatusRequestEntityTooLarge, "--max-message")

	// Some clients send all before they read.
	huge := strings.Repeat(row, 4<<20)
	patient := f.dial(f.head("POST /streams/bid", csv+"\r\nContent-Length: "+strconv.Itoa(len(huge))) + huge)
	f.wantUntilClosed(patient, "413 Request Entity Too Large")

	for line, body := range map[string]string{"POST /streams/bid": row, "POST /sql": "INSERT INTO bid VALUES ('a', 1)"} {
		cut := f.dial(f.head(line, csv+"\r\nContent-Length: 100") + body)
		must(0, cut.CloseWrite())
		f.wantUntilClosed(cut, "400 Bad Request", "cut short")
	}
	f.wantBest("")
}

func TestAStalledClientIsCutOff(t *testing.T) {
	f := start(t, func(c *Config, _ *streamsql.Options) {
		c.Limits.Idle, c.Limits.Login = 300*time.Millisecond, time.Second
	})
	f.client.Transport = &http.Transport{DisableKeepAlives: true}
	silent, stalled := f.dial("POST /sql"), f.dial(f.head("POST /streams/bid", "Content-Type: text/csv\r\nContent-Length: 100")+"a,1\n")
	stranger := f.dial("POST /sql HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n")
	waiting := f.subscribe("SUBSCRIBE bid")
	f.subscribe("CREATE STREAM b (price INT) SOURCE 'nexmark:bid?events=100000000000'; SELECT repeat('x', 1000) FROM b") // and never read
	f.wantUntilClosed(stalled, "408 Request Timeout", "limit of 300ms")
	f.wantUntilClosed(stranger, "401 Unauthorized")
	f.wantUntilClosed(silent)
	f.awaitQueries(2)
	// To wait for rows is not to be idle.
	f.do("POST /sql", "INSERT INTO bid VALUES ('b', 2)")
	waiting.wantNext(`{"item":"b","price":2}`)
}

func TestALoadThatHasBegunOutlastsAStop(t *testing.T) {
	f := start(t)
	s := f.subscribe("SUBSCRIBE bid")
	conn := f.dial(f.head("POST /streams/bid", "Content-Type: text/csv\r\nContent-Length: 4\r\nExpect: 100-continue"))
	must(io.ReadFull(conn, make([]byte, len("HTTP/1.1 100 Continue\r\n\r\n"))))
	idle := f.dial(f.head("GET /openapi.json", "Accept: */*"))
	must(idle.Read(make([]byte, 1)))
	go f.stop()
	f.wantUntilClosed(idle)
	must(io.WriteString(conn, "a,1\n"))
	f.wantUntilClosed(conn, "200 OK", oneAccepted)
	s.wantNext(`{"item":"a","price":1}` + "\n" + `{"error":`)
}
