//go:build unix

package main

import (
	"bufio"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
)

// server is a process of streamsql serve that is ready, and a client of it.
type server struct {
	*testing.T
	command        *exec.Cmd
	log            *bufio.Reader
	greeting       string // what it has printed until it was ready
	pg, web        string // as URLs
	user, password string
	client         *http.Client
}

// serve starts a server on free ports, with no passwords but those among some variables.
func (j job) serve(variables ...string) *server {
	s := &server{T: j.t, user: "streamsql", client: &http.Client{Transport: new(http.Transport)}}
	s.command = exec.CommandContext(j.t.Context(), must(os.Executable()), append([]string{"serve", "--pg", "0", "--http", "0"}, j.args...)...)
	s.command.Dir = j.dir
	s.command.Env = append(append(os.Environ(), commandVariable+"=1", "GORACE=atexit_sleep_ms=0", "STREAMSQL_PASSWORD=", "STREAMSQL_READER_PASSWORD="), variables...)
	s.log = bufio.NewReader(must(s.command.StderrPipe()))
	must(0, s.command.Start())
	j.t.Cleanup(func() { _ = s.command.Wait() }) // The test's context has killed it.
	for s.web == "" {
		line, err := s.log.ReadString('\n')
		if s.greeting += line; err != nil {
			j.t.Fatalf("the server has ended:\n%s", s.greeting)
		} else if url, ok := strings.CutPrefix(strings.TrimSpace(line), "listening on "); ok && s.pg == "" {
			s.pg = url
		} else if ok {
			s.web = url
		}
	}
	kept, _ := os.ReadFile(j.path("streamsql-state/password"))
	s.password = strings.TrimSpace(string(kept))
	return s
}

// stop returns the exit status, and the rest of the log.
func (s *server) stop(signal syscall.Signal) (int, string) {
	must(0, s.command.Process.Signal(signal))
	rest := must(io.ReadAll(s.log))
	_ = s.command.Wait() // The status tells.
	return s.command.ProcessState.ExitCode(), string(rest)
}

// post sends CSV or SQL, and returns the status and the body, with any rows as CSV.
func (s *server) post(path, body, key string) (string, error) {
	request := must(http.NewRequestWithContext(s.Context(), http.MethodPost, s.web+path, strings.NewReader(body)))
	request.Header = http.Header{"Accept": {"text/csv"}, "Content-Type": {"text/csv"}, "Idempotency-Key": {key}}
	request.SetBasicAuth(s.user, s.password)
	response, err := s.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(text)), err
}

func (s *server) want(sql, start string) {
	s.Helper()
	if got, err := s.post("/sql", sql, ""); !strings.HasPrefix(got, start) {
		s.Errorf("%s\ngave %q and %v, want %q", sql, got, err, start)
	}
}

const counting = `CREATE STREAM s (n INT);
CREATE MATERIALIZED VIEW v AS SELECT count(*) AS n, count(DISTINCT n) AS different FROM s;
INSERT INTO s VALUES (0);`

func TestServeLosesAndRepeatsNoRow(t *testing.T) {
	t.Parallel()
	const clients, rowsEachRound = 4, 60
	j := newJob(t, "--checkpoint-every", "20ms", "app.sql")
	j.write("app.sql", []byte(counting))
	var sent atomic.Int64
	var unanswered [clients]int64 // the row that each client is to send again
	send := func(s *server, row int64) bool {
		answer, _ := s.post("/streams/s", fmt.Sprintln(row), fmt.Sprint(row))
		return answer == `200 {"accepted":1,"rejected":0}`+"\n"
	}
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL, syscall.SIGINT, syscall.SIGKILL, syscall.SIGTERM} {
		s := j.serve()
		for _, row := range unanswered {
			if row > 0 && !send(s, row) {
				t.Fatalf("the row %d is refused", row)
			}
		}
		s.want("SELECT * FROM v", fmt.Sprintf("200 n,different\n%d,%[1]d\n", sent.Load()+1))
		var running sync.WaitGroup
		goal, reached := sent.Load()+rowsEachRound, make(chan struct{})
		for c := range clients {
			running.Go(func() {
				for isAnswered := true; isAnswered; isAnswered = send(s, unanswered[c]) {
					if unanswered[c] = sent.Add(1); unanswered[c] == goal {
						close(reached)
					}
				}
			})
		}
		<-reached
		if status, log := s.stop(signal); signal != syscall.SIGKILL && status != 0 || log != "" {
			t.Errorf("after %v, got the status %d and %q", signal, status, log)
		}
		running.Wait()
	}
}

func TestServeTakesACheckpointWhenItStops(t *testing.T) {
	t.Parallel()
	j := newJob(t, "--state", "state", "--checkpoint-every", "1h", "app.sql")
	j.write("app.sql", []byte(counting))
	s := j.serve("STREAMSQL_PASSWORD=given")
	if _, err := os.Stat(j.path("state/password")); err == nil || !regexp.MustCompile(`^listening on postgres://127.0.0.1:\d+\nlistening on http://127.0.0.1:\d+\n$`).MatchString(s.greeting) {
		t.Errorf("it has made a password, or said\n%s", s.greeting)
	}
	if second := (job{t: t, dir: j.dir, args: []string{"serve", "--pg", "0", "--http", "0", "--state", "state"}}).run(1); !strings.Contains(second.stderr.String(), "in use") {
		t.Errorf("a second server said %s", &second.stderr)
	}
	before := j.newest()
	if status, _ := s.stop(syscall.SIGTERM); status != 0 || j.newest() <= before {
		t.Errorf("got the status %d, and the checkpoint %d after %d", status, j.newest(), before)
	}
}

