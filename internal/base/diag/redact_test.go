package diag

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"
)

func TestRedact(t *testing.T) {
	// What must go is between « and ».
	secret := regexp.MustCompile(`«[^»]*»`)
	for _, text := range []string{
		"ftp://«ann:pw»@host/a.csv",
		"https://«token»@host/a?«x=1&y=2»",
		"ftp://«ann:p w/#@'x»@host",
		"https://«host/?mail=a@b&t=1»",
		"redis://«:pw»@host",
		"://«ann:pw»@host",
		"queue:jobs?«k=v»",
		"mysql:«ann:pw»@tcp(host)/db",
		"jdbc:sqlserver://host;user=a;Password=«p,w»;x=1",
		"pg:host=h password=«pw» db=d",
		"https://host/#access_token=«t»&state=1",
		"nexmark:bid?events=10&token=«t»", "trades/token=«eth»/part-1.csv",
		"cannot read dir/ftp:«/ann:pw»@host/a.sql: no such file",
		`invalid argument "s=ftp://«ann:p\"w x»@h" for "--sink" flag: why?`,
		"SOURCE 'ftp://«ann:it''s, x»@h/a' THEN 'https://h/b?«k=1»'; SELECT 'a@b?'",
		"SOURCE 'ftp://«ann:it's»@h/a';",
		"SOURCE 'https://h/a?«k=1;»\nSELECT 1",
		"SOURCE ftp://«ann:pw»@h/a.csv; -- was https://h/?«k=1» once",
		"SOURCE 'a.csv' WITH (format = 'csv', password = '«p''w)»', 'api.key' = «12ab», token=\"«t»\")",
		"SOURCE 'a' WITH (pattern = '(a);', -- it must be set\n  Client_Secret =\n '«a\nb»')",
		"SOURCE 'a' WITH (password '«pw»', pwd: «a b», token «t», auth => '«x»')",
		"SOURCE 'a' WITH password = '«pw»'", "SOURCE 'a' OPTIONS (pasword '«pw»')", "SOURCE 'a' WITH (password = '«pw);\nSELECT 1»",
		"SELECT 'a FROM t; STREAM s SOURCE 'a' WITH (password = '«pw»')",
		"SOURCE 'kafka://h/t' WITH (key = 'id', tls_key = '«-----BEGIN KEY-----\nabc»', password_env = 'PW_1')",
		"WITH (password_env = '«hunter2»', password = $1, token = «$1abc», x = 'Bearer «abc»', proxy = 'http://h?«k=1»')",
		"SOURCE 'queue:jobs' WITH (key = '«a)»', 'pin' = «1234»); STREAM t SOURCE 'a.csv' WITH (header = true)",
		`{"user": "ann", "password": "«pw»"}`,
		"SELECT 'ftp://«ann:pw»@h/a@b', host('https://h/?q=1&key=«k»') WHERE url = 'https://h/?a=1' OR url LIKE 'http://%@%?%'",

		"", "nexmark:bid?events=10", "C:/ann@home/a?.csv", "logs/2026-??/ann@home.csv", "kafka://a:1,b:2/t#3", "q.sql:1:5: is ann@home here?",
		"STREAM s (token TEXT, password TEXT) SOURCE 'a.csv' WITH (delimiter = ';'); SELECT a, token \"t\", price::int FROM s",
		"SELECT * FROM 'a' WITH (header = true) WHERE token = 'x' AND s.password = 'y' GROUP BY a, token ORDER BY a",
		"SELECT if(passenger_count = 1, author = 'x', tokens = 2)", "INSERT INTO t VALUES ('https://h/?q=1', 'mailto:a@b')",
		"column token: 'abc' is not an INT", "did you mean password?",
	} {
		plain, want := strings.NewReplacer("«", "", "»", "").Replace(text), secret.ReplaceAllString(text, hidden)
		if got := Redact(plain); got != want || Redact(got) != got {
			t.Errorf("of %s\n got %s\nwant %s\nthen %s", plain, got, want, Redact(got))
		}
	}
}

func TestCaretKeepsItsPlaceAmongSecrets(t *testing.T) {
	long := strings.Repeat("x", 200)
	for script, want := range map[string]string{
		"SOURCE 'ftp://a:" + long + "@h' |oops":    "  SOURCE 'ftp://…@h' oops\n                     ^",
		"|oops 'ftp://a:" + long + "@h'":           "  oops 'ftp://…@h'\n  ^",
		"WITH (token = 'it'|s') x":                 "  WITH (token = '…') x\n                 ^",
		"WITH (token = 'one\ntwo', |oops\r\nthree": "  …', oops\n      ^",
	} {
		if got := marked(script).Caret(); got != want {
			t.Errorf("in %q: got\n%s\nwant\n%s", script, got, want)
		}
	}
}

func TestAnyPlaceInAnyTextHasACaret(t *testing.T) {
	pieces := strings.Fields("' ' \" ( ) , ; = : :// ? @ & $ $1 WITH token key pw_env Bearer -----BEGIN queue: where é")
	pieces = append(pieces, " ", " ", "\n", "\r\n")
	random := rand.New(rand.NewPCG(1, 2))
	for range 20_000 {
		var text strings.Builder
		var places []int
		for range random.IntN(12) {
			places = append(places, text.Len())
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		file := &File{Text: text.String()}
		for _, offset := range append(places, text.Len()) {
			if line, caret, _ := strings.Cut(Pos{file, offset}.Caret(), "\n"); len(caret) > displaywidth.String(line)+1 {
				t.Fatalf("at %d in %q, the caret is past the line", offset, file.Text)
			}
		}
	}
}

func TestConceal(t *testing.T) {
	const uri = "db://ann:p%40ss@host/a?db=5&sig=xy&session=0123456789"
	options := map[string]string{"key": `a"b`, "region": "north", "proxy": "http://longtokenhere@proxy", "token": ""}
	for message, want := range map[string]string{
		"cannot reach " + uri:                      "cannot reach db://…@host/a?…",
		"ann was refused with p@ss, in database 5": "ann was refused with …, in database 5",
		"proxy: xy is not the signature":           "proxy: … is not the signature",
		"no session id0123456789 in the north":     "no session id… in the north",
		`bad key "a\"b" from longtokenhere`:        `bad key "…" from …`,
	} {
		if got := Conceal(message, uri, options); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}
