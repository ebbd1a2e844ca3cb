package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// install returns a folder of the cache that holds these packages of conda-forge, fetching them the first time.
func (b *bench) install(ctx context.Context, packages ...string) (string, error) {
	prefix := filepath.Join(b.cache, "peers", strings.ReplaceAll(strings.Join(packages, "+"), "=", "-"))
	// An environment cannot be moved once it is made, so a file marks it as whole.
	mark := filepath.Join(prefix, "installed")
	if _, err := os.Stat(mark); err == nil {
		return prefix, nil
	}
	wanted := strings.Join(packages, " and ")
	micromamba, err := exec.LookPath("micromamba")
	if err != nil {
		return "", fmt.Errorf("micromamba is needed to install %s, and is not on the PATH; "+
			"install it, or leave a peer out with -peers, or give a DuckDB of your own with -duckdb", wanted)
	}
	if err := os.RemoveAll(prefix); err != nil {
		return "", err
	}
	fmt.Fprintf(os.Stderr, "bench: installing %s into %s\n", wanted, prefix)
	args := job{"create", "--yes", "--quiet", "--prefix", prefix, "--override-channels", "--channel", "conda-forge"}.with(packages...)
	if messages, err := exec.CommandContext(ctx, micromamba, args...).CombinedOutput(); err != nil {
		return "", fmt.Errorf("cannot install %s: %w\n%s", wanted, err, messages)
	}
	return prefix, os.WriteFile(mark, nil, 0o666)
}

// dialect is a peer's SQL for NEXMark: a section "schema", and one for each query that it spells in its own way.
type dialect map[string]string

// translate returns the statements that a peer needs for a standard query, and then the query, which has
// no semicolon. The query is empty if the peer has none with the same meaning.
func (b *bench) translate(d dialect, q standardQuery) (preamble, query string, err error) {
	text, isOwn := d[string(q)]
	if !isOwn {
		script, err := os.ReadFile(b.script("standard", string(q)))
		if err != nil {
			return "", "", err
		}
		text = strings.Replace(string(script), "INCLUDE 'schema.sql';", "", 1)
	}
	text = strings.TrimSuffix(strings.TrimSpace(withoutComments(text)), ";")
	last := strings.LastIndex(text, ";") + 1
	return withoutComments(d["schema"]) + text[:last], text[last:], nil
}

// excuse returns the reason that a query's section gives in place of SQL.
func (d dialect) excuse(q standardQuery) string {
	return strings.Join(strings.Fields(strings.ReplaceAll(d[string(q)], "--", "")), " ")
}

// withoutComments drops the lines that are comments, so that every semicolon left ends a statement.
func withoutComments(script string) string {
	var kept strings.Builder
	for line := range strings.Lines(script) {
		if !strings.HasPrefix(line, "--") {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// inSQLString escapes text that is to stand between single quotes.
func inSQLString(text string) string { return strings.ReplaceAll(text, "'", "''") }
