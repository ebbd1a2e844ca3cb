package web

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

func TestRowsAreSpelledAsRunSpellsThem(t *testing.T) {
	const sql = `SELECT 9223372036854775807 AS "#n", 12345678901234567890.120 AS d, 1e0 / 3 AS d, CAST('NaN' AS DOUBLE) AS "é😀", 'a,"<' || chr(10) AS t, '' AS e,
		NULL AS z, true AS b, DATE '2026-01-02' AS day, TIMESTAMP '2026-01-02 03:04:05.5' AS at, INTERVAL 90 MINUTES AS i, INTERVAL 14 MONTHS AS m,
		ARRAY[1, NULL] AS a, CAST('{"k": "v,"}' AS JSON) AS j`
	f := start(t)
	for format, mediaType := range map[string]string{"csv": "text/csv", "jsonl": "application/x-ndjson"} {
		var printed strings.Builder
		must(streamsql.Run(t.Context(), streamsql.Options{Format: format, Stdout: &printed}, streamsql.Text("sql", sql)))
		a := f.do("POST /sql", sql, "Accept: "+mediaType)
		f.want(a, printed.String())
		if columns := a.header.Get("Streamsql-Columns"); !strings.Contains(columns, `{"name":"\u00e9\ud83d\ude00","type":"DOUBLE"}`) {
			t.Errorf("the columns are %s", columns)
		}
	}
	_, rows, _ := strings.Cut(f.do("POST /sql", sql).body, `"rows":`)
	if want := `[[9223372036854775807,12345678901234567890.120,0.3333333333333333,"NaN","a,\"<\n","",null,true,"2026-01-02",` +
		`"2026-01-02T03:04:05.500Z","90 minutes","1 year 2 months",[1,null],{"k":"v,"}]]}` + "\n"; rows != want {
		t.Errorf("got  %swant %s", rows, want)
	}
}

func TestAcceptChoosesTheFormat(t *testing.T) {
	f := start(t)
	const sql, asJSON = "SELECT n FROM generate_series(1, 2) t(n)", `{"columns":[{"name":"n","type":"INT"}],"rows":[[1],[2]]}` + "\n"
	for accept, want := range map[string]string{
		"": asJSON, "*/*": asJSON, "text/html, */*;q=0.8": asJSON, "text/csv;q=0.5, application/json": asJSON, "*/*, TEXT/CSV": "n\n1\n2\n", "text/*": "n\n1\n2\n",
		"application/x-ndjson": "{\"n\":1}\n{\"n\":2}\n", "text/event-stream": "data: {\"n\":1}\n\ndata: {\"n\":2}\n\nevent: end\ndata: {}\n\n",
	} {
		f.want(f.do("POST /sql", sql, "Accept: "+accept), want)
	}
	f.want(f.do("POST /sql", sql+" WHERE false"), `{"columns":[{"name":"n","type":"INT"}],"rows":[]}`+"\n")
	f.wantFault(f.do("POST /sql", "INSERT INTO bid VALUES ('lamp', 1)", "Accept: text/html, text/csv;q=0"), http.StatusNotAcceptable, "text/csv")
	f.wantBest("")
}

func TestStatements(t *testing.T) {
	f := start(t)
	f.want(f.do("POST /sql?arg=it%27s&arg=7", "INSERT INTO bid VALUES ($1, $2)"), `{"columns":[],"rows":[],"kind":"INSERT","count":1,"rejected":0}`+"\n")
	f.want(f.do("POST /sql", "BEGIN; INSERT INTO bid VALUES ('a', 1); INSERT INTO bid VALUES ('a', 2); COMMIT"),
		`{"columns":[],"rows":[],"kind":"COMMIT","count":2,"rejected":0}`+"\n")
	f.wantFault(f.do("POST /sql", "BEGIN; INSERT INTO bid VALUES ('lost', 1)"), http.StatusBadRequest, "left a transaction open")
	f.wantFault(f.do("POST /sql", "BEGIN; INSERT INTO bid VALUES ('lost', 1); SUBSCRIBE best"), http.StatusBadRequest, `"25001"`)
	f.wantFault(f.do("POST /sql", " -- nothing"), http.StatusBadRequest, "no statement")
	f.wantFault(f.do("POST /sql", "SELECT * FROM bid"), http.StatusBadRequest, "SUBSCRIBE")
	f.wantFault(f.do("POST /sql", "SELECT\n  prise FROM best"), http.StatusBadRequest,
		`{"code":"42703","message":"unknown column prise","hint":"did you mean price?","file":"sql","line":2,"column":3,`)
	f.wantFault(f.do("POST /sql", "SELECT FROM; SELECT 1 +"), http.StatusBadRequest, `"next":{"code":"42601"`)
	f.wantFault(f.do("POST /sql", "SELECT * FROM 'a.csv'"), http.StatusForbidden, "--files")
	f.wantBest("a,2,2\nit's,7,1\n")
}

// failing gives some rows of a stream, and then fails.
func failing(rows int) string {
	return fmt.Sprintf(`CREATE STREAM IF NOT EXISTS b (price INT) SOURCE 'nexmark:bid?events=1000000';
		SELECT 1 / (%d - n) AS x FROM (SELECT count(*) OVER (ROWS UNBOUNDED PRECEDING) AS n FROM b)`, rows+1)
}

