package postgres_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/internal/app/server/port"
)

func TestUnknownUserLooksLikeWrongPassword(t *testing.T) {
	s := start(t)
	for _, user := range []string{"streamsql", "nobody"} {
		_, err := pgconn.Connect(t.Context(), s.url(user, "wrong"))
		if got, want := wantCode(t, err, "28P01"), fmt.Sprintf("password authentication failed for user %q", user); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
		challenge := func() string {
			client := s.dial()
			client.Send(&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": user}})
			client.Send(&pgproto3.SASLInitialResponse{AuthMechanism: "SCRAM-SHA-256", Data: []byte("n,,n=,r=nonce")})
			must(0, client.Flush())
			must(client.Receive())
			_, salt, _ := strings.Cut(string(must(client.Receive()).(*pgproto3.AuthenticationSASLContinue).Data), ",")
			return salt
		}
		if first, second := challenge(), challenge(); first != second || len(first) != len("s=,i=4096")+24 {
			t.Errorf("%s is challenged with %s and then %s", user, first, second)
		}
	}
}

// dial connects, and does not log in.
func (s *server) dial() *pgproto3.Frontend {
	socket := must(net.Dial("tcp", s.address))
	s.Cleanup(func() { socket.Close() })
	return pgproto3.NewFrontend(socket, socket)
}

func wantAnswers(t *testing.T, client *pgproto3.Frontend, start string, messages ...pgproto3.FrontendMessage) {
	t.Helper()
	for _, message := range messages {
		client.Send(message)
	}
	if got := answers(client, ""); !strings.HasPrefix(got, start) {
		t.Errorf("got\n%swant\n%s", got, start)
	}
}

func TestNothingRunsBeforeLogin(t *testing.T) {
	s := start(t)
	hello := &pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion32, Parameters: map[string]string{"user": "streamsql"}}
	const greeting = "NegotiateProtocolVersion\nAuthenticationSASL\n"
	wantAnswers(t, s.dial(), greeting+"FATAL 08P01", hello, &pgproto3.Query{String: "SELECT 1"})
	wantAnswers(t, s.dial(), greeting+"FATAL 54000", hello, &pgproto3.SASLResponse{Data: make([]byte, 10_001)})
	wantAnswers(t, start(t, func(c *port.Config) { c.Limits.Login = time.Millisecond }).dial(), "FATAL 57P05")
}

func TestReaderCanOnlyRead(t *testing.T) {
	s := start(t)
	s.connect("CREATE TABLE t (n INT)")
	reader := must(pgx.Connect(t.Context(), s.url("reader", "secret")))
	defer reader.Close(t.Context())
	for _, sql := range []string{"INSERT INTO t VALUES (1)", "COPY t FROM STDIN", "DROP TABLE t", "COPY (WITH a AS (SELECT 1) SELECT * FROM 'x.csv') TO STDOUT"} {
		_, err := reader.Exec(t.Context(), sql)
		wantCode(t, err, "42501")
	}
	s.wantCount(reader, 0, "t")
}

func TestTLSIsRequiredOnceItIsSet(t *testing.T) {
	lender := httptest.NewTLSServer(nil) // of a certificate
	lender.Close()
	s := start(t, func(c *port.Config) { c.TLS = &tls.Config{Certificates: lender.TLS.Certificates} })
	_, err := pgconn.Connect(t.Context(), s.url("streamsql", "secret")+"?sslmode=disable")
	wantCode(t, err, "28000")
	wantAnswers(t, s.dial(), "FATAL 08P01", &pgproto3.SSLRequest{}, &pgproto3.Query{String: "SELECT 1"})
	conn := s.connect("CREATE STREAM s (n INT)")
	subscription := subscribe(conn)
	must(0, conn.PgConn().CancelRequest(t.Context()))
	wantAnswers(t, subscription, "ERROR 57014")
	s.exec(conn, "INSERT INTO s VALUES (1)")
}

func TestLimits(t *testing.T) {
	s := start(t, func(c *port.Config) { c.Limits.Connections, c.Limits.Message = 1, 1<<20 })
	conn := s.connect("CREATE TABLE t (word TEXT)").PgConn()
	_, err := pgconn.Connect(t.Context(), s.url("streamsql", "secret"))
	wantCode(t, err, "53300")
	long := strings.Repeat("x", 1<<20-100)
	refused := func(most int, try func(name string) error) {
		t.Helper()
		for i := range most {
			must(0, try(fmt.Sprint("name", i)))
		}
		wantCode(t, try("last"), "54000")
		must(conn.Exec(t.Context(), "DISCARD ALL").ReadAll())
	}
	prepare := func(sql string) func(string) error {
		return func(name string) error { _, err := conn.Prepare(t.Context(), name, sql, nil); return err }
	}
	refused(10_000, prepare("SHOW ALL"))
	refused(4, prepare("SELECT 1 --"+long))
	refused(100, func(name string) error {
		return conn.Exec(t.Context(), "DECLARE "+name+" CURSOR WITH HOLD FOR SELECT 1").Close()
	})
	_, err = conn.CopyFrom(t.Context(), strings.NewReader(strings.Repeat(long, 5)), "COPY t FROM STDIN")
	wantCode(t, err, "54000")
	wantCode(t, conn.Exec(t.Context(), "SELECT 1 FROM pg_attribute a, pg_attribute b, pg_attribute c, pg_attribute d").Close(), "54000")
	wantAnswers(t, conn.Frontend(), "FATAL 54000", &pgproto3.Query{String: long + long})

	idle := start(t, func(c *port.Config) { c.Limits.Idle = 500 * time.Millisecond })
	wantAnswers(t, idle.connect().PgConn().Frontend(), "FATAL 57P05")
}

