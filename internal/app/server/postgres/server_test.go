package postgres_test

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/app/server/postgres"
)

// server is a port on loopback, with an engine of its own.
type server struct {
	testing.TB
	address string
	engine  *streamsql.Engine
	drain   func() // and wait for Serve to return
}

func start(t testing.TB, changes ...func(*port.Config)) *server {
	t.Helper()
	engine := must(streamsql.Open(streamsql.Options{LiveInserts: true}))
	config := port.Config{
		Engine: engine, Limits: port.DefaultLimits, Warn: func(message string) { t.Error(message) },
		Users: []port.User{{Name: "streamsql", Password: "secret"}, {Name: "reader", Password: "secret", Rights: streamsql.Rights{ReadOnly: true}}},
	}
	for _, change := range changes {
		change(&config)
	}
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	ctx, cancel := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- postgres.Serve(ctx, listener, config) }()
	s := &server{t, listener.Addr().String(), engine, sync.OnceFunc(func() {
		cancel()
		if err := <-served; err != nil {
			t.Error(err)
		}
	})}
	t.Cleanup(func() {
		s.drain()
		engine.Close()
	})
	return s
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (s *server) url(user, password string) string {
	return (&url.URL{Scheme: "postgres", User: url.UserPassword(user, password), Host: s.address, Path: "streamsql"}).String()
}

// connect logs in, and runs some statements.
func (s *server) connect(statements ...string) *pgx.Conn {
	s.Helper()
	conn := must(pgx.Connect(s.Context(), s.url("streamsql", "secret")))
	s.Cleanup(func() { conn.Close(context.Background()) })
	for _, sql := range statements {
		s.exec(conn, sql)
	}
	return conn
}

func (s *server) exec(conn *pgx.Conn, sql string, args ...any) {
	s.Helper()
	if _, err := conn.Exec(s.Context(), sql, args...); err != nil {
		s.Fatalf("%s: %v", sql, err)
	}
}

func (s *server) wantCount(conn *pgx.Conn, want int, from string, args ...any) {
	s.Helper()
	var got int
	if err := conn.QueryRow(s.Context(), "SELECT count(*) FROM "+from, args...).Scan(&got); err != nil || got != want {
		s.Fatalf("%s has %d rows, not %d: %v", from, got, want, err)
	}
}

func wantCode(t testing.TB, err error, code string) (message string) {
	t.Helper()
	fault, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || fault.Code != code {
		t.Fatalf("got %v, want an error with the code %s", err, code)
	}
	return fault.Message
}
