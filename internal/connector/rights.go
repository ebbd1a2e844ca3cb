package connector

import (
	"errors"
	"os"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/host/disk"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// A client's text has diag.Rights, which every place in it leads to. They hold for all that it names, whoever reads that later.
// Files are reached through disk.Disk.For, the environment through Getenv, and anything else only with the right to the network.

// Disk returns the operating system's files, as far as the endpoint may use them.
func (e Endpoint) Disk() disk.Disk { return disk.Disk{}.For(e.Pos) }

// Denied returns the error of a client's text for a path, if that is why the path could not be used. Otherwise it returns nil.
func Denied(pos diag.Pos, path string, cause error) error {
	if !errors.Is(cause, disk.ErrDenied) {
		return nil
	}
	denied := diag.Denied.Errorf(pos, "a client may not use the file %s", diag.Quote(path))
	if pos.Rights().Files == "" {
		return denied.WithHint("start the server with --files DIR to give clients a folder")
	}
	return denied.WithHint("name one in the folder of --files; state, backups, the server's own files and links that lead outside are out of reach")
}

// DeniedOutput returns the error of a client's text that would print.
func DeniedOutput(pos diag.Pos) error {
	return diag.Denied.Errorf(pos, "a client may not write to the server's standard output").WithHint("SELECT the rows, or SUBSCRIBE to them")
}

// CheckDeclared refuses a client's stream whose source it may not read. Otherwise it would learn that only from the first query.
func (r Registry) CheckDeclared(statements []ast.Statement) error {
	for _, statement := range statements {
		d, ok := statement.(*ast.CreateStream)
		if !ok || d.Position().Rights() == nil {
			continue
		}
		for _, e := range Rebound(d.Sources, "", nil) {
			if denial := r.Source(e).Denial; denial != nil {
				if err := denial(); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// checkNetwork refuses a client's endpoint that may reach anywhere, unless the client has the right to.
func (e Endpoint) checkNetwork(isConfined bool) error {
	if rights := e.Pos.Rights(); rights == nil || rights.Network || isConfined {
		return nil
	}
	return diag.Denied.Errorf(e.Pos, "a client may not use %s, nor any other socket", diag.Quote(e.URI)).
		WithHint("declare it in one of the server's files, or start the server with --allow-network")
}

// Getenv returns an environment variable for the text at a place. A client's never gets those of streamsql itself, which hold the server's passwords.
func Getenv(pos diag.Pos, name string) (string, error) {
	const own = "STREAMSQL_"
	if rights := pos.Rights(); rights != nil && (!rights.Network || strings.HasPrefix(strings.ToUpper(name), own)) {
		return "", diag.Denied.Errorf(pos, "a client may not read this environment variable").
			WithHint("with --allow-network it may read those whose names do not start with " + own)
	}
	return os.Getenv(name), nil
}
