package formats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/jsonl"
)

func surveyOf(text string, format *format.Format, mostRecords int) (*decode.Survey, *decode.Fault) {
	survey := decode.NewSurvey(types.Column{})
	survey.MostRecords = mostRecords
	return survey, survey.Add("s", fileOf(text, format.Reader()), decode.NewConfig(decode.Schema{}))
}

func inferredBy(survey *decode.Survey) (columns []types.Column) {
	for _, column := range survey.Columns() {
		columns = append(columns, column.Column)
	}
	return columns
}

// configFrom returns the config with which a run reads what a survey has found.
func configFrom(survey *decode.Survey) setup {
	config := setup{Config: decode.NewConfig(decode.Schema{Name: "s", Time: -1, Op: -1, Inferred: true, Sampled: survey.IsPartial()})}
	config.BlockSize = 4 << 10
	for _, column := range survey.Columns() {
		config.Fields = append(config.Fields, decode.Field{Column: column.Column, Used: true, Untyped: column.Untyped})
	}
	return config
}

func TestInferredColumns(t *testing.T) {
	for _, c := range []struct{ text, want string }{
		{"a\n9223372036854775807\n-1", "[{a INT}]"},
		{"a\n9223372036854775808", "[{a TEXT}]"},
		{"a\n0\n-0.5\n+1.5\nNaN", "[{a DOUBLE}]"},
		{"a\n1.0", "[{a DOUBLE}]"},
		{"a\n0.10000000000000001\n0.30000000000000004", "[{a DOUBLE}]"},
		{"a\n0.10000000000000004001\n2", "[{a DECIMAL}]"},
		{"a\n9.000000000000000222e-01", "[{a DOUBLE}]"},
		{"a,b,c\n+300,\"12,50,000\",192.168.100.101", "[{a INT} {b INT} {c TEXT}]"},
		{"a\n1e-999", "[{a TEXT}]"},
		{"a\nNan\nInf", "[{a TEXT}]"},
		{"a\n555 123 456", "[{a TEXT}]"},
		{"a\n-007", "[{a TEXT}]"},
		{"y,n\n1,0", "[{y INT} {n INT}]"},
		{"007,x\n", "[{column1 TEXT} {column2 TEXT}]"},
		{"\xff\xfea\x00\n\x001\x00", "[{a INT}]"},
		{"a|b\r1|x\r", "[{a INT} {b TEXT}]"},
		{"a,b\n\"1\",\"x;\ny\"\n", "[{a INT} {b TEXT}]"},
		{"a;b\n1,5;2,5\n", "[{a DOUBLE} {b DOUBLE}]"},
		{"a\n" + strings.Repeat("1\n", 100_000) + "x\n", "[{a TEXT}]"},
		{" \n\n", "[]"},

		{"a,b,c,d\nNA,n/a,-,null\n1,2.5,true,2026-01-01", "[{a INT} {b DOUBLE} {c BOOLEAN} {d TIMESTAMP}]"},
		{"country\nNA\nUS", "[{country TEXT}]"},
		{"a\n#DIV/0!\n1", "[{a INT}]"},
		{"a\tb\n12,500\t1.250\n1,250,000\t2", "[{a INT} {b DOUBLE}]"},
		{"a;b\n1.250;2,5\n7;3", "[{a INT} {b DOUBLE}]"},
		{"a\n1.250\n2.375", "[{a DOUBLE}]"},
		{"a,b,c\n01/02/2026,01/02/2026,3 Feb 2026\n13/02/2026,02/03/2026,4 Feb 2026", "[{a TIMESTAMP} {b TEXT} {c TIMESTAMP}]"},

		{",a,a,A,\n1,2,3,4,\n", "[{column1 INT} {a INT} {column3 INT} {A INT}]"},
		{"a,b,\n1,2,\n3,4,x\n", "[{a INT} {b INT} {column3 TEXT}]"},
		{"column2,\n1,2\n", "[{column2 INT} {column2_ INT}]"},
		{"a,b\n1,2,\n3,4,\n", "[{a INT} {b INT}]"},
		{"1,2,\n3,4,\n", "[{column1 INT} {column2 INT}]"},
		{"#,name\n1,ann\n", "[{# INT} {name TEXT}]"},
		{"# a,b\n1,2\n", "[{column1 INT} {column2 INT}]"},
		{"#a,b\nc,d\n1,2\n", "[{c INT} {d INT}]"},
		{"Sales,,\n,,\nMade,2026-01-05,\na,b,c\n1,2,3\n", "[{a INT} {b INT} {c INT}]"},
		{"Made by,ann\nRows,2\n\nday,price\n2026-01-01,2\n", "[{day TIMESTAMP} {price INT}]"},
		{"Who,,What,\na,b,c,d\nx,1,y,2\n", "[{a TEXT} {b INT} {c TEXT} {d INT}]"},
		{"Towns\nname,land\nLyon,France\n", "[{name TEXT} {land TEXT}]"},
		{"Counts\n\nn\n1\n", "[{n INT}]"},
		{"sep=|\na,b|c\nx,y|1\n", "[{a,b TEXT} {c INT}]"},
		{"land,2019,2020\nPeru,5,6\n", "[{land TEXT} {2019 INT} {2020 INT}]"},
		{"ann,2019,2020\nbob,2018,2021\n", "[{column1 TEXT} {column2 INT} {column3 INT}]"},
		{",0,1\n0,10,20\n", "[{column1 INT} {0 INT} {1 INT}]"},
		{"Year,1,2,Total\n2025,5,6,11\n", "[{Year INT} {1 INT} {2 INT} {Total INT}]"},
		{"land,2026-01-01,2026-02-01\nPeru,5,6\n", "[{land TEXT} {2026-01-01 INT} {2026-02-01 INT}]"},
		{"Made,2026-01-01\nitem,qty\ntea,2\n", "[{item TEXT} {qty INT}]"},
		{"\"x\",\"y\"\n\"r1\",1.5,2\n", "[{column1 TEXT} {x DOUBLE} {y INT}]"},
		{"Sales in March\nitem;qty\ntea;2\n", "[{item TEXT} {qty INT}]"},
		{"id,text\n1,\"a; b\nc; d\"\n2,\"e; f\ng; h\"\n", "[{id INT} {text TEXT}]"},
		{"id,text\n" + strings.Repeat("1,\"Dear Ann,\n\n"+strings.Repeat("we came, we saw, we left\n", 30)+"\"\n", 20), "[{id INT} {text TEXT}]"},
		{strings.Repeat("# a remark, of some length, that is made again and again\n", 25_000) + "a,b\n1,2\n", "[{a INT} {b INT}]"},
		{"a,b\r\r\n1,x\r\r\n", "[{a INT} {b TEXT}]"},
		{"a, b\n1, x\n", "[{a INT} {b TEXT}]"},
		{"a,b\n1,x\na,b\n2,y\n", "[{a INT} {b TEXT}]"},
	} {
		survey, fault := surveyOf(c.text, CSV, 0)
		if got := fmt.Sprint(inferredBy(survey)); got != c.want || fault != nil {
			t.Errorf("%.40q: got %s, %v; want %s", c.text, got, fault, c.want)
		}
	}
}

