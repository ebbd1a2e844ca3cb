// Package web is the server's HTTP port, as openapi.json describes it.
//
// A request passes the guard, and then has a session of its own with its user's rights. Rows are sent as they come, so a
// fault may follow a status of 200; it then ends the body in a way that no client can take for a whole one.
package web

import (
	"context"
	"crypto/tls"
	_ "embed"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/port"
)

// Config is a port's, and what only HTTP needs.
type Config struct {
	port.Config
	// Hosts has the names that a request may be for, besides localhost, the address that it came to and those of the certificate.
	Hosts []string
	// MaxBody limits the bytes of the rows in one request.
	MaxBody int64
	// KeepAlive is the longest that a subscription is silent.
	KeepAlive time.Duration
}

// The defaults of a Config.
const (
	DefaultMaxBody   = 256 << 20
	DefaultKeepAlive = 15 * time.Second
)

const (
	largestHeader = 32 << 10
	// grace is how long requests may go on once the server is to stop.
	grace = 5 * time.Second
)

//go:embed openapi.json
var openAPI string

type server struct {
	Config
	connections atomic.Int64
	subscribers atomic.Int64
	busy        sync.RWMutex // shared by the requests that will end by themselves, and taken by drain
}

// route is an operation of openapi.json.
type route struct {
	method, path string
	handle       func(*exchange) error
	isPublic     bool
}

var routes = []route{
	{method: http.MethodPost, path: "/sql", handle: (*exchange).runSQL},
	{method: http.MethodPost, path: "/streams/{name}", handle: (*exchange).load},
	{method: http.MethodGet, path: "/metrics", handle: (*exchange).metrics},
	{method: http.MethodGet, path: "/openapi.json", handle: func(x *exchange) error { return x.send(jsonType, openAPI) }},
	{method: http.MethodGet, path: "/healthz", handle: (*exchange).health, isPublic: true},
}

// Serve answers requests until ctx is done, and then lets those that have begun finish. It closes the listener.
func Serve(ctx context.Context, listener net.Listener, config Config) error {
	s := &server{Config: config}
	requests, interrupt := context.WithCancelCause(context.WithoutCancel(ctx))
	defer interrupt(nil)
	inner := &http.Server{
		Handler: s.handler(), BaseContext: func(net.Listener) context.Context { return requests },
		ConnContext: s.admit, ConnState: s.release, DisableGeneralOptionsHandler: true,
		ReadHeaderTimeout: config.Limits.Login, IdleTimeout: config.Limits.Idle, MaxHeaderBytes: largestHeader,
		ErrorLog: log.New(io.Discard, "", 0), // Anyone could fill the log with failed handshakes.
	}
	// Those past the limit are taken in only to be told so.
	listener = netutil.LimitListener(listener, 2*config.Limits.Connections+1)
	if config.TLS != nil {
		secure := config.TLS.Clone()
		secure.NextProtos = []string{"http/1.1"}
		listener = tls.NewListener(listener, secure)
	}
	failure := make(chan error, 1)
	go func() { failure <- inner.Serve(listener) }()
	var err error
	select {
	case err = <-failure:
	case <-ctx.Done():
	}
	s.drain(inner, func() { interrupt(errStopping) })
	return err
}

// drain lets requests finish, gives subscribers the results of all that those inserted, and then interrupts them.
func (s *server) drain(inner *http.Server, interrupt func()) {
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	context.AfterFunc(ctx, interrupt)
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(func() {
		telling, cancel := context.WithTimeout(context.Background(), grace+time.Second) // Those that are interrupted are told why.
		defer cancel()
		_ = inner.Shutdown(telling)
		_ = inner.Close()
	})
	s.busy.Lock()
	_ = s.Engine.Sync(ctx) // What a slow query has not taken is in the log.
	interrupt()
}

func (s *server) handler() http.Handler {
	mux := http.NewServeMux()
	for _, r := range routes {
		mux.Handle(r.method+" "+r.path, s.serve(r))
		mux.Handle(r.path, s.serve(route{isPublic: r.isPublic, handle: func(x *exchange) error {
			x.Header().Set("Allow", r.method)
			return refuse(http.StatusMethodNotAllowed, badRequest, "%s takes only %s", r.path, r.method)
		}}))
	}
	mux.Handle("/", s.serve(route{handle: func(*exchange) error {
		return refuse(http.StatusNotFound, badRequest, "there is nothing at this path").withHint("GET /openapi.json lists what there is")
	}}))
	return http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		w.Header().Set("Connection", "close") // Only a user's connection is kept open.
		mux.ServeHTTP(w, request)
	})
}

func (s *server) serve(r route) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		x := newExchange(s, w, request)
		if !s.busy.TryRLock() {
			x.fail(errStopping)
			return
		}
		x.detach = sync.OnceFunc(s.busy.RUnlock)
		defer x.detach()
		if err := x.guardAnd(r); err != nil {
			x.fail(err)
		}
	}
}

// health answers for as long as the engine takes statements.
func (x *exchange) health() error {
	if _, err := x.Engine.LimitedSession(streamsql.Rights{ReadOnly: true}).Run(x.request.Context(), ""); err != nil {
		return refuse(http.StatusServiceUnavailable, stopping, "the engine has stopped") // The cause is not for everyone.
	}
	return x.send("text/plain; charset=utf-8", "ok\n")
}
