package kafka

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

const secret = "hunter2"

// roundTrip writes a row and reads it back.
func (c *cluster) roundTrip(options ...string) {
	c.t.Helper()
	output := c.sink(append(options, "format=csv")...)
	check(c.t, output.Write(0, rowsOf(1, "tea")))
	check(c.t, output.Close())
	_, partitions := c.open(options...)
	c.wantRecords(partitions[0], "0:1:tea")
}

// selfSigned returns a certificate for loopback, and a file that holds it and its key.
func selfSigned(t *testing.T) (tls.Certificate, string) {
	public, private, err := ed25519.GenerateKey(nil)
	check(t, err)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	check(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	check(t, err)
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})...)
	path := filepath.Join(t.TempDir(), "both.pem")
	check(t, os.WriteFile(path, both, 0o600))
	pair, err := tls.X509KeyPair(both, both)
	check(t, err)
	return pair, path
}

func TestTLS(t *testing.T) {
	t.Parallel()
	server, serverFile := selfSigned(t)
	user, userFile := selfSigned(t)
	config := &tls.Config{Certificates: []tls.Certificate{server}, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: x509.NewCertPool()}
	config.ClientCAs.AddCert(user.Leaf)
	c := newCluster(t, 1, kfake.TLS(config))
	c.roundTrip("tls_ca="+serverFile, "tls_cert="+userFile, "tls_key="+userFile)

	for want, options := range map[string][]string{
		"the broker's certificate is not accepted": {"tls=true"},
		"need tls = true":                          {},
		"need tls_cert and tls_key":                {"tls_ca=" + serverFile},
		"are not a certificate and its key":        {"tls_cert=" + userFile, "tls_key=" + serverFile},
		"holds no certificate":                     {"tls_ca=security_test.go"},
		"cannot read 'none.pem'":                   {"tls_ca=none.pem"},
	} {
		_, err := c.tryOpen(options...)
		wantError(t, err, want)
	}
	_, err := testScheme().openSource(c.ctx, endpointOf(c.uri, "tls_ca="+serverFile), testSchema(), connector.Settings{AllowNetwork: true})
	wantError(t, err, "the host has not allowed files")
}

func TestSASL(t *testing.T) {
	t.Setenv(defaultPasswordEnv, secret)
	t.Setenv("WRONG_PASSWORD", secret+"x")
	for _, mechanism := range []string{"plain", "scram-sha-256", "scram-sha-512"} {
		c := newCluster(t, 1, kfake.EnableSASL(), kfake.Superuser(strings.ToUpper(mechanism), "ada", secret))
		c.roundTrip("sasl="+mechanism, "username=ada")
		_, err := c.tryOpen("sasl="+mechanism, "username=ada", "password_env=WRONG_PASSWORD")
		if wantError(t, err, "refused the login"); strings.Contains(err.Error(), secret) || len(c.warnings) > 0 {
			t.Fatalf("got %v, and %d warnings", err, len(c.warnings))
		}
	}
}

func TestAClientHasOnlyItsOwnFilesAndVariables(t *testing.T) {
	t.Setenv("STREAMSQL_PASSWORD", secret)
	t.Setenv("BROKER_PASSWORD", secret)
	server, serverFile := selfSigned(t)
	c := newCluster(t, 1, kfake.TLS(&tls.Config{Certificates: []tls.Certificate{server}}), kfake.EnableSASL(), kfake.Superuser("PLAIN", "ada", secret))
	open := func(rights diag.Rights, variable string) error {
		e := endpointOf(c.uri, "tls_ca="+serverFile, "sasl=plain", "username=ada", "password_env="+variable)
		e.Pos.File.Rights = &rights
		source, err := connector.Registry{testScheme()}.Source(e).Open(c.ctx, testSchema(), c.settings())
		if err == nil {
			check(t, source.Close())
		}
		return err
	}
	own := filepath.Dir(serverFile)
	check(t, open(diag.Rights{Files: own, Network: true}, "BROKER_PASSWORD"))
	wantError(t, open(diag.Rights{Files: own}, "BROKER_PASSWORD"), "nor any other socket")
	wantError(t, open(diag.Rights{Files: t.TempDir(), Network: true}, "BROKER_PASSWORD"), "may not use the file")
	wantError(t, open(diag.Rights{Files: own, Network: true}, "STREAMSQL_PASSWORD"), "may not read this environment variable")
}

func TestMissingLoginOrPassword(t *testing.T) {
	t.Setenv(defaultPasswordEnv, "")
	c := newCluster(t, 1, kfake.EnableSASL(), kfake.Superuser("PLAIN", "ada", secret))
	_, err := c.tryOpen()
	wantError(t, err, "need a login")
	_, err = c.tryOpen("sasl=plain", "username=ada")
	wantError(t, err, "there is no password for the user 'ada'", defaultPasswordEnv)
	_, err = c.tryOpen("sasl=plain", "username=ada", "password_env="+secret)
	if wantError(t, err, "is empty or not set"); strings.Contains(err.Error(), secret) {
		t.Fatal(err)
	}
}

func TestWhenAPasswordIsExposed(t *testing.T) {
	for _, test := range []struct {
		brokers string
		options []string
		want    bool
	}{
		{"localhost,127.0.0.2,[::1]", []string{"sasl=plain"}, false},
		{"localhost,broker.invalid", []string{"sasl=plain"}, true},
		{"broker.invalid", []string{"sasl=plain", "tls=true"}, false},
		{"broker.invalid", []string{"sasl=scram-sha-256"}, false},
	} {
		e, _, err := parseEndpoint(endpointOf(prefix+test.brokers+"/t", append(test.options, "username=ada")...))
		if check(t, err); e.exposesPassword(e.brokers) != test.want {
			t.Errorf("%v is wrong", test)
		}
	}
}
