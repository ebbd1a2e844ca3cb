package web

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// pastLimit marks the context of a connection that is one too many.
type pastLimit struct{}

func (s *server) admit(ctx context.Context, _ net.Conn) context.Context {
	if s.connections.Add(1) > int64(s.Limits.Connections) {
		return context.WithValue(ctx, pastLimit{}, true)
	}
	return ctx
}

func (s *server) release(_ net.Conn, state http.ConnState) {
	if state == http.StateClosed {
		s.connections.Add(-1)
	}
}

// guardAnd handles a request that passes every check.
func (x *exchange) guardAnd(r route) (err error) {
	defer x.contain(&err)
	if err := x.checkOrigin(); err != nil {
		return err
	}
	if !r.isPublic {
		user := x.authenticate()
		if user == nil {
			x.Header().Set("WWW-Authenticate", `Basic realm="streamsql", charset="UTF-8"`)
			return refuse(http.StatusUnauthorized, badLogin, "the user or the password is wrong or missing").
				withHint("use Basic authentication, as curl -u streamsql:PASSWORD does")
		}
		x.Header().Del("Connection")
		x.session = x.Engine.LimitedSession(user.Rights)
		defer x.session.Close()
	}
	return r.handle(x)
}

// contain tells the operator of a panic, and the client only that there was one.
func (x *exchange) contain(err *error) {
	if thrown := recover(); thrown != nil {
		*err = fmt.Errorf("%s %v\n%s", internalError, thrown, debug.Stack())
	}
}

func (x *exchange) checkOrigin() error {
	// The library passes any GET, but no page has business with what ours give either.
	asChange := *x.request
	asChange.Method = http.MethodPost
	switch host := (&url.URL{Host: x.request.Host}).Hostname(); {
	case x.request.Context().Value(pastLimit{}) != nil:
		x.Header().Set("Retry-After", "1")
		return refuse(http.StatusServiceUnavailable, tooManyConnections, "the server has reached its limit of %d connections", x.Limits.Connections).
			withHint("close some, or raise the limit with --max-connections")
	case !x.isOurs(strings.TrimSuffix(host, ".")):
		return refuse(http.StatusForbidden, diag.Denied, "this server does not answer for the host %s", diag.Quote(host)).
			withHint("use its address, or start it with --allow-host NAME")
	case new(http.CrossOriginProtection).Check(&asChange) != nil:
		return refuse(http.StatusForbidden, diag.Denied, "this server does not answer the pages of another site")
	}
	return nil
}

// isOurs keeps out a page whose own name has been made to lead here, and which a browser therefore takes for one of ours.
func (x *exchange) isOurs(host string) bool {
	local, _ := x.request.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	ip := net.ParseIP(host)
	return ip.IsLoopback() || ip.IsUnspecified() || local != nil && local.IP.Equal(ip) || strings.EqualFold(host, "localhost") ||
		slices.ContainsFunc(x.Hosts, func(name string) bool { return strings.EqualFold(name, host) }) ||
		x.TLS != nil && slices.ContainsFunc(x.TLS.Certificates, func(c tls.Certificate) bool { return c.Leaf != nil && c.Leaf.VerifyHostname(host) == nil })
}

// authenticate returns the request's user, or nil. Its time tells nothing of a name, a password or their lengths.
func (x *exchange) authenticate() (found *port.User) {
	name, password, _ := x.request.BasicAuth()
	given := sha256.Sum256([]byte(name + ":" + password))
	for i, user := range x.Users {
		if wanted := sha256.Sum256([]byte(user.Name + ":" + user.Password)); subtle.ConstantTimeCompare(given[:], wanted[:]) == 1 {
			found = &x.Users[i]
		}
	}
	return found
}
