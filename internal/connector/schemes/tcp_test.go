package schemes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
)

// check stops a test at an error.
func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// expect reads as many records as are wanted and compares them, in the form that drain gives.
func expect(t *testing.T, r connector.Reader, want ...string) {
	t.Helper()
	if got := drain(t, &firstRecords{r, len(want)}); !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

// firstRecords ends a reader once it has given that many records.
type firstRecords struct {
	connector.Reader
	left int
}

func (r *firstRecords) Next(ctx context.Context) (*connector.Chunk, error) {
	if r.left <= 0 {
		return nil, io.EOF
	}
	chunk, err := r.Reader.Next(ctx)
	if err == nil {
		r.left -= len(chunk.Lines) + len(chunk.Bad)
	}
	return chunk, err
}

func acceptOne(t testing.TB, source connector.Source) connector.Partition {
	t.Helper()
	partitions, err := source.Accept(t.Context())
	if err != nil || len(partitions) != 1 {
		t.Fatalf("got %v, %v; want one partition", partitions, err)
	}
	return partitions[0]
}

// listening is a TCP source on a free loopback port.
type listening struct {
	connector.Source
	address  string
	warnings chan string
}

func listenOn(t testing.TB, uri string, options ...string) listening {
	t.Helper()
	warnings := make(chan string, 8)
	settings := connector.Settings{AllowNetwork: true, Warn: func(message string) { warnings <- message }}
	source, err := With().Source(sourceEndpoint("", uri, options...)).Open(t.Context(), noteSchema(), settings)
	check(t, err)
	t.Cleanup(func() { source.Close() })
	address := strings.TrimPrefix(<-warnings, "listening on tcp://")
	if !strings.HasPrefix(address, "127.0.0.1:") {
		t.Fatalf("%s listens on %s", uri, address)
	}
	return listening{source, address, warnings}
}

func (l listening) dial(t testing.TB, text string) *net.TCPConn {
	t.Helper()
	client, err := net.Dial("tcp", l.address)
	check(t, err)
	t.Cleanup(func() { client.Close() })
	say(t, client, text)
	return client.(*net.TCPConn)
}

func say(t testing.TB, to io.Writer, text string) {
	t.Helper()
	_, err := io.WriteString(to, text)
	check(t, err)
}

func TestIsLive(t *testing.T) {
	for text, want := range map[string]bool{
		"tcp://:0": true, "port5557": true, "a.csv follow=true": true, "port": false, "port1.csv": false,
		"a.csv follow=false": false, "a.csv header=true": false, "- follow=true": false,
	} {
		words := strings.Fields(text)
		e := sourceEndpoint("", words[0], words[1:]...)
		if err := With().Source(e).Check(noteSchema()); err != nil || With().Source(e).Live != want {
			t.Errorf("%s: got %v, %v", text, With().Source(e).Live, err)
		}
	}
}

func TestEachConnectionIsAPartitionWithItsOwnHeader(t *testing.T) {
	source := listenOn(t, "port0")
	first := source.dial(t, "")
	a := acceptOne(t, source)
	second := source.dial(t, "note;n\nb;2\n")
	b := acceptOne(t, source)
	if a.Number != 1 || b.Number != 2 || b.Name != "tcp://"+source.address+"#2" {
		t.Errorf("got the partitions %v and %v", a, b)
	}
	expect(t, b, source.address+"#2:2 2 b")
	say(t, first, "1,a\n3,")
	expect(t, a, source.address+"#1:1 1 a")

	interrupted, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := a.Next(interrupted)
	_, acceptErr := source.Accept(interrupted)
	if !errors.Is(err, context.Canceled) || !errors.Is(acceptErr, context.Canceled) {
		t.Errorf("an interrupt gave %v and %v", err, acceptErr)
	}
	say(t, first, "c\nx,d\n5,e")
	first.Close()
	if got, want := drain(t, a), []string{source.address + "#1:2 3 c", source.address + "#1:3 bad x,d", source.address + "#1:4 5 e"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	source.Close()
	if _, err := second.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("closing the source gave its client %v", err)
	}
	if _, err := b.Next(t.Context()); !errors.Is(err, context.Canceled) {
		t.Errorf("closing the source gave its reader %v", err)
	}
}

func TestConnectionGivesWhatAFileWould(t *testing.T) {
	source := listenOn(t, "tcp://:0")
	content, want := manyNotes(source.address+"#1", 30_000)
	client := source.dial(t, "")
	go func() {
		_, _ = io.WriteString(client, content)
		client.Close()
	}()
	if !slices.Equal(drain(t, acceptOne(t, source)), want) {
		t.Error("the records were read wrongly")
	}
}

func TestClientsFaultEndsOnlyItsPartition(t *testing.T) {
	source := listenOn(t, "tcp://:0", "max_record_size=16", "max_connections=1")
	for _, c := range []struct{ more, want string }{
		{"2,cut of", "the client was lost"},
		{"2," + strings.Repeat("x", 20), "longer than the limit of 16 bytes"},
		{"", "the header lacks the column note"},
	} {
		line, start := int64(2), "1,a\n"
		if c.more == "" {
			line, start = 1, "n,text\n"
		}
		client := source.dial(t, start+c.more)
		r := acceptOne(t, source)
		if line == 2 {
			expect(t, r, filepath.Base(r.Name)+":1 1 a")
		}
		if c.want == "the client was lost" {
			check(t, errors.Join(client.SetLinger(0), client.Close()))
		}
		chunk, err := r.Next(t.Context())
		if err != nil || len(chunk.Lines) != 0 || len(chunk.Columns) != 2 || chunk.Bad[0].Line != line || !strings.Contains(chunk.Bad[0].Cause, c.want) {
			t.Fatalf("got %+v, %v; want %q", chunk, err, c.want)
		}
		if _, err := r.Next(t.Context()); !errors.Is(err, io.EOF) {
			t.Errorf("after %q came %v", c.want, err)
		}
	}
}

func TestClientWaitsForRoom(t *testing.T) {
	source := listenOn(t, "tcp://:0", "max_connections=1", "format=jsonl")
	source.dial(t, "")
	first := acceptOne(t, source)
	source.dial(t, `{"n":2,"note":"b"}`+"\n")
	if warning := <-source.warnings; !strings.Contains(warning, "max_connections = 1") {
		t.Errorf("got the warning %q", warning)
	}
	first.Close()
	expect(t, acceptOne(t, source), source.address+"#2:1 2 b")
}

func TestTCPThatCannotOpen(t *testing.T) {
	taken := listenOn(t, "tcp://:0")
	e := connector.Endpoint{URI: "tcp://" + taken.address}
	outputs, _ := sinkSample(1)
	_, inUse := With().Source(e).Open(t.Context(), noteSchema(), connector.Settings{AllowNetwork: true})
	_, noListening := With().Source(e).Open(t.Context(), noteSchema(), connector.Settings{AllowFiles: true})
	_, noConnecting := With().Sink(e).Open(t.Context(), outputs, connector.SinkSettings{AllowFiles: true})
	_, endless := With().Source(e).Readers(t.Context(), noteSchema(), connector.Settings{AllowNetwork: true})
	taken.Close()
	_, refused := With().Sink(e).Open(t.Context(), outputs, connector.SinkSettings{AllowNetwork: true})
	for err, want := range map[error]string{
		inUse: "choose another", noListening: "not allowed the network", noConnecting: "not allowed the network",
		endless: "never ends", refused: "start the program that listens",
	} {
		if text := fmt.Sprint(err); !strings.Contains(text, want) || !strings.Contains(text, e.URI) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// connectedSink returns a TCP sink and the other end of its connection.
func connectedSink(ctx context.Context, t *testing.T) (connector.Output, net.Conn) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	outputs, _ := sinkSample(1)
	e := connector.Endpoint{URI: fmt.Sprint("tcp://:", listener.Addr().(*net.TCPAddr).Port)}
	sink, err := With().Sink(e).Open(ctx, outputs, connector.SinkSettings{AllowNetwork: true, Format: "table", Workers: 2})
	check(t, err)
	reader, err := listener.Accept()
	check(t, err)
	t.Cleanup(func() { reader.Close() })
	return sink, reader
}

func TestTCPSinkWritesWhatIsCompleteAfterAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	sink, reader := connectedSink(ctx, t)
	say(t, reader, "a greeting that must not matter\n")
	_, row := sinkSample(1)
	check(t, errors.Join(sink.Write(0, row), sink.Flush(), sink.Write(0, row)))
	interrupt()
	closed := make(chan error)
	go func() { closed <- sink.Close() }()
	got, err := io.ReadAll(reader)
	check(t, errors.Join(err, reader.Close(), <-closed))
	if want := "id,note\n-1,=a\n-1,=a\n"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// writeUntilFailure returns the error that ends a sink whose rows are not being taken.
func writeUntilFailure(sink connector.Output) error {
	_, row := sinkSample(1)
	row.Columns[1].Texts[0] = strings.Repeat("x", 1000)
	for sink.Write(0, row) == nil && sink.Flush() == nil {
	}
	return sink.Close()
}

func TestDeadPeerIsAnError(t *testing.T) {
	sink, reader := connectedSink(t.Context(), t)
	reader.Close()
	err := writeUntilFailure(sink)
	if want := "cannot write to tcp://" + reader.LocalAddr().String() + ": its reader has closed it"; errors.Is(err, syscall.EPIPE) || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestInterruptEndsAWriteToAStalledPeer(t *testing.T) {
	t.Parallel()
	ctx, interrupt := context.WithCancel(t.Context())
	sink, _ := connectedSink(ctx, t)
	go interrupt()
	if err := writeUntilFailure(sink); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

// BenchmarkConnection measures the time from a client's write of one line to its chunk.
func BenchmarkConnection(b *testing.B) {
	source := listenOn(b, "tcp://:0")
	client := source.dial(b, "")
	r := acceptOne(b, source)
	b.ReportAllocs()
	for b.Loop() {
		say(b, client, "1234567,a note\n")
		_, err := r.Next(b.Context())
		check(b, err)
	}
}
