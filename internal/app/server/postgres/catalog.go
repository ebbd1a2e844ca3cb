package postgres

import (
	"context"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgcatalog"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// askCatalog makes s a query on PostgreSQL's catalog. It panics as a Scanner does.
func (c *conn) askCatalog(s *statement, words pgsql.Scanner) {
	query, err := pgcatalog.Parse(words)
	if err != nil {
		panic(err)
	}
	s.role = neutral
	s.describe = func(ctx context.Context) error {
		parameters, columns, err := query.Describe(ctx, catalogSession{c})
		s.infer(parameters)
		s.columns = columns
		return err
	}
	s.run = func(ctx context.Context, args []any) (*result, error) {
		columns, rows, err := query.Run(ctx, catalogSession{c}, args)
		return &result{tag: "SELECT", rows: &listedRows{columns, rows}}, err
	}
}

// catalogSession is a connection as a pgcatalog.Session.
type catalogSession struct{ c *conn }

func (s catalogSession) Catalog() *catalog.Catalog { return s.c.server.Engine.Catalog() }
func (s catalogSession) Database() string          { return s.c.database }
func (s catalogSession) User() string              { return s.c.user }
func (s catalogSession) IsReadOnly() bool {
	return s.c.server.accounts.byName[s.c.user].rights.ReadOnly
}
func (s catalogSession) ProcessID() int64                    { return int64(s.c.key.ProcessID) }
func (s catalogSession) Settings() map[string]string         { return s.c.settings.all() }
func (s catalogSession) Setting(name string) (string, error) { return s.c.setting(name) }

func (s catalogSession) Set(name string, value *string, isLocal bool) error {
	return s.c.set(name, value, isLocal)
}