// subscribe returns when a subscription to s has begun.
func subscribe(conn *pgx.Conn) *pgproto3.Frontend {
	client := conn.PgConn().Frontend()
	client.Send(&pgproto3.Query{String: "COPY (SUBSCRIBE s) TO STDOUT"})
	must(0, client.Flush())
	_ = must(client.Receive()).(*pgproto3.CopyOutResponse)
	return client
}

func TestCancelNeedsTheKey(t *testing.T) {
	s := start(t)
	writer, conn := s.connect("CREATE STREAM s (n INT)"), s.connect()
	subscription, wrong := subscribe(conn), s.dial()
	wrong.Send(&pgproto3.CancelRequest{ProcessID: conn.PgConn().PID(), SecretKey: []byte("nope!")})
	must(0, wrong.Flush())
	if _, err := wrong.Receive(); err == nil {
		t.Error("a request to cancel is answered")
	}
	s.exec(writer, "INSERT INTO s VALUES (7)")
	if got := must(subscription.Receive()).(*pgproto3.CopyData); string(got.Data) != "7\n" {
		t.Errorf("got %q", got.Data)
	}
	must(0, conn.PgConn().CancelRequest(t.Context()))
	wantAnswers(t, subscription, "ERROR 57014")
}

func TestClientThatGoesEndsItsSubscription(t *testing.T) {
	s := start(t)
	conn := s.connect("CREATE STREAM s (n INT)")
	subscribe(conn)
	query := s.engine.Queries()[0]
	conn.PgConn().Conn().Close()
	if err := query.Wait(); err != nil && !strings.Contains(err.Error(), "gone") {
		t.Error(err)
	}
}

func TestDrainLetsStatementsFinish(t *testing.T) {
	s := start(t)
	idle, subscription, loader := s.connect("CREATE STREAM s (n INT); CREATE TABLE t (n INT)"), subscribe(s.connect()), s.connect().PgConn().Frontend()
	loader.Send(&pgproto3.Query{String: "COPY t FROM STDIN"})
	must(0, loader.Flush())
	_ = must(loader.Receive()).(*pgproto3.CopyInResponse)
	go s.drain()
	wantAnswers(t, idle.PgConn().Frontend(), "FATAL 57P01")
	wantAnswers(t, subscription, "FATAL 57P01")
	wantAnswers(t, loader, "COPY 1\n", &pgproto3.CopyData{Data: []byte("1\n")}, &pgproto3.CopyDone{})
	wantAnswers(t, loader, "FATAL 57P01")
}

func TestCopyThatIsGivenUpAddsNothing(t *testing.T) {
	s := start(t)
	conn := s.connect("CREATE TABLE t (n INT)")
	_, err := conn.PgConn().CopyFrom(t.Context(), io.MultiReader(strings.NewReader("1\n\\.\n"), failingReader{}), "COPY t FROM STDIN")
	wantCode(t, err, "57014")
	s.wantCount(conn, 0, "t")
}

type failingReader struct{}

func (failingReader) Read([]byte) (int, error) { return 0, context.Canceled }

func TestPortalsAndErrorsInAPipeline(t *testing.T) {
	client := start(t).connect("CREATE TABLE t (n INT); INSERT INTO t VALUES (1), (2), (3)").PgConn().Frontend()
	wantAnswers(t, client, "ParseComplete\nBindComplete\n\"2\"\nPortalSuspended\n\"3\"\nSELECT 1\nERROR 08P01 at 0: the statement has 1 parameters, but is given 0\n",
		&pgproto3.Parse{Query: "SELECT n FROM t WHERE n > $1"}, &pgproto3.Bind{DestinationPortal: "p", Parameters: [][]byte{[]byte("1")}},
		&pgproto3.Execute{Portal: "p", MaxRows: 1}, &pgproto3.Execute{Portal: "p", MaxRows: 5},
		&pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{})
	wantAnswers(t, client, "ERROR 34000", &pgproto3.Execute{Portal: "p"}, &pgproto3.Sync{})
	wantAnswers(t, client, `ERROR 22P02 at 0: $1: cannot read "x" as bigint`, &pgproto3.Bind{Parameters: [][]byte{[]byte("x")}}, &pgproto3.Sync{})
	wantAnswers(t, client, "ParseComplete\nBindComplete\nCOPY 0\n",
		&pgproto3.Parse{Query: "COPY t FROM STDIN"}, &pgproto3.Bind{}, &pgproto3.Execute{}, &pgproto3.Sync{}, &pgproto3.CopyDone{}, &pgproto3.Sync{})
}
