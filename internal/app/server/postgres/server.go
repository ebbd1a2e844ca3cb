// Package postgres serves an engine over PostgreSQL's protocol.
//
// Each connection has a goroutine and a streamsql.Session. Its text becomes a statement, which with arguments becomes a portal, whose
// result is sent in one go or in parts. Most statements go to the engine as they are. The port itself reads those that belong
// to the protocol, such as COPY, FETCH and SET, and package pgcatalog answers the queries with which clients look around.
package postgres

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// The limits that no flag changes. docs/postgres.md states them.
const (
	mostStatements = 10_000 // prepared, for each connection
	mostPortals    = 100    // and cursors
	mostHeld       = 4      // times the limit on a message: the bytes of both of those
	loginMessage   = 10_000 // bytes
	spareSockets   = 64     // past the limit on connections: those that cancel a statement, or are told of the limit
	drainTime      = 30 * time.Second
)

var (
	errShutdown = pgsql.Errorf(pgsql.Shutdown, "the server is shutting down").Fatal()
	errCanceled = pgsql.Errorf(pgsql.Canceled, "canceling statement due to user request")
	errTimeout  = pgsql.Errorf(pgsql.Canceled, "canceling statement due to statement timeout")
	errGone     = pgsql.Errorf(pgsql.ConnectionLost, "the client has gone").Fatal()
)

type server struct {
	port.Config
	draining context.Context
	accounts *accounts

	mutex    sync.Mutex
	admitted map[uint32]*conn // by the id that cancels their statements
	lastID   uint32
}

// Serve takes connections until ctx is done, and closes the listener. Statements that are under way then have 30 seconds to finish, while
// subscribers and idle clients are told that the server is shutting down. It returns when all connections are gone.
func Serve(ctx context.Context, listener net.Listener, config port.Config) error {
	defer listener.Close()
	accounts, err := newAccounts(config.Users)
	if err != nil {
		return err
	}
	var connections sync.WaitGroup
	defer connections.Wait()
	ctx, drain := context.WithCancel(ctx)
	defer drain()
	context.AfterFunc(ctx, func() { listener.Close() })
	s := &server{Config: config, draining: ctx, accounts: accounts, admitted: map[uint32]*conn{}}
	sockets := make(chan struct{}, config.Limits.Connections+spareSockets)
	for {
		sockets <- struct{}{}
		accepted, err := listener.Accept()
		switch {
		case err == nil:
			connections.Go(func() {
				newConn(s, accepted).serve()
				<-sockets
			})
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default: // such as a lack of file descriptors, which passes
			s.Warn(fmt.Sprintf("the PostgreSQL port cannot take a connection: %v", err))
			time.Sleep(time.Second)
			<-sockets
		}
	}
}

// admit counts a connection, and gives it the key that cancels its statements.
func (s *server) admit(c *conn) error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if len(s.admitted) >= s.Limits.Connections {
		return pgsql.Errorf(pgsql.TooManyConnections, "the server has its limit of %d connections", s.Limits.Connections).Fatal()
	}
	for c.key.ProcessID == 0 || s.admitted[c.key.ProcessID] != nil {
		s.lastID = (s.lastID + 1) % (1 << 31)
		c.key.ProcessID = s.lastID
	}
	c.key.SecretKey = make([]byte, 4)
	rand.Read(c.key.SecretKey)
	s.admitted[c.key.ProcessID] = c
	return nil
}

func (s *server) release(c *conn) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	delete(s.admitted, c.key.ProcessID)
}

func (s *server) cancel(request *pgproto3.CancelRequest) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if c := s.admitted[request.ProcessID]; c != nil && subtle.ConstantTimeCompare(c.key.SecretKey, request.SecretKey) == 1 {
		c.interrupt(errCanceled)
	}
}
