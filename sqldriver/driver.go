// Package sqldriver is the driver "streamsql" for database/sql. The engine runs inside the program.
//
// The name that sql.Open takes is the engine's state folder. With "" or ":memory:" it keeps nothing. All connections of a
// sql.DB share its one engine, which DB.Close closes. For an engine with other options, use a [Connector].
package sqldriver

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"

	"github.com/streamsql/streamsql"
)

func init() { sql.Register("streamsql", folderDriver{}) }

// Connector gives sql.OpenDB an engine that the program has opened, and closes itself. Each connection is a streamsql.Session.
type Connector struct {
	Engine *streamsql.Engine
	// Warn, unless it is nil, is given the warnings of each statement. Several goroutines may call it at once.
	Warn func(message string)
}

// Connect returns a new connection.
func (c Connector) Connect(context.Context) (driver.Conn, error) {
	if c.Engine == nil {
		return nil, errors.New("the Connector has no Engine; get one from streamsql.Open")
	}
	return &conn{Connector: c, session: c.Engine.Session()}, nil
}

// Driver returns the driver "streamsql".
func (Connector) Driver() driver.Driver { return folderDriver{} }

type folderDriver struct{}

// owner is a Connector whose engine ends with its sql.DB.
type owner struct{ Connector }

func (o owner) Close() error { return o.Engine.Close() }

func open(folder string) (owner, error) {
	if folder == ":memory:" {
		folder = ""
	}
	engine, err := streamsql.Open(streamsql.Options{State: folder})
	return owner{Connector{Engine: engine}}, err
}

func (folderDriver) OpenConnector(folder string) (driver.Connector, error) { return open(folder) }

// Open is for callers other than database/sql. The connection has the engine to itself.
func (folderDriver) Open(folder string) (driver.Conn, error) {
	o, err := open(folder)
	if err != nil {
		return nil, err
	}
	return &conn{Connector: o.Connector, session: o.Engine.Session(), ownsEngine: true}, nil
}