func TestServeKeepsItsOwnFromClients(t *testing.T) {
	t.Parallel()
	j := newJob(t, "--files", ".", "app.sql")
	j.write("app.sql", []byte("INCLUDE 'lib.sql';"))
	j.write("lib.sql", []byte(counting))
	j.write("a.csv", []byte("word\na\n"))
	s := j.serve("STREAMSQL_READER_PASSWORD=look")
	if mode := must(os.Stat(j.path("streamsql-state/password"))).Mode(); mode != 0o600 || len(s.password) < 20 || strings.Contains(s.greeting, s.password) {
		t.Errorf("the password %q has the mode %v, and the log is\n%s", s.password, mode, s.greeting)
	}
	s.want("SELECT * FROM 'a.csv'", "200 word\na\n")
	for _, path := range []string{"streamsql-state/password", "app.sql", "lib.sql"} {
		s.want("SELECT * FROM '"+path+"'", "403")
		s.want("COPY (SELECT 1) TO '"+path+"'", "403")
	}
	s.want("CREATE STREAM t (n INT) SOURCE 'tcp://127.0.0.1:0'", "403")
	first := s.password
	s.user, s.password = "reader", "look"
	s.want("SELECT n FROM v", "200 n\n1\n")
	s.want("DROP MATERIALIZED VIEW v", "403")
	s.stop(syscall.SIGKILL)

	s = j.with("--allow-network").serve()
	if s.password != first {
		t.Error("the password has changed")
	}
	s.want("CREATE STREAM t (n INT) SOURCE 'tcp://127.0.0.1:0'", "200")
	s.user, s.password = "reader", ""
	s.want("SELECT 1", "401")
}

func TestServeWithTLS(t *testing.T) {
	t.Parallel()
	j := newJob(t, "--tls-cert", "both.pem", "--tls-key", "both.pem", "--files", ".")
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, DNSNames: []string{"ours.test"}}
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, public, private))})
	j.write("both.pem", append(certificate, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(private))})...))
	s, trusted := j.serve(), x509.NewCertPool()
	trusted.AppendCertsFromPEM(certificate)

	url := strings.Replace(s.pg, "//", "//streamsql:"+s.password+"@", 1) + "/streamsql?sslmode="
	if _, err := pgx.Connect(t.Context(), url+"disable"); err == nil {
		t.Error("PostgreSQL's port has taken a client in the clear")
	}
	conn := must(pgx.Connect(t.Context(), url+"verify-full&sslrootcert="+j.path("both.pem")))
	defer conn.Close(t.Context())
	must(conn.Exec(t.Context(), counting))

	address := strings.TrimPrefix(s.web, "https://")
	s.web = "http://" + address
	s.want("SELECT 1", "400 Client sent an HTTP request to an HTTPS server")
	s.web, s.client.Transport = "https://ours.test", &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: trusted},
		DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	s.want("SELECT n FROM v", "200 n\n1\n")
	s.want("SELECT * FROM 'both.pem'", "403")
}

// A page's examples are its files, and console blocks in which a command follows each "$ ". They run in order, in one folder.
func TestTheManualOfTheServer(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("curl"); err != nil {
		t.Skip("it needs curl")
	}
	for _, page := range []string{"../README.md", "server.md", "http.md"} {
		j, s, commands := newJob(t), new(server), 0
		text := string(must(os.ReadFile(filepath.Join("../../docs", page))))
		for _, file := range regexp.MustCompile("(?s)```\\w+ file=(\\S+)\n(.*?)```").FindAllStringSubmatch(text, -1) {
			j.write(file[1], []byte(file[2]))
		}
		for _, block := range regexp.MustCompile("(?s)```console(\n.*?)\n```").FindAllStringSubmatch(text, -1) {
			for _, step := range strings.Split(block[1], "\n$ ")[1:] {
				line, want, _ := strings.Cut(strings.ReplaceAll(step, "\\\n", ""), "\n")
				commands++
				if got := strings.TrimSpace(j.play(s, line)); got != want {
					t.Errorf("%s: %s\ngave\n%s\nwant\n%s", page, line, got, want)
				}
			}
		}
		if commands == 0 {
			t.Errorf("%s has no example", page)
		}
	}
}

// play runs a line of the manual, on free ports in place of the usual ones, and returns what it prints.
func (j job) play(s *server, line string) string {
	const usualPG, usualWeb = "postgres://127.0.0.1:5433", "http://127.0.0.1:8433"
	if before, args, isServer := strings.Cut(line, "streamsql serve"); isServer {
		*s = *j.with(strings.Fields(args)...).serve(strings.Fields(before)...)
		return strings.NewReplacer(s.pg, usualPG, s.web, usualWeb).Replace(s.greeting)
	} else if !strings.Contains(line, usualWeb) || s.web == "" {
		return "no request to the server"
	}
	shell := exec.CommandContext(j.t.Context(), "sh", "-c", strings.ReplaceAll(line, usualWeb, s.web))
	shell.Dir, shell.Env = j.dir, []string{"PATH=" + os.Getenv("PATH")}
	printed, _ := shell.Output() // What is printed tells.
	return string(printed)
}
