package main

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"syscall"
)

const postgresPackage = "postgresql=18.6"

// server is a process that speaks PostgreSQL's protocol on loopback.
type server struct {
	*process
	url string
}

// startPostgres starts one with a new database, and its default settings, by which each commit is synced.
func (b *bench) startPostgres(ctx context.Context) (*server, error) {
	prefix, err := b.install(ctx, postgresPackage)
	if err != nil {
		return nil, err
	}
	var owner job
	if os.Geteuid() == 0 { // It refuses to run as root.
		owner = job{"unshare", "--user", "--map-user=1", "--map-group=1"}
	}
	data := b.scratchFile("postgres")
	made, err := b.start(ctx, owner.with(filepath.Join(prefix, "bin", "initdb"), "--no-sync", "--username=bench", "--auth=trust", "--no-instructions", data))
	if err != nil {
		return nil, err
	}
	defer made.stop()
	if _, _ = io.Copy(io.Discard, made.stdout); made.finish() != nil {
		return nil, fmt.Errorf("%q has failed", made.Args)
	}
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_ = free.Close()
	host, port, _ := net.SplitHostPort(free.Addr().String())
	s, _, err := b.startServer(ctx, owner.with(filepath.Join(prefix, "bin", "postgres"), "-D", data, "-h", host, "-p", port, "-k", ""), "ready to accept connections")
	if err == nil {
		s.url = fmt.Sprintf("postgres://bench@%s/postgres?sslmode=disable", free.Addr())
	}
	return s, err
}

// startServe starts ours, with its default settings.
func (b *bench) startServe(ctx context.Context, state string) (*server, error) {
	const password = "benchmark"
	command := job{"env", "STREAMSQL_PASSWORD=" + password, b.scratchFile("streamsql"), "serve", "--state", b.scratchFile(state), "--pg", "127.0.0.1:0", "--http", "127.0.0.1:0"}
	s, address, err := b.startServer(ctx, command, "listening on postgres://")
	if err == nil {
		s.url = fmt.Sprintf("postgres://streamsql:%s@%s/streamsql?sslmode=disable", password, address)
	}
	return s, err
}

// startServer returns once a message has some words, with what follows them.
func (b *bench) startServer(ctx context.Context, command job, ready string) (_ *server, rest string, _ error) {
	p, err := b.start(ctx, command)
	if err != nil {
		return nil, "", err
	}
	if rest, err = awaitMessage(p.stderr, ready); err != nil {
		p.stop()
		return nil, "", err
	}
	go func() { _, _ = io.Copy(io.Discard, p.stderr) }()
	return &server{process: p}, rest, nil
}

// shutDown stops a server in good order.
func (s *server) shutDown() {
	_ = s.Process.Signal(syscall.SIGINT)
	_ = s.Wait()
	s.kill()
}
