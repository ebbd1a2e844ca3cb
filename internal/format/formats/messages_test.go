package formats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
)

// decodeMessages describes each row and bad record of messages that are numbered from first.
func decodeMessages(format *format.Format, config setup, first int, texts ...string) (described []string) {
	var messages decode.Messages
	for i, text := range texts {
		messages.Add(int64(first+i), []byte(text))
	}
	var chunk decode.Chunk
	reader := config.reader(format)
	decode.NewMessageDecoder(&config.Config, reader).Decode(&messages, &chunk)
	for row, bad := 0, chunk.Bad; row <= len(chunk.Lines); row++ {
		for ; len(bad) > 0 && bad[0].Before == row; bad = bad[1:] {
			described = append(described, fmt.Sprintf("%d bad: %s", bad[0].Line, bad[0].Cause))
		}
		if row < len(chunk.Lines) {
			described = append(described, fmt.Sprintf("%d:%s", chunk.Lines[row], describeRow(&chunk, row, config.Fields)))
		}
	}
	return described
}

func TestEachMessageIsOneRecord(t *testing.T) {
	plain := configOf("n int, s text")
	small, latin, logs := plain, plain, plain
	small.MaxRecordSize = 4
	with("encoding", "latin1")(&latin)
	with("pattern", `(?P<n>\d+) (?P<s>.*)`)(&logs)
	for _, test := range []struct {
		format         *format.Format
		config         setup
		messages, want []string
	}{
		{CSV, plain, lines("n,s", "1,\"a\nb\"\r\n", "", "2,a\n3,b", `4,"a`, "\ufeff5,a", "{\n\"n\": 1, \"s\": 2}", "\x00\x01"), lines(
			"0 bad: column n", `1: 1 "a\nb"`, "3 bad: the message has several lines", "4 bad: a quote is never closed", `5: 5 "a"`,
			"6 bad: the message is read as CSV, but holds JSON", "7 bad: the message starts with a zero byte")},
		{TSV, plain, lines("1\ta,b"), lines(`0: 1 "a,b"`)},
		{CSV, small, lines("1,abc", "2,ab"), lines("0 bad: the message is longer than the limit of 4 bytes", `1: 2 "ab"`)},
		{CSV, latin, lines("1,\xe9"), lines(`0: 1 "é"`)},
		{JSON, plain, lines("\n{\n \"n\": 1\n}\n", `{"n":2`, "{\"s\":\"a\nb\"}", "{}\n{}", " \n ", `{"n":3}`), lines(
			"0: 1 NULL", "1 bad:", "2 bad:", "3 bad: the message has several lines", "5: 3 NULL")},
		{Debezium, configOf("n int, ts int, _op text"), lines(`{"op":"u","before":{"n":1},"after":{"n":2},"ts":7}`, "", "null", "x"), lines(
			`0: 1 7 "-"`, `0: 2 7 "+"`, "3 bad:")},
		{Regex, logs, lines("1 a\n2 b", "3 c\n"), lines("0 bad: the message has several lines", `1: 3 "c"`)},
	} {
		if got := decodeMessages(test.format, test.config, 0, test.messages...); !slices.EqualFunc(got, test.want, strings.HasPrefix) {
			t.Errorf("%q:\ngot  %q\nwant %q", test.messages, got, test.want)
		}
	}
}

// FuzzMessages checks that a message gives at most one record, and the same in company as alone.
func FuzzMessages(f *testing.F) {
	f.Add(`1,"a`, "2,\"b\n\"\"\" x\"", false)
	f.Add("{\n\"n\":", "1}", true)
	f.Fuzz(func(t *testing.T, a, b string, isJSON bool) {
		format, config := CSV, configOf("n int, s text")
		if isJSON {
			format = JSON
		}
		config.KeepRaw = true
		texts := lines(a, b, "1,a", a)
		var want []string
		for i, text := range texts {
			alone := decodeMessages(format, config, i, text)
			if want = append(want, alone...); len(alone) > 1 {
				t.Fatalf("%q gives %q", text, alone)
			}
		}
		if got := decodeMessages(format, config, 0, texts...); !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}
