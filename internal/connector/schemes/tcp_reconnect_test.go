package schemes

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/tcp"
)

// listener is the other end of a TCP sink whose input is live.
type listener struct {
	*testing.T
	net.Listener
	warnings chan string
}

func newListener(t *testing.T) *listener {
	l := &listener{T: t, warnings: make(chan string, 16)}
	l.listen("127.0.0.1:0")
	return l
}

func (l *listener) listen(address string) {
	socket, err := net.Listen("tcp", address)
	check(l, err)
	l.Listener = socket
	l.Cleanup(func() { socket.Close() })
}

func (l *listener) open(ctx context.Context, durable bool, position string) connector.Output {
	outputs, _ := sinkSample(1)
	sink, err := With().Sink(connector.Endpoint{URI: "tcp://" + l.Addr().String()}).Open(ctx, outputs, connector.SinkSettings{
		AllowNetwork: true, Supply: connector.Once, Durable: durable, Resume: position, Warn: func(message string) { l.warnings <- message },
	})
	check(l, err)
	return sink
}

// leaveAfter takes a connection, reads some text, and then stops listening and resets the connection.
func (l *listener) leaveAfter(want string) {
	conn, err := l.Accept()
	check(l, err)
	got := make([]byte, len(want))
	if _, err = io.ReadFull(conn, got); string(got) != want {
		l.Errorf("got %q, want %q", got, want)
	}
	check(l, errors.Join(err, l.Close(), conn.(*net.TCPConn).SetLinger(0), conn.Close()))
}

// expectAll closes a sink, and compares all that its next connection gets.
func (l *listener) expectAll(sink connector.Output, want string) {
	closed := make(chan error)
	go func() { closed <- sink.Close() }()
	conn, err := l.Accept()
	check(l, err)
	got, err := io.ReadAll(conn)
	if check(l, errors.Join(err, conn.Close(), <-closed)); string(got) != want {
		l.Errorf("got %q, want %q", got, want)
	}
}

func (l *listener) expectWarning(part string) {
	if got := <-l.warnings; !strings.Contains(got, part) {
		l.Errorf("got the warning %q, want %q", got, part)
	}
}

func sendNumber(t *testing.T, sink connector.Output, n int) {
	writeNumbers(t, sink, 50*n, 50*n+1)
	check(t, sink.Flush())
}

func TestTCPSinkConnectsAgain(t *testing.T) {
	for durable, again := range map[bool]string{false: "", true: "50,\"\"\n"} {
		l := newListener(t)
		sink := l.open(t.Context(), durable, "")
		sendNumber(t, sink, 0)
		markSink(t, sink)
		sendNumber(t, sink, 1)
		l.leaveAfter("id,note\n0,\"\"\n50,\"\"\n")
		sendNumber(t, sink, 2)
		l.expectWarning("lost the connection")
		sendNumber(t, sink, 3)
		l.listen(l.Addr().String())
		l.expectAll(sink, "id,note\n"+again+"100,\"\"\n150,\"\"\n")
		l.expectWarning("connected again")
		if got := sink.(connector.Counter).Delivered(); got != 4 {
			t.Errorf("%d rows are counted as delivered", got)
		}
	}
}

func TestCheckpointHoldsTheRowsThatWaitForAListener(t *testing.T) {
	l := newListener(t)
	ctx, interrupt := context.WithCancel(t.Context())
	sink := l.open(ctx, true, "")
	markSink(t, sink)
	l.leaveAfter("id,note\n")
	sendNumber(t, sink, 1)
	position := markSink(t, sink)
	interrupt()
	if err := sink.Close(); !errors.Is(err, context.Canceled) || sink.(connector.Counter).Delivered() != 0 {
		t.Errorf("got %v, with %d rows delivered", err, sink.(connector.Counter).Delivered())
	}
	// Positions like this are in users' checkpoints.
	if position != "\x01held\x00\x01\x0150,\"\"\n\x00\x01" || tcp.DescribeHeld(position) != "6 bytes wait for its listener" {
		t.Errorf("the position is %q: %s", position, tcp.DescribeHeld(position))
	}
	wantRefusal(t, With().Sink(connector.Endpoint{URI: "-"}).CheckResume(position, connector.Once), "'held'")
	l.listen("127.0.0.1:0")
	sink = l.open(t.Context(), true, position)
	sendNumber(t, sink, 2)
	l.expectAll(sink, "50,\"\"\n100,\"\"\n")
}

func TestRowsSinceACheckpointOutliveEveryListenerThatLeaves(t *testing.T) {
	l := newListener(t)
	ctx, interrupt := context.WithCancel(t.Context())
	sink := l.open(ctx, true, "")
	sendNumber(t, sink, 1)
	l.leaveAfter("id,note\n50,\"\"\n")
	sendNumber(t, sink, 2)
	l.expectWarning("lost the connection")
	l.listen(l.Addr().String())
	l.expectWarning("connected again")
	const rows = "50,\"\"\n100,\"\"\n"
	l.leaveAfter("id,note\n" + rows)
	position := markSink(t, sink)
	interrupt()
	_ = sink.Close()
	if !strings.Contains(position, rows) {
		t.Errorf("the position is %q", position)
	}
}
