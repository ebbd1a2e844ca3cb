package kafka

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/host/disk"
)

const (
	defaultPasswordEnv = "KAFKA_PASSWORD"
	passwordHint       = "put the password in the environment variable " + defaultPasswordEnv + ", or in the one that the option password_env names"
)

// security holds the options for TLS and SASL. An option that is not given is nil.
type security struct {
	useTLS                bool
	ca, cert, key         *connector.Option
	dir                   string // where the paths of those three start from
	mechanism             string // empty if there is no login
	username, passwordEnv *connector.Option
}

// refuseSecrets finds what may be a password in a URI or an option.
func refuseSecrets(e connector.Endpoint) error {
	for _, option := range e.Options {
		switch {
		case strings.Contains(option.Value, "-----BEGIN") && strings.HasPrefix(option.Name, "tls"):
			return diag.Errorf(option.Pos, "the option %s must name a file, not hold its content", diag.Excerpt(option.Name))
		case option.Name != "password_env":
			if diag.IsSecretName(option.Name) {
				return diag.Errorf(option.Pos, "the option %s is refused, because a script must not hold a secret", diag.Excerpt(option.Name)).WithHint(passwordHint)
			}
		case !isWord(option.Value, "_"):
			return diag.Errorf(option.Pos, "the option password_env must be the name of an environment variable").WithHint(passwordHint)
		}
	}
	switch {
	case strings.Contains(e.URI, "@"):
		return diag.Errorf(e.Pos, "a kafka:// URI must not hold a user or a password").WithHint("set the options sasl and username, and " + passwordHint)
	case strings.ContainsAny(e.URI, "?="):
		return diag.Errorf(e.Pos, "a kafka:// URI takes no parameters").WithHint("give them as options in the script")
	}
	return nil
}

func (s *security) parseSecurity(o *options, dir string) error {
	s.ca, s.cert, s.key, s.dir = o.take("tls_ca"), o.take("tls_cert"), o.take("tls_key"), dir
	s.username, s.passwordEnv = o.take("username"), o.take("password_env")
	login := o.take("sasl")
	useTLS, tlsErr := choice(o.take("tls"), "true", "false")
	mechanism, saslErr := choice(login, "plain", "scram-sha-256", "scram-sha-512")
	file, credential := cmp.Or(s.ca, s.cert, s.key), cmp.Or(s.username, s.passwordEnv)
	s.useTLS, s.mechanism = useTLS == "true" || file != nil, mechanism
	switch {
	case tlsErr != nil || saslErr != nil:
		return cmp.Or(tlsErr, saslErr)
	case useTLS == "false" && file != nil:
		return diag.Errorf(file.Pos, "the option %s cannot go with tls = false", file.Name)
	case (s.cert == nil) != (s.key == nil):
		return diag.Errorf(cmp.Or(s.cert, s.key).Pos, "the options tls_cert and tls_key go together").WithHint("they may name the same file")
	case login == nil && credential != nil:
		return diag.Errorf(credential.Pos, "the option %s needs the option sasl", credential.Name).
			WithHint("set sasl to 'plain', 'scram-sha-256' or 'scram-sha-512'")
	case login != nil && (s.username == nil || s.username.Value == ""):
		return diag.Errorf(login.Pos, "the option sasl needs the option username")
	}
	return nil
}

// tlsConfig reads the files of certificates. Without tls_ca, the system's authorities are trusted.
func (s *security) tlsConfig(allowFiles bool) (*tls.Config, error) {
	if file := cmp.Or(s.ca, s.cert); file != nil && !allowFiles {
		return nil, diag.Errorf(file.Pos, "cannot read %s: the host has not allowed files", diag.Quote(file.Value))
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if s.ca != nil {
		authorities, err := s.read(s.ca)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(authorities) {
			return nil, diag.Errorf(s.ca.Pos, "%s holds no certificate in PEM form", diag.Quote(s.ca.Value))
		}
	}
	if s.cert != nil {
		cert, certErr := s.read(s.cert)
		key, keyErr := s.read(s.key)
		if err := cmp.Or(certErr, keyErr); err != nil {
			return nil, err
		}
		pair, err := tls.X509KeyPair(cert, key)
		if err != nil {
			return nil, diag.Errorf(s.cert.Pos, "tls_cert and tls_key are not a certificate and its key: %s", strings.TrimPrefix(err.Error(), "tls: ")).
				WithHint("both must be in PEM form, and the key must not be encrypted")
		}
		config.Certificates = []tls.Certificate{pair}
	}
	return config, nil
}

// read returns the file that an option names, or as much of it as any bundle of certificates needs.
func (s *security) read(option *connector.Option) (content []byte, err error) {
	const most = 16 << 20
	path := option.Value
	if !filepath.IsAbs(path) {
		path = filepath.Join(s.dir, path)
	}
	file, err := disk.Disk{}.For(option.Pos).Open(path)
	if err == nil {
		defer file.Close()
		content, err = io.ReadAll(io.LimitReader(file, most))
	}
	if denied := connector.Denied(option.Pos, option.Value, err); denied != nil {
		return nil, denied
	} else if onPath, ok := errors.AsType[*os.PathError](err); ok {
		return nil, diag.Errorf(option.Pos, "cannot read %s: %v", diag.Quote(path), onPath.Err)
	}
	return content, err
}

// login reads the password from the environment.
func (s *security) login() (sasl.Mechanism, error) {
	variable, pos := defaultPasswordEnv, s.username.Pos
	if s.passwordEnv != nil {
		variable, pos = s.passwordEnv.Value, s.passwordEnv.Pos
	}
	user := s.username.Value
	switch password, err := connector.Getenv(pos, variable); {
	case err != nil:
		return nil, err
	case password == "" && s.passwordEnv != nil: // What was given as the name may be the password itself, so the line is not shown.
		return nil, diag.Errorf(diag.Pos{}, "%s: the environment variable that password_env names is empty or not set", pos.Place()).WithHint("put the password in it")
	case password == "":
		return nil, diag.Errorf(pos, "there is no password for the user %s", diag.Quote(user)).WithHint(passwordHint)
	case s.mechanism == "plain":
		return plain.Auth{User: user, Pass: password}.AsMechanism(), nil
	case s.mechanism == "scram-sha-256":
		return scram.Auth{User: user, Pass: password}.AsSha256Mechanism(), nil
	default:
		return scram.Auth{User: user, Pass: password}.AsSha512Mechanism(), nil
	}
}

// exposesPassword reports whether a login at one of the brokers could be read on the network.
func (s *security) exposesPassword(brokers []string) bool {
	return s.mechanism == "plain" && !s.useTLS && slices.ContainsFunc(brokers, func(broker string) bool {
		host, _, _ := net.SplitHostPort(broker)
		return !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback()
	})
}
