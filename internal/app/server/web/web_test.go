package web

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/port"
)

// fixture is a port on loopback. Every answer that it gets is held to openapi.json.
type fixture struct {
	*testing.T
	address string
	client  *http.Client
	stop    func() // waits for the end
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// start serves a stream bid and a view best of it.
func start(t *testing.T, adjust ...func(*Config, *streamsql.Options)) *fixture {
	options := streamsql.Options{State: t.TempDir(), LiveInserts: true, RejectsFolder: "."}
	config := Config{MaxBody: DefaultMaxBody, KeepAlive: DefaultKeepAlive, Hosts: []string{"ours.test"}, Config: port.Config{
		Users:  []port.User{{Name: "streamsql", Password: "pä:ss"}, {Name: "reader", Password: "look", Rights: streamsql.Rights{ReadOnly: true}}},
		Limits: port.DefaultLimits, Warn: func(message string) { t.Error(message) },
	}}
	for _, change := range adjust {
		change(&config, &options)
	}
	config.Engine = must(streamsql.Open(options))
	must(0, config.Engine.Exec(t.Context(), `CREATE STREAM bid (item TEXT, price INT);
		CREATE MATERIALIZED VIEW best AS SELECT item, max(price) AS price, count(*) AS bids FROM bid GROUP BY item`))
	listener := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- Serve(ctx, listener, config) }()
	f := &fixture{T: t, address: listener.Addr().String(), client: &http.Client{Transport: new(http.Transport)}}
	f.stop = sync.OnceFunc(func() {
		cancel()
		must(0, <-ended)
		must(0, config.Engine.Close())
	})
	t.Cleanup(f.stop)
	return f
}

// newRequest returns one of the user streamsql, for a line such as "POST /sql". Each header is "Name: value".
func (f *fixture) newRequest(line string, body io.Reader, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	request := must(http.NewRequestWithContext(f.Context(), method, "http://"+f.address+path, body))
	request.SetBasicAuth("streamsql", "pä:ss")
	for _, header := range headers {
		switch name, value, _ := strings.Cut(header, ": "); name {
		case "Host":
			request.Host = value
		case "User":
			user, password, _ := strings.Cut(value, " ")
			request.SetBasicAuth(user, password)
		default:
			request.Header.Set(name, value)
		}
	}
	return request
}

// answer is a response, and how the reading of its body ended.
type answer struct {
	status int
	header http.Header
	body   string
	err    error
}

func (f *fixture) send(request *http.Request) answer {
	f.Helper()
	response := must(f.client.Do(request))
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	a := answer{response.StatusCode, response.Header, string(body), err}
	f.checkDescribed(request, a)
	return a
}

func (f *fixture) do(line, body string, headers ...string) answer {
	f.Helper()
	return f.send(f.newRequest(line, strings.NewReader(body), headers...))
}

// want checks the whole of a good answer.
func (f *fixture) want(a answer, body string) {
	f.Helper()
	if a.status != http.StatusOK || a.body != body || a.err != nil {
		f.Errorf("got %d and %v with\n%.500s\nwant\n%s", a.status, a.err, a.body, body)
	}
}

func (f *fixture) wantFault(a answer, status int, part string) {
	f.Helper()
	if a.status != status || !strings.HasPrefix(a.body, `{"error":`) || !strings.Contains(a.body, part) {
		f.Errorf("got %d with %.500s\nwant %d with %s", a.status, a.body, status, part)
	}
}

func (f *fixture) wantBest(rows string) {
	f.Helper()
	f.want(f.do("POST /sql", "SELECT * FROM best ORDER BY item", "Accept: text/csv"), "item,price,bids\n"+rows)
}

// subscription is an answer that is read bit by bit.
type subscription struct {
	*testing.T
	*bufio.Reader
	io.Closer
}

func (f *fixture) subscribe(sql string, headers ...string) subscription {
	f.Helper()
	response := must(f.client.Do(f.newRequest("POST /sql", strings.NewReader(sql), headers...))) //nolint:bodyclose // It ends with the test.
	if response.StatusCode != http.StatusOK {
		f.Fatalf("got %d with %s", response.StatusCode, must(io.ReadAll(response.Body)))
	}
	return subscription{f.T, bufio.NewReader(response.Body), response.Body}
}

func (s subscription) wantNext(want string) {
	s.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(s, got); string(got) != want {
		s.Fatalf("got %q and %v, want %q", got, err, want)
	}
}

// dial returns a connection of its own, on which a test has sent some text.
func (f *fixture) dial(text string) *net.TCPConn {
	conn := must(new(net.Dialer).DialContext(f.Context(), "tcp", f.address))
	f.Cleanup(func() { conn.Close() })
	must(io.WriteString(conn, text))
	return conn.(*net.TCPConn)
}

// head returns a request up to its body, with some more header lines.
func (f *fixture) head(line, more string) string {
	return line + " HTTP/1.1\r\nHost: localhost\r\nAuthorization: " + f.newRequest(line, nil).Header.Get("Authorization") + "\r\n" + more + "\r\n\r\n"
}

func (f *fixture) wantUntilClosed(conn net.Conn, parts ...string) {
	f.Helper()
	text, _ := io.ReadAll(conn)
	for _, part := range parts {
		if !strings.Contains(string(text), part) {
			f.Errorf("no %q in %s", part, text)
		}
	}
}