// Finding the header must not cost a record.
func TestInferenceKeepsEveryRecord(t *testing.T) {
	for text, want := range map[string]int{
		"1,,\n2,3,4\n5,6,7\n":                                   3,
		"tea,,\ncake,3,4\n":                                     1, // Its first line could as well be a header.
		"#ff0000,255\n#00ff00,128\n":                            2,
		"#ff0000,255\nblue,3\n":                                 2,
		"a,b,\nx,y,z\np,q,r\n":                                  2,
		"a,b\nx,NA\n\ny,NA\nz,3\n":                              3,
		"a,b\n1,2\n\nc,d\n3,4\n":                                3,
		"name\nann\nbob\ncy\nAC|DC\n":                           4,
		"genres\nAction|Comedy\nDrama|War\n":                    2,
		"name,room\nann,B2\nbob,A1\n\ncy,C3\ndee,101\neve,D4\n": 5,
		"ann,1,2\nbob,5,7\n":                                    2,
		"tag\n#one\n#two\n":                                     2,
		"name,note\nann,\nbob,\ncy,1\n":                         3,
	} {
		if survey, fault := surveyOf(text, CSV, 0); survey.Records != want || fault != nil {
			t.Errorf("%q has %d records, not %d: %v", text, want, survey.Records, fault)
		}
	}
}

