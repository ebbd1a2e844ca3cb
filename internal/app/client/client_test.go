package client

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/streamsql/streamsql/catalog"
)

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://127.0.0.1":                  "streamsql  postgres://127.0.0.1:5433",
		"HTTPS://reader:a%2Fb@[::1]/base":       "reader a/b https://[::1]:8433",
		"postgresql://h:1/db?user=u&password=p": "u p postgresql://h:1",
		"http://u:12/3@h":                       "", "http://u:pw#@h": "", "http://": "", "tcp://h:1": "",
	} {
		got := ""
		if a, err := Parse(text); err == nil {
			got = fmt.Sprint(a.User, " ", a.Password, " ", a)
		}
		if got != want {
			t.Errorf("%s gives %q, want %q", text, got, want)
		}
	}
}

// This only reads the settings, and connects nowhere.
func TestOnlyLoopbackGoesUnverified(t *testing.T) {
	for text, want := range map[string]bool{"postgres://db.example": true, "postgres://db.example?sslmode=disable": false, "postgres://localhost": false} {
		address, _ := Parse(text)
		c, err := newPostgres(address)
		if err != nil {
			t.Fatal(err)
		}
		config := c.(*postgres).config
		if verifies := config.TLSConfig != nil && !config.TLSConfig.InsecureSkipVerify && len(config.Fallbacks) == 0; verifies != want || config.RequireAuth != "scram-sha-256" {
			t.Errorf("%s verifies: %t, and takes %s", text, verifies, config.RequireAuth)
		}
	}
}

func TestStrangeAnswersAreErrors(t *testing.T) {
	const escape = `\u001b[2J`
	for _, c := range []struct {
		status        int
		columns, body string
		want          string
	}{
		{200, "", "<html>", "not that of a streamsql server (status 200)"},
		{307, "", "", "(status 307)"},
		{400, "", `{"error":{"message":"a` + escape + `","hint":"` + escape + `","file":"` + escape + `","line":1,"excerpt":"` + escape + `\n` + escape + `"}}`, `a\x1b[2J`},
		{200, "[]", "", "not that of a streamsql server"},
		{200, `[{"name":"a"},{"name":"b"}]`, "data: {\"a\":1}\n\n", "not that of a streamsql server"},
		{200, `[{"name":"a"}]`, "data: {\"a\":1}\n\n", "has been lost: unexpected EOF"},
	} {
		mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if w.Header().Set("Location", "/elsewhere"); c.columns != "" {
				w.Header().Set("Content-Type", eventStream)
				w.Header().Set("Streamsql-Columns", c.columns)
			}
			w.WriteHeader(c.status)
			_, _ = io.WriteString(w, c.body)
		}))
		address, _ := Parse(mock.URL)
		client, _ := newWeb(address)
		result, err := client.Run(t.Context(), "SELECT 1")
		for err == nil {
			if _, err = result.Rows.Next(); err != nil {
				result.Rows.Close()
			}
		}
		if errors.Is(err, io.EOF) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%v gives %q", c, err)
		}
		mock.Close()
	}
}

// FuzzAnswer checks that nothing from a server makes a reader panic, or reaches a terminal through an error.
func FuzzAnswer(f *testing.F) {
	for _, seed := range []string{`{"a":"x","b":[1]}`, `{1,NULL,"a\"b"}`, "1 year 2 mons", "\x1b\xff\n", "http://u:p@h:1/?a=b"} {
		f.Add(seed, int32(2))
	}
	f.Fuzz(func(t *testing.T, text string, position int32) {
		for oid := range pgTypes {
			respell(oid, text)
		}
		address, _ := Parse(text)
		values, err := (&events{web: &web{Address: address}, columns: []catalog.Column{{Type: catalog.Text}, {Type: catalog.JSON}}}).decode([]byte(text))
		if err == nil && len(values) != 2 {
			t.Errorf("got %d values", len(values))
		}
		if err = errors.Join(err, faultIn(text, &pgconn.PgError{Message: text, Hint: text, Where: text, Position: position})); strings.Contains(err.Error(), "\x1b") {
			t.Errorf("got %q", err)
		}
	})
}
