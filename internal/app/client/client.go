// Package client sends statements to a server, by PostgreSQL's protocol or by HTTP.
//
// What a server says is not trusted. Its errors come as a *streamsql.Error that is safe to print. Names, values and warnings come
// as they are, but each row has the width of its result, and no message is taken beyond a limit.
package client

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/url"
	"strings"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// Client is safe for many goroutines. It connects when it has to, so it outlasts a restart of the server.
type Client interface {
	// Run runs some statements, of which only the last may give rows, and which leave no transaction open.
	// When ctx is done, the server is told to stop, even if Run has returned.
	Run(ctx context.Context, sql string) (*Result, error)
	Close()
}

// Result is what a statement has done.
type Result struct {
	Columns  []catalog.Column
	Rows     Rows // nil unless there are Columns
	Rejected int64
	Warnings []string
}

// Rows is those of a result, as they come.
type Rows interface {
	// Next returns a text for each column, or nil for NULL. After the last row it returns io.EOF.
	Next() ([]*string, error)
	// Close must follow the last row, or the end of the context.
	Close()
}

const (
	longestMessage = 256 << 20
	connectTimeout = 10 * time.Second

	// The codes of a client's own errors, as PostgreSQL has them.
	cannotConnect, connectionLost, badLogin = "08001", "08006", "28P01"
)

// Address says where a server is, and who is to log in.
type Address struct {
	User, Password string
	url            url.URL // with a port, and no user
}

var defaultPorts = map[string]string{"postgres": "5433", "postgresql": "5433", "http": "8433", "https": "8433"}

// IsURL reports whether a word of a command line is meant as a server's.
func IsURL(word string) bool {
	scheme, _, found := strings.Cut(word, "://")
	return found && defaultPorts[strings.ToLower(scheme)] != ""
}

// Parse reads a URL. No error repeats any of it, since a password that is not encoded may be anywhere.
func Parse(text string) (Address, error) {
	u, err := url.Parse(text)
	if err != nil || !IsURL(text) || u.Hostname() == "" || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@") {
		return Address{}, errors.New("cannot read the server's URL\nhint: write it as postgres://[USER[:PASSWORD]@]HOST:PORT, or the same with http or https; " +
			"in a password, write / as %2F, ? as %3F, # as %23 and % as %25")
	}
	query := u.Query()
	password, _ := u.User.Password()
	a := Address{User: cmp.Or(u.User.Username(), query.Get("user"), "streamsql"), Password: cmp.Or(password, query.Get("password")), url: *u}
	query.Del("user")
	query.Del("password")
	a.url.User, a.url.RawQuery, a.url.Host = nil, query.Encode(), net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), defaultPorts[u.Scheme]))
	return a, nil
}

// String has no secret.
func (a Address) String() string { return diag.Escape(a.url.Scheme + "://" + a.url.Host) }

// Connect returns a client that has logged in once.
func Connect(ctx context.Context, a Address) (c Client, err error) {
	if strings.HasPrefix(a.url.Scheme, "http") {
		c, err = newWeb(a)
	} else {
		c, err = newPostgres(a)
	}
	if err != nil {
		return nil, err
	}
	limited, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	result, err := c.Run(limited, "SELECT 1")
	if err == nil && result.Rows != nil {
		for row := []*string{}; row != nil; {
			row, _ = result.Rows.Next()
		}
		result.Rows.Close()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = a.unreachable(errors.New("it does not answer"))
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (a Address) unreachable(err error) error {
	hint := "check that streamsql serve is running, and that this is one of the URLs that it has printed"
	if text := err.Error(); strings.Contains(text, "x509: ") {
		hint = "if the server has a certificate of your own making, add ?sslrootcert=FILE to the URL"
	}
	return &streamsql.Error{Code: cannotConnect, Cause: "cannot connect to " + a.String() + ": " + causeOf(err), Hint: hint}
}

func (a Address) lost(err error) error {
	return &streamsql.Error{
		Code: connectionLost, Cause: "the connection to " + a.String() + " has been lost: " + causeOf(err),
		Hint: "a change that was on its way may or may not have been made; the next statement connects again",
	}
}

func (a Address) refused() error {
	return &streamsql.Error{
		Code: badLogin, Cause: a.String() + " does not take this password for the user " + diag.Excerpt(a.User),
		Hint: "unless the server was given one, that of the user streamsql is in the file password of its state folder",
	}
}

// causeOf returns the innermost words of an error.
func causeOf(err error) string {
	for {
		if joined, ok := err.(interface{ Unwrap() []error }); ok {
			err = joined.Unwrap()[len(joined.Unwrap())-1]
		} else if inner := errors.Unwrap(err); inner != nil {
			err = inner
		} else {
			return err.Error()
		}
	}
}

var errStrange = errors.New("its answer is not that of a streamsql server")
