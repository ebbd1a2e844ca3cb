package postgres

import (
	"context"
	"strconv"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgcatalog"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

// statement is one that has been read, and can be run again and again.
type statement struct {
	text   string
	before string // in the client's message
	inner  int    // where in the text the part starts that the engine is given
	size   int

	role        role
	asksForData bool // as COPY FROM does
	// describe, unless it is nil, sets the columns and infers the parameters.
	describe func(context.Context) error
	run      func(ctx context.Context, args []any) (*result, error)

	parameters []pgvalue.OID
	columns    []pgvalue.Column // nil if it gives no rows
}

// role is what a statement is to a transaction.
type role uint8

const (
	neutral  role = iota // it does not touch the engine
	reads                // it must see the inserts before it
	changes              // at once, and for good
	inserts              // rows that can wait for a commit
	controls             // it begins or ends one
)

// infer gives types to the parameters that the client has given none.
func (s *statement) infer(inferred []pgvalue.OID) {
	for i, oid := range inferred {
		if i == len(s.parameters) {
			s.parameters = append(s.parameters, oid)
		} else if s.parameters[i] == 0 {
			s.parameters[i] = oid
		}
	}
}

// interpret settles who runs a statement, by its first words.
func (c *conn) interpret(s *statement) (err error) {
	defer pgsql.Catch(&err)
	words := pgsql.Scan(s.text)
	var read func(*statement, *pgsql.Scanner)
	switch {
	case words.Kind == pgsql.End:
		s.role, s.run = controls, func(context.Context, []any) (*result, error) { return new(result), nil }
		return nil
	case words.Is("begin", "start", "commit", "end", "rollback", "abort"):
		read = c.readControl
	case words.Is("savepoint", "release"):
		read = c.readSavepoint
	case words.Accept("copy"):
		read = c.readCopy
	case words.Accept("declare"):
		read = c.readDeclare
	case words.Is("fetch", "move"):
		read = c.readFetch
	case words.Accept("set"):
		read = c.readSet
	case words.Accept("show"):
		read = c.readShow
	case words.Is("close", "deallocate", "discard", "reset", "unlisten"):
		read = c.readCleanUp
	default:
		c.delegate(s, s.text)
		return nil
	}
	read(s, &words)
	words.ExpectEnd()
	return nil
}

// command makes s a statement with no rows.
func (s *statement) command(tag string, run func() error) {
	s.run = func(context.Context, []any) (*result, error) { return &result{tag: tag}, run() }
}

func startsQuery(t pgsql.Token) bool {
	return t.Is("select", "subscribe", "with", "values", "table", "(")
}

// delegate has the engine or the catalog run some SQL for s.
func (c *conn) delegate(s *statement, sql string) {
	switch words := pgsql.Scan(sql); {
	case startsQuery(words.Token) && pgcatalog.Concerns(words, catalogSession{c}):
		c.askCatalog(s, words)
		return
	case startsQuery(words.Token):
		s.role = reads
	case words.Is("insert") && listsRows(words):
		s.role = inserts
	default:
		s.role = changes
	}
	s.describe = func(ctx context.Context) error {
		var samples []any
		for _, declared := range s.parameters {
			samples = append(samples, pgvalue.Sample(declared))
		}
		described, err := c.session.Describe(ctx, sql, samples...)
		if err != nil {
			return err
		}
		var inferred []pgvalue.OID
		for _, parameter := range described.Parameters {
			inferred = append(inferred, pgvalue.ColumnOf(parameter).Type)
		}
		s.infer(inferred)
		s.columns = pgvalue.ColumnsOf(described.Columns)
		return nil
	}
	s.run = func(ctx context.Context, args []any) (*result, error) {
		return c.resultOf(c.session.Run(ctx, sql, args...))
	}
}

// listsRows reports whether an INSERT has VALUES in place of a query, which might never end.
func listsRows(words pgsql.Scanner) bool {
	for words.Kind != pgsql.End && !words.Is("select", "values") {
		words.Take()
	}
	return words.Is("values")
}

func (c *conn) resultOf(done *streamsql.Result, err error) (*result, error) {
	if err != nil {
		return nil, err
	}
	c.warn(done.Warnings...)
	if done.Query != nil {
		return &result{tag: "SELECT", rows: newQueryRows(done.Query), isLive: done.Kind == "SUBSCRIBE"}, nil
	}
	switch done.Kind {
	case "INSERT":
		return &result{tag: "INSERT 0 " + strconv.FormatInt(done.Rows, 10)}, nil
	case "UPDATE", "DELETE", "COPY":
		return &result{tag: done.Kind + " " + strconv.FormatInt(done.Rows, 10)}, nil
	}
	return &result{tag: done.Kind}, nil
}

// readCleanUp reads the statements with which a pool makes a connection as good as new.
func (c *conn) readCleanUp(s *statement, words *pgsql.Scanner) {
	verb := words.Take().Text
	words.Accept("prepare")
	isAll, name := words.AcceptAny("all", "*"), ""
	if !isAll && verb == "reset" {
		name = settingName(words)
	} else if !isAll {
		name = words.Name()
	}
	closeStatements := func() {
		for name := range c.statements {
			c.closeStatement(name)
		}
	}
	switch {
	case verb == "reset" && isAll:
		s.command("RESET", func() error { c.resetSettings(); return nil })
	case verb == "reset":
		s.command("RESET", func() error { return c.set(name, nil, false) })
	case verb == "close" && isAll:
		s.command("CLOSE CURSOR ALL", func() error { c.closePortals(true); return nil })
	case verb == "close":
		s.command("CLOSE CURSOR", func() error { _, err := c.portal(name); c.closePortal(name); return err })
	case verb == "deallocate" && isAll:
		s.command("DEALLOCATE ALL", func() error { closeStatements(); return nil })
	case verb == "deallocate":
		s.command("DEALLOCATE", func() error { _, err := c.statement(name); c.closeStatement(name); return err })
	case verb == "discard" && isAll:
		s.command("DISCARD ALL", func() error { c.resetSettings(); c.closePortals(true); closeStatements(); return nil })
	case verb == "discard": // There are no plans, sequences or temporary tables to discard.
		s.command("DISCARD", func() error { return nil })
	default: // Nor is anyone listening.
		s.command("UNLISTEN", func() error { return nil })
	}
}
