package formats

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/htmlindex"
	"pgregory.net/rapid"

	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
)

func TestCSVRecords(t *testing.T) {
	const two = "n int, note text"
	runExamples(t, CSV, []example{
		{"empty", two, "", nil, nil},
		{"only a header", two, "n,note", nil, nil},
		{"null and empty text", two, "1,\n,\"\"\n\"\",x\n", nil, lines(`1: 1 NULL`, `2: NULL ""`, `3: NULL "x"`)},
		{"quotes", two, "\"1\",\"a,\"\"b\"\"\nc\"\n2,\"d\" \r\n", nil, lines(`1: 1 "a,\"b\"\nc"`, `3: 2 "d"`)},
		{"stray quotes", two, "1,5\" nail\n2,a\"\"b\n3,\"x\"\n", nil, lines(`1: 1 "5\" nail"`, `2: 2 "a\"\"b"`, `3: 3 "x"`)},
		{"text after a quote", two, "1,\"a\"b\n2,c\n", nil, lines("1 bad: a quoted field has text after…", `2: 2 "c"`)},
		{"unclosed quote", two, "1,a\n2,\"b\n3,c\n", nil, lines(`1: 1 "a"`, "2 bad: a quote is never closed…", `3: 3 "c"`)},
		{"a quote that only the next one closes", two, "1,\"a\n2,b\n3,\"c\"\n", nil, lines("1 bad: a quote is never closed…", `2: 2 "b"`, `3: 3 "c"`)},
		{"spaces before a quote", two, "1,a\n2,  \"b,c\" \n3, d\n", nil, lines(`1: 1 "a"`, `2: 2 "b,c"`, `3: 3 " d"`)},
		{"padding", two, "n , note\n1 , a b \n2, \" c\"\n3, \n", nil, lines(`2: 1 "a b"`, `3: 2 " c"`, "4: 3 NULL")},
		{"backslashes", two, `1,"a\"b"`, nil, lines(`1 bad: a quoted field has text after its closing quote (if a backslash sets a quote apart, set escape = '\')…`)},
		{"escapes", two, `1,"a\", \\"` + "\n" + `2,b\,\` + "\n" + `C:\new`, with("escape", `\`), lines(`1: 1 "a\", \\"`, `2: 2 "b,\nC:\\new"`)},
		{"short rows", two, "n,note\n1\n2,a\n", with("short_rows", "true"), lines("2: 1 NULL", `3: 2 "a"`)},
		{"a delimiter ends each row", two, "n,note\n1,a,\n2,,\r\n", nil, lines(`2: 1 "a"`, "3: 2 NULL")},
		{"or the header", two, "n,note,\n1,a\n2,b,\n", nil, lines(`2: 1 "a"`, `3: 2 "b"`)},
		{"but not only one row", two, "n,note\n1,a,\n2,b\n", nil, lines("2 bad: the record has 3 fields…", `3: 2 "b"`)},
		{"joined files", two, "\ufeffn,note\n1,a\n\ufeffn,note\n\ufeff\"2\",b\nn,note\n", nil, lines(`2: 1 "a"`, `4: 2 "b"`)},
		{"a row of text may equal the header", "a text", "a\na\n\ufeffa\n", nil, lines(`2: "a"`)},
		{"rows of NULLs", two, "n,note\n,\n1,a\n\n,\r\n,\n", nil, lines("2: NULL NULL", `3: 1 "a"`, "6: NULL NULL")},
		{"a lone NULL", "n int", "\n1\n\n \n", nil, lines("1: NULL", "2: 1", "3: NULL")},
		{"no row of NULLs has a time", "ts int, n int", "1,2\n,\n", nil, lines("1: 1 2")},
		{"blank lines", two, "\n1,a\n\n,,\n \t\r\n2,b", nil, lines(`2: 1 "a"`, `6: 2 "b"`)},
		{"wrong widths", two, "n,note\n1\n2,a,b\n3,c\n", nil, lines(
			`2 bad: the record has 1 field, but the header has 2 (if the line is a note, remove it; if a row may leave out its last fields, set short_rows = true) "1"`, "3 bad: the record has 3 fields…", `4: 3 "c"`)},
		{"first bad column", "a int, b int", "1,2\nx,y\n3,z\n", nil, lines(
			"1: 1 2", `2 bad: column a: cannot read 'x' as INT () "x,y"`, "3 bad: column b…")},
		{"unused fields are not checked", "a int unused, b text unused, c int", "a,b,c\nx,\xff,3\n", nil, lines("2: 3")},
		{"invalid UTF-8", two, "1,caf\xe9\n2,é\n", nil, lines(`1 bad: column note: 'caf\xe9' is not valid UTF-8…`, `2: 2 "é"`)},
		{"a character in two halves", two, "1,\xc3\n2,\xa9\n", nil, lines("1 bad…", "2 bad…")},
		{"changelog", "ts int, _op text, op text", "op,_op,ts\nx,+,1\ny,*,2\nz,,3\nw,-,4\n", nil, lines(
			`2: 1 "+" "x"`, "3 bad: column _op: '*' is neither + nor -…", "4 bad…", `5: 4 "-" "w"`)},
		{"raw", two, "1,\"a\"\"\"\r\nx,b\n2,c", func(c *setup) { c.KeepRaw = true }, lines(
			`1: 1 "a\"" from 1,"a"""`, "2 bad…", `3: 2 "c" from 2,c`)},
		{"record limit", two, "1,a\n2,bbbb\n3,ccccc\n4,d\n", func(c *setup) { c.MaxRecordSize = 6 }, lines(
			`1: 1 "a"`, `2: 2 "bbbb"`, "3 fault: the record is longer than the limit of 6 bytes…")},
		{"limit bounds a quote", two, "1,\"a\n2,b\n3,c\n", func(c *setup) { c.MaxRecordSize = 8 }, lines("1 fault: the record is longer…")},
	})
}

func TestCSVValues(t *testing.T) {
	mark := func(separator byte) func(*setup) { return func(c *setup) { c.DecimalSeparator = separator } }
	runExamples(t, CSV, []example{
		{"kinds", "a int, b double, c decimal, d bool, e timestamp", " -3 ,1e3,99999999999999999999.5,yes,2026-01-01 10:00\n,,1,,\n", nil, lines(
			"1: -3 1000 99999999999999999999.50 true 2026-01-01T10:00:00Z", "2: NULL NULL 1.00 NULL NULL")},
		{"repeated times", "t timestamp", "t\n2026-01-01\nx\nx\n2026-01-01\n2026-01-01\nnull\nnull\n", nil, lines(
			"2: 2026-01-01T00:00:00Z", "3 bad…", "4 bad…", "5: 2026-01-01T00:00:00Z", "6: 2026-01-01T00:00:00Z", "7: NULL", "8: NULL")},
		{"time format", "t timestamp", "1500\n", func(c *setup) { c.TimeFormat = "epoch_ms" }, lines("1: 1970-01-01T00:00:01.500Z")},
		{"usual nulls", "a int, b text", "NULL,NULL\n\\N,x\n ,y\nNA,z\n", nil, lines(
			`1: NULL "NULL"`, `2: NULL "x"`, `3: NULL "y"`, "4 bad: column a: cannot read 'NA' as INT (if it stands for NULL, set null = 'NA')…")},
		{"given null", "a int, b text", "-1,-1\n\"-1\",\"-1\"\n", func(c *setup) { c.Null = "-1" }, lines("1: NULL NULL", `2: NULL "-1"`)},
		{"decimal commas", "a decimal, b int", "a;b\n1,5;1\n2.5;2\n1.234,5;1,000,000\n1,2,3;4\n5;1,000\n1,5x;6\n", nil, lines(
			"2: 1.50 1", "3 bad: column a: cannot read '2.5' as DECIMAL (the column's fractions were taken to start with ','…",
			"4: 1234.50 1000000", "5 bad…", "6: 5.00 1000", "7 bad: column a: cannot read '1,5x' as…")},
		{"tidied numbers", "a int, b decimal", "3.0;\u22121\u00a0234,5\n1'200;1 000\n1.000;1\n3.5;1\n1 20;1\n", nil, lines(
			"1: 3 -1234.50", "2: 1200 1000.00", "3: 1 1.00", "4 bad…", "5 bad: column a: cannot read '1 20'…")},
		{"a later value shows the mark", "a double", "a\n\"1,234\"\n\"1,234.5\"\n", nil, lines("2: 1234", "3: 1234.5")},
		{"or a much later one", "a double", "a\n" + strings.Repeat("\n", 5000) + "1.234\n" + strings.Repeat("\n", 5000) + "\"0,5\"", func(c *setup) { c.Time = 0 }, lines("5002: 1234", "10003: 0.5")},
		{"or another column", "a double, b double unused", "1,234\t2.5\n", nil, lines("1: 1234")},
		{"or the type", "a int", "\"1,234\"\n", nil, lines("1: 1234")},
		{"or the delimiter", "a double, b int", "1,234;1\n", nil, lines("1: 1.234 1")},
		{"nothing shows it", "a double, b int", "1,234\t1\n", nil, lines("1 bad: column a: '1,234' could have a fraction or thousands…")},
		{"a point is usual", "a double", "1.234\n", nil, lines("1: 1.234")},
		{"but not beside semicolons", "a double, b int", "1.234;1\n", nil, lines("1 bad: column a: '1.234' could have a fraction or thousands…")},
		{"or beside decimal commas", "a double, b double", "1.234\t2,5\n", nil, lines("1 bad: column a: '1.234' could have a fraction or thousands…")},
		{"the day comes first", "t timestamp", "01/02/2026\n13/02/2026 10:00\n2/14/2026\n", nil, lines(
			"1: 2026-02-01T00:00:00Z", "2: 2026-02-13T10:00:00Z", "3 bad: column t: cannot read '2/14/2026' as TIMESTAMP (other dates…")},
		{"the month comes first", "t timestamp", "1/2/2026 3:00 PM\n2/14/2026\n", nil, lines("1: 2026-01-02T15:00:00Z", "2: 2026-02-14T00:00:00Z")},
		{"either could", "t timestamp", "1.1.2026\n1.2.2026\n", nil, lines("1: 2026-01-01T00:00:00Z", "2 bad: column t: cannot read '1.2.2026' as TIMESTAMP (the day or the month…")},
		{"given comma", "a double, b int", "\"1,234\",1.000\n1.234,2\n1.5,3\n", mark(','), lines("1: 1.234 1000", "2: 1234 2", "3 bad…")},
		{"given point", "a double, b int", "1,234;1,000\n1,5;2\n", mark('.'), lines("1: 1234 1000", "2 bad…")},
	})
}

func TestCSVLayout(t *testing.T) {
	const two = "user_id int, item text"
	utf16 := func(name, text string) string {
		encoding, _ := htmlindex.Get(name)
		encoded, _ := encoding.NewEncoder().String(text)
		return encoded
	}
	runExamples(t, CSV, []example{
		{"loose names", two, "Extra, ITEM ,\"User\nID\"\nx,a,1\n", nil, lines(`3: 1 "a"`)},
		{"spreadsheet", two, "\ufeffSales, 2026\r\n;;\r\nItem;UserId\r\n\"a;b\";1\r\n;\r\n", nil, lines(`4: 1 "a;b"`)},
		{"tabs", two, "1\ta,b\n", nil, lines(`1: 1 "a,b"`)},
		{"bars", two, "item|user_id\na|1\n", nil, lines(`2: 1 "a"`)},
		{"one of several columns", "v int", "w;v\n1;2\n", nil, lines("2: 2")},
		{"comma or decimal comma", "item text, price double", "tea;2,5\n", nil, lines(`1: "tea" 2.5`)},
		{"given delimiter", two, "1:a,b\n", with("delimiter", ":"), lines(`1: 1 "a,b"`)},
		{"bad first record", two, "x;a\n2;b\n", nil, lines("1 bad: column user_id…", `2: 2 "b"`)},
		{"a record comes before a name", two, "1,a\n2,item\n", nil, lines(`1: 1 "a"`, `2: 2 "item"`)},
		{"hundredth line", "v int", strings.Repeat("x\n", 99) + "v\n1\n", nil, lines("101: 1")},
		{"the line after it", "v int", strings.Repeat("x\n", 100) + "v\n", nil, slices.Repeat(lines("…"), 101)},
		{"a title names a column", two, "Item\nitem,2 of them\nitem,user_id\na,1\n", nil, lines(`4: 1 "a"`)},
		{"a detail that reads as a record", "item text, qty int", "Account,12345\nitem,qty\na,1\n", nil, lines(`3: "a" 1`)},
		{"records above a header are no titles", "item text, qty int", "a,1\nb,2\nitem,qty\n", nil, lines(`1: "a" 1`, `2: "b" 2`, "3 bad…")},
		{"names of rows", two, "item\tuser_id\nr1\ta\t1\n", nil, lines(`2: 1 "a"`)},
		{"two carriage returns", two, "user_id,item\r\r\n1,a\r\r\n2,\"b\"\r\r\n", nil, lines(`2: 1 "a"`, `3: 2 "b"`)},
		{"a padded title over text", "a text, b text", "Towns,\nb,a\nx,y\n", nil, lines(`3: "y" "x"`)},
		{"comments", two, "# user_id, item and \"more\n#x\nitem,user_id\na,1\n", nil, lines(`4: 1 "a"`)},
		{"a comment over no header", two, "# user_id,item\n1,a\n", nil, lines(`2: 1 "a"`)},
		{"a comment in another order", two, "#item,user_id\n2,1\n", nil, lines("1 fault: the comment '#item,user_id' may be meant as the header…")},
		{"no comments", two, "#item,user_id\n2,1\n", with("comment", ""), lines(`2: 1 "2"`)},
		{"records that start as comments do", "hue text, n int", "# hues\n#f00,1\nred,2\n", nil, lines(`2: "#f00" 1`, `3: "red" 2`)},
		{"Excel's separator line", two, "sep=:\r\n1:a,b\r\n", nil, lines(`2: 1 "a,b"`)},
		{"names that differ in case", "t int, T int", "T,t\n1,2\n", nil, lines("2: 2 1")},
		{"a header in another encoding", two, "user_id,item,caf\xe9\n", nil, lines(`1 fault: the header 'user_id,item,caf\xe9' is not valid UTF-8 (name the file's encoding…`)},
		{"bytes that the encoding lacks", two, "1,\x93\x8c\n2,\x81 \n", with("encoding", "Shift_JIS"), lines(
			`1: 1 "東"`, "2 bad: column item: '\ufffd ' is not valid in the file's encoding…")},
		{"a DOS code page", two, "1,\x82\n", with("encoding", "cp850"), lines(`1: 1 "é"`)},
		{"missing column", two, "title\nuser_id,itme\n", nil, lines(
			"2 fault: the header lacks the column item of s; it has 'user_id, itme' (did you mean itme?)")},
		{"missing unused column", "a int, b int unused", "a\n1\n", nil, lines("1 fault: the header lacks the column b…")},
		{"repeated column", two, "ITEM,user_id,Item\n", nil, lines("1 fault: the header has two fields for the column item…")},
		{"exact name wins", two, "userid,item,user_id\n1,a,2\n", nil, lines(`2: 2 "a"`)},
		{"no header", two, "1,item\n", with("header", "false"), lines(`1: 1 "item"`)},
		{"required header", two, "1,a\n", with("header", "true"), lines("1 fault: the header lacks the column user_id…")},
		{"skipped rows", two, "item \"list\nid,name\n1,a\n", func(c *setup) { c.SkipRows = 2 }, lines(`3: 1 "a"`)},
		{"all rows skipped", two, "1,a\n", func(c *setup) { c.SkipRows = 5 }, nil},
		{"carriage returns", two, "item,user_id\ra,1\rb,2\r", nil, lines(`2: 1 "a"`, `3: 2 "b"`)},
		{"UTF-16", two, utf16("utf-16be", "\ufeff1,é😀\r\n"), nil, lines(`1: 1 "é😀"`)},
		{"UTF-16 without a mark", two, utf16("utf-16", "1,é\n"), nil, lines("1 fault: the first line '1\\x00,\\x00\\xe9\\x00\\n' has zero bytes (if the file is UTF-16…")},
		{"given encoding", two, "1,\x80\xe9\n", with("encoding", "CP1252"), lines(`1: 1 "€é"`)},
		{"JSON", "a text, b text", `{"a":1,"b":2}`, nil, lines("1 fault: the file is read as CSV, but holds JSON (set format = 'jsonl')")},
		{"too few fields", two, "1\n", nil, lines("1 bad: the record has 1 field, but s needs 2…")},
		{"workbook", two, "PK\x03\x04…", nil, lines("1 fault: the file is a ZIP archive…")},
	})
}

func TestQuotesInTabFiles(t *testing.T) {
	const two = "a text, n int"
	runExamples(t, TSV, []example{
		{"well formed", two, "\"x\"\t1\n\"y\"\"\"\t2\n", nil, lines(`1: "x" 1`, `2: "y\"" 2`)},
		{"one is not", two, "\"x\"\t1\n5\" nail\t2\n", nil, lines(`1: "\"x\"" 1`, `2: "5\" nail" 2`)},
		{"rows between two quotes", two, "\"x\t1\ny\t2\nz\"\t3\n", nil, lines(`1: "\"x" 1`, `2: "y" 2`, `3: "z\"" 3`)},
		{"a field of two lines", two, "\"x\ny\"\t1\n", nil, lines(`1: "x\ny" 1`)},
		{"a field with a tab", two, "\"x\ty\"\t1\n5\" nail\t2\n", nil, lines(`1: "x\ty" 1`, `2: "5\" nail" 2`)},
		{"as they are said to be", two, "\"x\"\t1\n", with("quotes", "false"), lines(`1: "\"x\"" 1`)},
	})
	got := readFileEveryWay(t, "u\t0\n\"x\t1\ny\t2\nz\"\t3\n\"w\t4\n\"v\"\t5\n", TSV, decode.File{Live: true}, configOf(two))
	if want := lines(`1: "u" 0`, `2: "\"x" 1`, `3: "y" 2`, `4: "z\"" 3`, `5: "\"w" 4`, `6: "v" 5`); !slices.Equal(got, want) {
		t.Errorf("a live input gives %q", got)
	}
}

// referenceCSV is the transcript that encoding/csv gives for three TEXT fields, in which NULL shows as
// empty text.
func referenceCSV(data string) (want []string) {
	reader := csv.NewReader(strings.NewReader(data))
	reader.FieldsPerRecord = 3
	for {
		fields, err := reader.Read()
		if err != nil {
			return want
		}
		line, _ := reader.FieldPos(0)
		want = append(want, fmt.Sprintf("%d: %q %q %q", line, fields[0], fields[1], fields[2]))
	}
}

func TestCSVAgreesWithEncodingCSV(t *testing.T) {
	config := configOf("a text, b text, c text")
	with("header", "false", "delimiter", ",")(&config)
	text := rapid.StringOfN(rapid.RuneFrom([]rune("\"\",\n xyzé;")), 0, 40, -1)
	rapid.Check(t, func(t *rapid.T) {
		var data strings.Builder
		writer := csv.NewWriter(&data)
		for _, record := range rapid.SliceOfN(rapid.SliceOfN(text, 3, 3), 0, 40).Draw(t, "records") {
			if strings.Join(record, "") != "" {
				_ = writer.Write(record)
			}
		}
		writer.Flush()
		want := referenceCSV(data.String())
		got := readEveryWay(t, data.String(), CSV, config)
		for i := range got {
			got[i] = strings.ReplaceAll(got[i], "NULL", `""`)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestMalformedCSVReadsTheSameInAnyBlocks(t *testing.T) {
	config := configOf("a text, b text")
	config.KeepRaw = true
	rapid.Check(t, func(t *rapid.T) {
		with("escape", rapid.SampledFrom([]string{`"`, `\`}).Draw(t, "escape"), "short_rows", fmt.Sprint(rapid.Bool().Draw(t, "short rows")))(&config)
		config.MaxRecordSize = rapid.SampledFrom([]int{12, decode.DefaultRecordSize}).Draw(t, "limit")
		for range 5 {
			data := rapid.StringOfN(rapid.RuneFrom([]rune("\"\",;\t\t\n\n\r xa\\#\ufeff")), 0, 300, -1).Draw(t, "data")
			format := rapid.SampledFrom([]*format.Format{CSV, TSV}).Draw(t, "format")
			readEveryWay(t, data, format, config)
			readFileEveryWay(t, data, format, decode.File{Live: true}, config)
		}
	})
}

func FuzzCSV(f *testing.F) {
	for _, seed := range []string{"a,b,c\n1,\"x\"\"\n\",2.5\r\n", "\ufefftitle\nc;b;a\n1,5;x\";\n", "1,\"open\n", "\xff\xfe1\x00", "1,x,2\r3,y,4"} {
		f.Add(seed, uint8(200))
	}
	f.Fuzz(func(t *testing.T, data string, limit uint8) {
		config := configOf("a int, b text, c decimal")
		config.MaxRecordSize, config.KeepRaw = int(limit)+1, true
		readEveryWay(t, data, CSV, config)
	})
}
