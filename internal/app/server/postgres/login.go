package postgres

import (
	"cmp"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/xdg-go/scram"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
)

// The codes that a first message has in place of a version.
const (
	cancelCode = 1234<<16 | 5678
	tlsCode    = 1234<<16 | 5679
	gssCode    = 1234<<16 | 5680
)

const mechanism = "SCRAM-SHA-256"

type accounts struct {
	secret string
	byName map[string]account
}

type account struct {
	credentials scram.StoredCredentials
	rights      streamsql.Rights
}

func newAccounts(users []port.User) (*accounts, error) {
	all := &accounts{secret: rand.Text(), byName: map[string]account{}}
	for _, user := range users {
		client, err := scram.SHA256.NewClient("", user.Password, "")
		if err != nil { // PostgreSQL's clients use such a password as it is.
			client, _ = scram.SHA256.NewClientUnprepped("", user.Password, "")
		}
		credentials, err := client.GetStoredCredentialsWithError(all.factors(user.Name))
		if err != nil {
			return nil, fmt.Errorf("the password of %s: %w", user.Name, err)
		}
		all.byName[user.Name] = account{credentials, user.Rights}
	}
	return all, nil
}

func (a *accounts) factors(name string) scram.KeyFactors {
	salt := hmac.New(sha256.New, []byte(a.secret))
	salt.Write([]byte(name))
	return scram.KeyFactors{Salt: string(salt.Sum(nil)[:16]), Iters: 4096}
}

// find gives an unknown name a salt like any other's, and keys that no password fits.
func (a *accounts) find(name string) account {
	nobody := account{credentials: scram.StoredCredentials{KeyFactors: a.factors(name), StoredKey: make([]byte, sha256.Size)}}
	if found, ok := a.byName[name]; ok {
		return found
	}
	return nobody
}

// login gives the connection its session, or returns why it ends.
func (c *conn) login() error {
	startup, err := c.startup()
	if err != nil {
		return err
	}
	c.user = sendable(startup.Parameters["user"])
	c.database = cmp.Or(sendable(startup.Parameters["database"]), c.user)
	account := c.server.accounts.find(c.user)
	if err := c.authenticate(account.credentials); err != nil {
		return err
	} else if err := c.server.admit(c); err != nil {
		return err
	}
	c.session = c.server.Engine.LimitedSession(account.rights)
	c.most, c.deadline = c.server.Limits.Message, time.Time{}
	c.send(&pgproto3.AuthenticationOk{})
	c.send(&c.key)
	c.startSettings(startup.Parameters)
	return c.ready()
}

// startup reads up to the message that names the user.
func (c *conn) startup() (*pgproto3.StartupMessage, error) {
	for range 3 { // A client may ask for two kinds of encryption first.
		length, err := c.length()
		if err != nil {
			return nil, err
		} else if length < 4 || length > loginMessage {
			return nil, violation("this port speaks PostgreSQL's protocol, and the client does not")
		}
		body, err := c.body(length)
		if err != nil {
			return nil, err
		}
		_, isEncrypted := c.socket.(*tls.Conn)
		switch code := binary.BigEndian.Uint32(body); {
		case code == cancelCode: // Many clients send it in the clear, whatever their connection does.
			if request := new(pgproto3.CancelRequest); request.Decode(body) == nil {
				c.server.cancel(request)
			}
			return nil, io.EOF
		case code == tlsCode && c.server.TLS != nil && !isEncrypted:
			err = c.encrypt()
		case code == tlsCode || code == gssCode:
			c.out = append(c.out, 'N')
			err = c.flush()
		case c.server.TLS != nil && !isEncrypted:
			return nil, pgsql.Errorf(pgsql.BadLogin, "this server requires TLS").WithHint("connect with sslmode=verify-full").Fatal()
		case code>>16 != 3:
			return nil, pgsql.Errorf(pgsql.Unsupported, "this server speaks version 3 of the protocol, not %d", code>>16).Fatal()
		default:
			return c.negotiate(code, body)
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, violation("the client asks for encryption again and again")
}

func (c *conn) encrypt() error {
	if c.in.Buffered() > 0 { // It would pass for what came through TLS.
		return violation("the client has sent data in the clear after asking for TLS")
	}
	c.out = append(c.out, 'S')
	err := c.flush()
	config := c.server.TLS.Clone()
	config.NextProtos = []string{"postgresql"}
	c.socket = tls.Server(c.socket, config)
	return err
}

// negotiate tells a client that wants more than version 3.0 that it gets that.
func (c *conn) negotiate(version uint32, body []byte) (*pgproto3.StartupMessage, error) {
	binary.BigEndian.PutUint32(body, pgproto3.ProtocolVersion30)
	startup := new(pgproto3.StartupMessage)
	if startup.Decode(body) != nil {
		return nil, violation("the first message is malformed")
	}
	answer := pgproto3.NegotiateProtocolVersion{NewestMinorProtocol: pgproto3.ProtocolVersion30}
	for name := range startup.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			answer.UnrecognizedOptions = append(answer.UnrecognizedOptions, name)
		}
	}
	if version != pgproto3.ProtocolVersion30 || answer.UnrecognizedOptions != nil {
		c.send(&answer)
	}
	return startup, nil
}

func (c *conn) authenticate(credentials scram.StoredCredentials) error {
	refused := pgsql.Errorf(pgsql.BadPassword, "password authentication failed for user %s", pgsql.Quote(c.user)).Fatal()
	verifier, err := scram.SHA256.NewServer(func(string) (scram.StoredCredentials, error) { return credentials, nil })
	if err != nil {
		return err
	}
	conversation := verifier.NewConversation()
	var first pgproto3.SASLInitialResponse
	if err := c.ask(&pgproto3.AuthenticationSASL{AuthMechanisms: []string{mechanism}}, &first); err != nil {
		return err
	}
	challenge, err := conversation.Step(string(first.Data))
	if err != nil || first.AuthMechanism != mechanism {
		return refused
	}
	var proof pgproto3.SASLResponse
	if err := c.ask(&pgproto3.AuthenticationSASLContinue{Data: []byte(challenge)}, &proof); err != nil {
		return err
	}
	signature, err := conversation.Step(string(proof.Data))
	if err != nil || !conversation.Valid() {
		return refused
	}
	c.send(&pgproto3.AuthenticationSASLFinal{Data: []byte(signature)})
	return nil
}

func (c *conn) ask(question pgproto3.BackendMessage, answer pgproto3.FrontendMessage) error {
	c.send(question)
	if err := c.flush(); err != nil {
		return err
	}
	kind, length, err := c.header()
	if err != nil {
		return err
	} else if kind != 'p' {
		return violation("the client must log in first")
	}
	return c.receive(length, answer)
}
