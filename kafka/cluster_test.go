package kafka

import (
	"context"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
)

const testTopic = "bids"

// cluster is one broker in this process, with the topic testTopic.
type cluster struct {
	*kfake.Cluster
	t        *testing.T
	ctx      context.Context // ends a test that would hang
	port     *port
	uri      string
	warnings chan string
}

func newCluster(t *testing.T, partitions int32, options ...kfake.Opt) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	c := &cluster{t: t, ctx: ctx, port: newPort(t), warnings: make(chan string, 100)}
	var err error
	c.Cluster, err = kfake.NewCluster(append(options, kfake.NumBrokers(1), kfake.SeedTopics(partitions, testTopic),
		kfake.ListenFn(func(string, string) (net.Listener, error) { return c.port, nil }))...)
	check(t, err)
	t.Cleanup(c.Close)
	c.uri = prefix + c.port.Addr().String() + "/" + testTopic
	return c
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// endpointOf returns an endpoint whose options are each given as name=value.
func endpointOf(uri string, options ...string) connector.Endpoint {
	e := connector.Endpoint{URI: uri}
	file := &diag.File{Name: "test.sql", Text: uri + " " + strings.Join(options, " ")}
	e.Pos = diag.Pos{File: file}
	for _, option := range options {
		name, value, _ := strings.Cut(option, "=")
		e.Options = append(e.Options, connector.Option{Pos: e.Pos, Name: name, Value: value})
	}
	return e
}

func testColumns() []types.Column {
	return []types.Column{{Name: "n", Type: types.Int}, {Name: "item", Type: types.Text}}
}

func testSchema() connector.Schema {
	s := connector.Schema{Name: "bid", Time: 0, Op: -1}
	for _, column := range testColumns() {
		s.Fields = append(s.Fields, connector.Field{Column: column, Used: true})
	}
	return s
}

func testScheme() scheme {
	return scheme{startLimit: 20 * time.Second, discoverEvery: 10 * time.Millisecond, stopLimit: 20 * time.Second, transactionLimit: time.Minute}
}

func (c *cluster) settings() connector.Settings {
	return connector.Settings{AllowNetwork: true, AllowFiles: true, Warn: func(message string) { c.warnings <- message }}
}

func (c *cluster) wantWarning(part string) {
	c.t.Helper()
	select {
	case warning := <-c.warnings:
		if !strings.Contains(warning, part) {
			c.t.Fatalf("got the warning %q, want one with %q", warning, part)
		}
	case <-c.ctx.Done():
		c.t.Fatalf("got no warning, want one with %q", part)
	}
}

func (c *cluster) tryOpen(options ...string) (connector.Source, error) {
	source, err := testScheme().openSource(c.ctx, endpointOf(c.uri, options...), testSchema(), c.settings())
	if err == nil {
		c.t.Cleanup(func() { check(c.t, source.Close()) })
	}
	return source, err
}

// open returns a source and its first partitions.
func (c *cluster) open(options ...string) (connector.Source, []connector.Partition) {
	c.t.Helper()
	source, err := c.tryOpen(options...)
	check(c.t, err)
	partitions, err := source.Accept(c.ctx)
	check(c.t, err)
	return source, partitions
}

// read returns at least n records, each as "offset:n:item" or "offset:cause".
func (c *cluster) read(from connector.Reader, n int) (records []string) {
	c.t.Helper()
	for len(records) < n {
		chunk, err := from.Next(c.ctx)
		check(c.t, err)
		for row, bad := 0, chunk.Bad; row <= len(chunk.Lines); row++ {
			for ; len(bad) > 0 && bad[0].Before == row; bad = bad[1:] {
				records = append(records, fmt.Sprintf("%d:%s", bad[0].Line, bad[0].Cause))
			}
			if row < len(chunk.Lines) {
				records = append(records, fmt.Sprintf("%d:%d:%s", chunk.Lines[row], chunk.Columns[0].Ints[row], chunk.Columns[1].Texts[row]))
			}
		}
	}
	return records
}

func (c *cluster) wantRecords(from connector.Reader, want ...string) {
	c.t.Helper()
	if got := c.read(from, len(want)); fmt.Sprint(got) != fmt.Sprint(want) {
		c.t.Fatalf("got  %q\nwant %q", got, want)
	}
}

// peer returns another client of the broker.
func (c *cluster) peer(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(c.ListenAddrs()...), kgo.DefaultProduceTopic(testTopic),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DisableClientMetrics())...)
	check(c.t, err)
	c.t.Cleanup(client.Close)
	return client
}

func (c *cluster) send(partition int32, values ...string) {
	c.t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Partition: partition, Value: []byte(value)}
	}
	check(c.t, c.peer().ProduceSync(c.ctx, records...).FirstErr())
}

// port is a listener on loopback that can go down, refusing connections, and come up again.
type port struct {
	t        *testing.T
	address  net.Addr
	accepted chan net.Conn
	closed   chan struct{}
	closing  sync.Once

	mutex       sync.Mutex
	listener    net.Listener // nil while down
	connections []net.Conn
}

func newPort(t *testing.T) *port {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &port{t: t, address: listener.Addr(), accepted: make(chan net.Conn), closed: make(chan struct{})}
	// An open connection keeps the system from giving the port to another program while it is down.
	near, err := net.Dial("tcp", p.address.String())
	check(t, err)
	far, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() {
		p.down()
		near.Close()
		far.Close()
	})
	p.serve(listener)
	return p
}

func (p *port) serve(listener net.Listener) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.listener = listener
	go func() {
		for {
			connection, err := listener.Accept()
			if err != nil {
				return
			}
			p.mutex.Lock()
			if p.connections = append(p.connections, connection); p.listener != listener {
				connection.Close()
			}
			p.mutex.Unlock()
			select {
			case p.accepted <- connection:
			case <-p.t.Context().Done():
				connection.Close() // A client that is closing would otherwise wait for an answer.
			}
		}
	}()
}

func (p *port) up() {
	listener, err := net.Listen("tcp", p.address.String())
	check(p.t, err)
	p.serve(listener)
}

func (p *port) down() {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if p.listener != nil {
		p.listener.Close()
	}
	for _, connection := range p.connections {
		connection.Close()
	}
	p.listener, p.connections = nil, nil
}

func (p *port) Addr() net.Addr { return p.address }

func (p *port) Accept() (net.Conn, error) {
	select {
	case connection := <-p.accepted:
		return connection, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *port) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return nil
}