func TestALineThatMayBeTheHeaderIsNotPassedOver(t *testing.T) {
	for _, text := range []string{"name,,\nann,x,y\nbob,z,w\n", "code,name\n\nA1,ann\n7,cy\n", "#name,town\nann,Lyon\n"} {
		if _, fault := surveyOf(text, CSV, 0); fault == nil || !strings.Contains(fault.Hint, "header = true") {
			t.Errorf("%q gives %v", text, fault)
		}
	}
}

func isGood(line string) bool {
	return !strings.Contains(line, " bad: ") && !strings.Contains(line, " fault: ")
}

// A sample may be trusted if a run reads all records by its columns. They must then be those of a full survey.
func TestSampleIsRightOrRefusesARecord(t *testing.T) {
	values := []string{
		"", "1", "-7", "0", "007", "+5", "2.5", "1.0", "1.250", "1e3", "NaN", "NA", "-", "null", "true", "yes", "x", "12345678901234567", "0.12345678901234567890",
		"2026-01-01", "13/01/2026", "02/01/2026", "12,500", "1,250,000", "1.250.000", "+4930123", "10.6666666666666667", "2,5", " 4", "1 234", "#REF!",
	}
	rapid.Check(t, func(t *rapid.T) {
		isJSON, few := rapid.Bool().Draw(t, "JSON"), rapid.SliceOfN(rapid.SampledFrom(values), 1, 3).Draw(t, "values")
		format, text := TSV, "id\tv\n"
		if isJSON {
			format, text = JSON, ""
		}
		for _, value := range rapid.SliceOfN(rapid.SampledFrom(few), 2, 6).Draw(t, "column") {
			if !isJSON {
				text += "1\t" + value + "\n"
				continue
			}
			if !jsonl.IsObject([]byte(`{"v":`+value+"}")) || rapid.IntRange(0, 5).Draw(t, "quoted") == 0 {
				value = `"` + value + `"`
			}
			text += fmt.Sprintf(`{"id":1,"%s":%s}`+"\n", rapid.SampledFrom([]string{"v", "v", "v", "V"}).Draw(t, "key"), value)
		}
		sample, _ := surveyOf(text, format, 1)
		whole, _ := surveyOf(text, format, 0)
		got, want := readEveryWay(t, text, format, configFrom(sample)), readEveryWay(t, text, format, configFrom(whole))
		if !slices.ContainsFunc(got, func(line string) bool { return !isGood(line) }) && (!slices.Equal(got, want) || !slices.Equal(inferredBy(sample), inferredBy(whole))) {
			t.Fatalf("%q gives %v %q, but in full %v %q", text, inferredBy(sample), got, inferredBy(whole), want)
		}
		for _, line := range want {
			if !isGood(line) && !strings.Contains(line, "decimal_separator") && !strings.Contains(line, "#REF!") {
				t.Fatalf("%q as %v has the row %s", text, inferredBy(whole), line)
			}
		}
	})
}

// FuzzSurvey checks that a run finds the records that its columns were inferred from.
func FuzzSurvey(f *testing.F) {
	for _, seed := range []string{"a,b\n1,x\n", "tea;2,5\n", "1\t2\n", `{"a":1,"b.c":"x"}`, `[{"a":true},{"a":null}]`, ",a\n1,\"\"\n", "T\n#c\n\na,b,\n1,2,", `{"r":[{"a":1}]}`} {
		f.Add(seed, strings.Contains(seed, "{"))
	}
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		format := CSV
		if isJSON {
			format = JSON
		}
		survey, fault := surveyOf(text, format, 0)
		if fault != nil || len(survey.Columns()) == 0 {
			return
		}
		if found := readEveryWay(t, text, format, configFrom(survey)); len(found) < survey.Records {
			t.Errorf("%v came from %d records, but read %q", inferredBy(survey), survey.Records, found)
		}
	})
}
