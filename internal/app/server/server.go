// Package server serves an engine to clients, on PostgreSQL's protocol and on HTTP.
//
// It is closed by default: it listens on loopback, every client needs a password, and their SQL has only the rights that the
// operator gives it. Each protocol is a package beneath this one, and package port has what they share.
package server

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/app/server/postgres"
	"github.com/streamsql/streamsql/internal/app/server/web"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// Config is what the flags of streamsql serve say.
type Config struct {
	Options streamsql.Options // of the engine; State and Warn must be set
	Scripts []streamsql.Script

	Postgres, HTTP    string // the addresses to listen on
	CertFile, KeyFile string // for TLS, if they are set
	AllowPlaintext    bool   // on an address other than loopback
	Hosts             []string

	// Password is that of the user streamsql, or empty for the one in the state folder. With no ReaderPassword there is no reader.
	Password, ReaderPassword string
	Rights                   streamsql.Rights // of both, except that the reader has no Network

	Limits  port.Limits
	MaxBody int64

	Log io.Writer // is told where the server listens, once it is ready
}

// Run serves until ctx is done. It then lets clients finish, and takes a checkpoint.
func Run(ctx context.Context, c Config) (err error) {
	if info, err := os.Stat(c.Rights.Files); c.Rights.Files != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("--files must name a folder, and %s is none", diag.Quote(c.Rights.Files))
	}
	shared := port.Config{Limits: c.Limits, Warn: c.Options.Warn}
	if shared.TLS, err = c.loadTLS(); err != nil {
		return err
	}
	// The addresses come first, since a mistake in one should not start any query.
	pgListener, err := c.listen(ctx, "--pg", c.Postgres)
	if err != nil {
		return err
	}
	defer pgListener.Close()
	webListener, err := c.listen(ctx, "--http", c.HTTP)
	if err != nil {
		return err
	}
	defer webListener.Close()

	c.Options.Private = c.privatePaths()
	if shared.Engine, err = streamsql.Open(c.Options); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, shared.Engine.Close()) }()
	if shared.Users, err = c.users(); err != nil {
		return err
	}
	if err := shared.Engine.Apply(ctx, c.Scripts...); err != nil {
		return err
	}
	return c.serve(ctx, shared, pgListener, webListener)
}

// serve runs both ports, until ctx is done or one of them fails.
func (c *Config) serve(ctx context.Context, shared port.Config, pgListener, webListener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	host, _, _ := net.SplitHostPort(c.HTTP)
	config := web.Config{Config: shared, Hosts: append([]string{host}, c.Hosts...), MaxBody: c.MaxBody, KeepAlive: web.DefaultKeepAlive}
	ended := make(chan error)
	go func() { ended <- postgres.Serve(ctx, pgListener, shared) }()
	go func() { ended <- web.Serve(ctx, webListener, config) }()
	scheme := "http"
	if shared.TLS != nil {
		scheme = "https"
	}
	fmt.Fprintf(c.Log, "listening on postgres://%s\nlistening on %s://%s\n", pgListener.Addr(), scheme, webListener.Addr())
	err := <-ended
	stop()
	err = errors.Join(err, <-ended)

	const patience = 2 * time.Second // What a slow query has not taken by then is in the log.
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	_ = shared.Engine.Sync(draining)
	return err
}

// privatePaths returns what a client could learn a secret from, or gain the operator's rights by writing to.
func (c *Config) privatePaths() []string {
	paths := []string{c.passwordFile(), c.CertFile, c.KeyFile, "/proc", "/dev"}
	for _, script := range c.Scripts {
		paths = append(paths, script.Paths()...)
	}
	if program, err := os.Executable(); err == nil {
		paths = append(paths, program)
	}
	return paths
}

func (c *Config) loadTLS() (*tls.Config, error) {
	if c.CertFile == "" {
		return nil, nil
	}
	pair, err := tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	if err != nil {
		return nil, fmt.Errorf("cannot use --tls-cert and --tls-key: %w\nhint: both must be in PEM form, and the key must not be encrypted", err)
	}
	return &tls.Config{Certificates: []tls.Certificate{pair}, MinVersion: tls.VersionTLS12}, nil
}

// resolve refuses an address at which passwords and rows would cross a network in the clear.
func (c *Config) resolve(flag, address string) (*net.TCPAddr, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot listen on %s: %w\nhint: give %s another address", address, err, flag)
	}
	if !resolved.IP.IsLoopback() && c.CertFile == "" && !c.AllowPlaintext {
		return nil, fmt.Errorf("%s %s is not a loopback address, so it needs TLS\nhint: give --tls-cert and --tls-key, or on a network that you trust, --allow-plaintext", flag, address)
	}
	return resolved, nil
}

func (c *Config) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	resolved, err := c.resolve(flag, address)
	if err != nil {
		return nil, err
	}
	network := "tcp"
	if resolved.IP.To4() != nil { // Otherwise 0.0.0.0 would take in IPv6 too.
		network = "tcp4"
	}
	listener, err := new(net.ListenConfig).Listen(ctx, network, resolved.String())
	if cause, ok := errors.AsType[*net.OpError](err); ok {
		return nil, fmt.Errorf("cannot listen on %s: %w\nhint: give %s another address; port 0 picks a free one", address, cause.Err, flag)
	}
	return listener, err
}
