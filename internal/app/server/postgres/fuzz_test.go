package postgres_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgproto3"
)

// Whatever a client sends, the server must not panic, which it would tell Warn, and must let the connection end.
func FuzzMessages(f *testing.F) {
	add := func(messages ...pgproto3.FrontendMessage) {
		var sent []byte
		for _, message := range messages {
			sent = must(message.Encode(sent))
		}
		f.Add(sent)
	}
	for _, path := range must(filepath.Glob("testdata/transcript/*.txt")) {
		for example := range strings.SplitSeq(string(must(os.ReadFile(path))), "\n\n") {
			input, _, _ := strings.Cut(example, "\n----")
			sql, data, _ := strings.Cut(input, "\n<<<<\n")
			add(&pgproto3.Query{String: sql}, &pgproto3.CopyData{Data: []byte(data)}, &pgproto3.CopyDone{})
		}
	}
	add(&pgproto3.Parse{Query: "SELECT $1, $2", ParameterOIDs: []uint32{1700, 1016}}, &pgproto3.Describe{ObjectType: 'S'},
		&pgproto3.Bind{Parameters: [][]byte{[]byte("1.5"), []byte("{1}")}, ResultFormatCodes: []int16{1}}, &pgproto3.Describe{ObjectType: 'P'},
		&pgproto3.Execute{MaxRows: 1}, &pgproto3.Close{ObjectType: 'P'}, &pgproto3.Sync{})
	f.Fuzz(func(t *testing.T, sent []byte) {
		conn := must(pgx.Connect(t.Context(), start(t).url("streamsql", "secret")+"?statement_timeout=50ms"))
		socket := conn.PgConn().Conn().(*net.TCPConn)
		defer socket.Close()
		go func() {
			_, _ = socket.Write(sent)
			_ = socket.CloseWrite()
		}()
		_, _ = io.Copy(io.Discard, socket)
	})
}