func TestAnErrorAfterRowsCannotBeMissed(t *testing.T) {
	f := start(t)
	f.wantFault(f.do("POST /sql", failing(10)), http.StatusBadRequest, "division by zero")
	for accept, end := range map[string]string{
		"application/json": `]],"error":{"code":"22012"`, "application/x-ndjson": "}\n" + `{"error":{"code":"22012"`,
		"text/csv": "\nerror: {", "text/event-stream": "}\n\nevent: error\ndata: {",
	} {
		a := f.do("POST /sql", failing(50_000), "Accept: "+accept)
		if isCut := errors.Is(a.err, io.ErrUnexpectedEOF); a.status != http.StatusOK || !strings.Contains(a.body, end) || isCut == (accept == "text/event-stream") {
			t.Errorf("%s: got %d and %v after %s", accept, a.status, a.err, a.body[max(0, len(a.body)-400):])
		}
	}
}

func TestALongResultStartsBeforeItEnds(t *testing.T) {
	f := start(t)
	s := f.subscribe("CREATE STREAM b (price INT) SOURCE 'nexmark:bid?events=100000000000'; SELECT 1 AS one FROM b")
	s.wantNext(`{"columns":[{"name":"one","type":"INT"}],"rows":[[1],[1]`)
	s.Close()
	f.awaitQueries(1)
}

// awaitQueries waits until so many are running.
func (f *fixture) awaitQueries(count int) {
	for poll := time.Tick(time.Millisecond); ; <-poll {
		if f.do("POST /sql", "SELECT count(*) AS n FROM sys.queries WHERE status = 'running'", "Accept: text/csv").body == fmt.Sprintf("n\n%d\n", count) {
			return
		}
	}
}

func TestSubscribe(t *testing.T) {
	f := start(t)
	f.do("POST /sql", "INSERT INTO bid VALUES ('a', 1)")
	const sql = "SUBSCRIBE SELECT item, price FROM best"
	lines, events := f.subscribe(sql, "Accept: application/json", "User: reader look"), f.subscribe(sql, "Accept: text/event-stream")
	leaving := f.subscribe(sql, "Accept: text/csv")
	lines.wantNext(`{"_op":"+","item":"a","price":1}` + "\n")
	events.wantNext(`data: {"_op":"+","item":"a","price":1}` + "\n\n")
	leaving.wantNext("_op,item,price\n+,a,1\n")
	leaving.Close()
	f.awaitQueries(3)

	f.do("POST /sql", "INSERT INTO bid VALUES ('b', 2)")
	f.stop()
	const stopped = `{"code":"57P01","message":"the server is stopping"}`
	lines.wantNext(`{"_op":"+","item":"b","price":2}` + "\n" + `{"error":` + stopped + "}\n")
	events.wantNext(`data: {"_op":"+","item":"b","price":2}` + "\n\nevent: error\ndata: " + stopped + "\n\n")
}

func TestAQuietSubscriptionIsKeptAlive(t *testing.T) {
	f := start(t, func(c *Config, _ *streamsql.Options) { c.KeepAlive = time.Millisecond })
	f.subscribe("SUBSCRIBE best").wantNext("   ")
	f.subscribe("SUBSCRIBE best", "Accept: text/event-stream").wantNext(":\n\n:\n\n")
}

func TestASubscriberThatFallsBehindIsEnded(t *testing.T) {
	f := start(t, func(_ *Config, o *streamsql.Options) { o.MaxBacklog = 1 << 20 })
	s := f.subscribe("SUBSCRIBE bid")
	rows := strings.Repeat(`{"price":1,"item":"`+strings.Repeat("x", 1000)+`"}`+"\n", 200)
	for strings.Count(f.do("POST /sql", "SELECT status FROM sys.queries").body, "running") == 2 {
		f.want(f.do("POST /streams/bid", rows, "Content-Type: application/x-ndjson"), `{"accepted":200,"rejected":0}`+"\n")
	}
	text, err := io.ReadAll(s)
	if _, last, _ := strings.Cut(string(text), `{"error":`); !strings.Contains(last, "--max-backlog") || err == nil {
		t.Errorf("got %v after the error %q", err, last)
	}
}

func TestMetrics(t *testing.T) {
	f := start(t)
	f.do("POST /sql", `CREATE MATERIALIZED VIEW "a""b" AS SELECT count(*) AS n FROM bid; INSERT INTO bid VALUES ('a', 1); SELECT * FROM best; STOP QUERY 99`)
	f.subscribe("SUBSCRIBE best").wantNext(`{"_op":"+"`)
	page := f.do("GET /metrics", "", "User: reader look").body
	for _, want := range []string{`streamsql_stream_rows_total{stream="bid"} 1`, `name="best"} 1`, `name="a\"b"} 0`, "streamsql_http_subscriptions 1"} {
		if !strings.Contains(page, want+"\n") {
			t.Errorf("no %s in\n%s", want, page)
		}
	}
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "# HELP") && !strings.HasSuffix(line, ".\n") {
			t.Errorf("%s has no text", line)
		}
	}
}

func FuzzAccept(f *testing.F) {
	f.Add("text/csv;q=0.5, */*;q=NaN,,;")
	f.Fuzz(func(t *testing.T, accept string) {
		choices, err := negotiate(&http.Request{Header: http.Header{"Accept": {accept}}})
		if (len(choices) == 0) != (err != nil) || forSubscription(choices).format == document {
			t.Errorf("got %v and %v", choices, err)
		}
	})
}
