// Package port has what the server gives to each of its protocols.
package port

import (
	"crypto/tls"
	"time"

	"github.com/streamsql/streamsql"
)

// Config is the same for all ports of a server.
type Config struct {
	Engine *streamsql.Engine
	Users  []User
	// TLS, unless it is nil, is required of every client.
	TLS    *tls.Config
	Limits Limits
	// Warn takes what the server's operator should know. It is safe for many goroutines.
	Warn func(message string)
}

// User is someone who may log in. Each of their connections has a streamsql.Session with these Rights.
type User struct {
	Name, Password string
	Rights         streamsql.Rights
}

// Limits bounds what clients can take of a port. Past one comes an error that names it.
type Limits struct {
	Connections int           // at once
	Message     int           // bytes of one statement with its parameters
	Idle        time.Duration // for a client that neither sends nor waits for rows, or does not take those that it is sent
	Login       time.Duration // from connecting until a client has said who it is
}

// DefaultLimits are those of a server whose flags do not say otherwise.
var DefaultLimits = Limits{Connections: 1000, Message: 16 << 20, Idle: time.Hour, Login: 10 * time.Second}
