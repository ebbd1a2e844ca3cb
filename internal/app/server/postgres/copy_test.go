package postgres_test

import (
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
)

// Most lines pass to the engine's reader untouched, so none may be among them that it reads in another way.
func TestCopyKeepsAwkwardText(t *testing.T) {
	pieces := []string{"", " ", ",", ";", "\t", "\n", "\r", `"`, "'", `\`, `\N`, `\.`, "NULL", "NA", "#", "\ufeff", "é", "sep=", "\x1f"}
	random := rand.New(rand.NewPCG(1, 2))
	field := func() any {
		switch random.IntN(8) {
		case 0:
			return nil
		case 1, 2:
			return pieces[random.IntN(len(pieces))] + pieces[random.IntN(len(pieces))]
		}
		return []string{"a", "b", " c", "plain text"}[random.IntN(4)]
	}
	s := start(t)
	conn := s.connect("CREATE TABLE sent (a TEXT, b TEXT); CREATE TABLE got (a TEXT, b TEXT)")
	copyOut := func(sql string) string {
		var text strings.Builder
		must(conn.PgConn().CopyTo(t.Context(), &text, sql))
		return text.String()
	}
	for _, count := range append(slices.Repeat([]int{3}, 40), 20_000) {
		s.exec(conn, "DELETE FROM sent")
		rows := pgx.CopyFromSlice(count, func(int) ([]any, error) { return []any{field(), field()}, nil })
		must(conn.CopyFrom(t.Context(), pgx.Identifier{"sent"}, []string{"a", "b"}, rows))
		for _, columns := range []string{"(a, b)", "(a)"} {
			for _, options := range []string{"", "NULL ''", "CSV", "CSV HEADER DELIMITER ' '", `CSV DELIMITER ';' NULL 'NA' QUOTE '''' ESCAPE '\'`} {
				s.exec(conn, "DELETE FROM got")
				sent := copyOut("COPY sent " + columns + " TO STDOUT " + options)
				must(conn.PgConn().CopyFrom(t.Context(), strings.NewReader(sent), "COPY got "+columns+" FROM STDIN "+options))
				if got := copyOut("COPY got " + columns + " TO STDOUT " + options); got != sent {
					same := 0
					for same < min(len(sent), len(got)) && sent[same] == got[same] {
						same++
					}
					t.Fatalf("with %s %s, %.40q comes back as %.40q", columns, options, sent[same:], got[same:])
				}
			}
		}
	}
}

func TestCopyReadsFilesAsTheyAreSaved(t *testing.T) {
	s := start(t)
	conn := s.connect("CREATE TABLE t (word TEXT, n INT)")
	files := map[string]string{
		"":                     "\ufeff\"caf\u00e9\",1\r\n",
		", HEADER":             "\ufeffword,n\r\ncaf\u00e9,1\r\n",
		", ENCODING 'LATIN1'":  "caf\xe9,1\n",
		", ENCODING 'latin2'":  "caf\xe9,1\n",
		", ENCODING 'WIN1252'": "caf\xe9,1\n",
	}
	for options, file := range files {
		if _, err := conn.PgConn().CopyFrom(t.Context(), strings.NewReader(file), "COPY t FROM STDIN (FORMAT csv"+options+")"); err != nil {
			t.Errorf("%s: %v", options, err)
		}
	}
	s.wantCount(conn, len(files), "t WHERE word = 'caf\u00e9' AND n = 1")
	_, err := conn.PgConn().CopyTo(t.Context(), io.Discard, "COPY t TO STDOUT (ENCODING 'latin1')")
	wantCode(t, err, "22023")
}
