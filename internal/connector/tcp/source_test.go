package tcp

import (
	"net"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/bytestream"
	"github.com/streamsql/streamsql/internal/data/types"
)

func TestConnectionsShareTheMemoryForLongRecords(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	schema := connector.Schema{Time: -1, Op: -1, Fields: []connector.Field{{Column: types.Column{Name: "n", Type: types.Int}, Used: true}}}
	opened, err := Scheme{}.Source(connector.Endpoint{URI: "tcp://:0"}).Open(t.Context(), schema, connector.Settings{AllowNetwork: true})
	check(err)
	defer opened.Close()
	s := opened.(*source)
	s.unfinished.Add(mostLongRecords << 24) // Other clients hold all of it.
	client, err := net.Dial("tcp", s.listener.Addr().String())
	check(err)
	defer client.Close()
	_, err = client.Write([]byte("1\n"))
	check(err)
	partitions, err := s.Accept(t.Context())
	check(err)
	if chunk, err := partitions[0].Next(t.Context()); err != nil || len(chunk.Lines) != 1 || len(chunk.Bad) > 0 {
		t.Fatalf("a short record gave %+v, %v", chunk, err)
	}
	go func() { _, _ = client.Write(make([]byte, 2*bytestream.UsualBlock)) }()
	if chunk, err := partitions[0].Next(t.Context()); err != nil || !strings.Contains(chunk.Bad[0].Cause, "very long records") {
		t.Errorf("got %+v, %v", chunk, err)
	}
}
