package postgres_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
)

var rewrite = flag.Bool("rewrite", false, "make the files under testdata expect what they give now")

// A transcript has cases with blank lines between: a simple query, then ---- and the answers. After a line <<<< comes the
// data for a COPY, in which ␉ is a tab and ␍ a carriage return.
func TestTranscripts(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/transcript/*.txt")) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			conn := start(t).connect().PgConn().Frontend()
			var got []string
			for example := range strings.SplitSeq(string(must(os.ReadFile(path))), "\n\n") {
				input, _, _ := strings.Cut(strings.TrimSuffix(example, "\n"), "\n----")
				sql, data, _ := strings.Cut(input, "\n<<<<\n")
				conn.Send(&pgproto3.Query{String: sql})
				got = append(got, input+"\n----\n"+answers(conn, strings.NewReplacer("␉", "\t", "␍", "\r").Replace(data)))
			}
			compareWithFile(t, path, strings.Join(got, "\n"))
		})
	}
}

func compareWithFile(t *testing.T, path, got string) {
	t.Helper()
	if *rewrite {
		must(0, os.WriteFile(path, []byte(got), 0o666))
	} else if want := string(must(os.ReadFile(path))); got != want {
		t.Errorf("%s differs; it gives\n%s", path, got)
	}
}

// answers sends what is waiting, and spells the messages up to the next ReadyForQuery or fatal error.
func answers(conn *pgproto3.Frontend, copyData string) string {
	var out strings.Builder
	say := func(words ...any) { fmt.Fprintln(&out, words...) }
	for {
		must(0, conn.Flush())
		switch m := must(conn.Receive()).(type) {
		case *pgproto3.ReadyForQuery:
			if m.TxStatus != 'I' {
				say("status", string(m.TxStatus))
			}
			return out.String()
		case *pgproto3.RowDescription:
			var columns []string
			for _, field := range m.Fields {
				columns = append(columns, string(field.Name)+":"+pgvalue.TypeOf(field.DataTypeOID).Name)
			}
			say(strings.Join(columns, " "))
		case *pgproto3.DataRow:
			var values []any
			for _, value := range m.Values {
				if values = append(values, "NULL"); value != nil {
					values[len(values)-1] = fmt.Sprintf("%q", value)
				}
			}
			say(values...)
		case *pgproto3.CommandComplete:
			say(string(m.CommandTag))
		case *pgproto3.ErrorResponse:
			say(strings.TrimSpace(fmt.Sprintf("%s %s at %d: %s %s", m.Severity, m.Code, m.Position, m.Message, m.Where)))
			if m.Severity == "FATAL" {
				return out.String()
			} else if m.Hint != "" {
				say("hint:", m.Hint)
			}
		case *pgproto3.NoticeResponse:
			say(m.Severity, m.Message)
		case *pgproto3.ParameterStatus:
			say(m.Name, "is now", fmt.Sprintf("%q", m.Value))
		case *pgproto3.CopyInResponse:
			conn.Send(&pgproto3.CopyData{Data: []byte(copyData)})
			conn.Send(&pgproto3.CopyDone{})
		case *pgproto3.CopyData:
			say(fmt.Sprintf("%q", m.Data))
		case *pgproto3.CopyOutResponse, *pgproto3.CopyDone:
		default:
			say(strings.TrimPrefix(fmt.Sprintf("%T", m), "*pgproto3."))
		}
	}
}
