package scalar

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

func TestWrongCallsShowTheMend(t *testing.T) {
	checkExamples(t, []example{
		{"lengt", of("a"), "!did you mean length?"},
		{"substr", of("a"), "!substr does not take (TEXT)\nhint: write substr(TEXT, INT[, INT])"},
		{"concat", of(), "!write concat(value, …)"},
		{"like", of(1, "a"), "!cannot apply LIKE to INT and TEXT\nhint: write TEXT LIKE TEXT"},
		{"%", of(true, 1), "!write INT % INT or number % number"},
	})
}

func TestSafeDependsOnConstants(t *testing.T) {
	number, text := Arg{Type: types.Int}, Arg{Type: types.Text}
	for _, test := range []struct {
		name string
		args []any
		want bool
	}{
		{"%", of(number, 10), true},
		{"%", of(number, number), false},
		{"/", of(number, -1), false},
		{"like", of(text, "a%"), true},
		{"like", of(text, text), false},
		{"regexp_extract", of(text, "(a)", 1), true},
		{"regexp_extract", of(text, "(a)", number), false},
		{"split_part", of(text, "/", 1), true},
	} {
		if f, err := Resolve(test.name, constants(test.args)); err != nil || f.Safe != test.want {
			t.Errorf("%s%v: got %+v, %v", test.name, test.args, f, err)
		}
	}
}

// awkward holds, for each of several types, values at the edges of what functions accept.
var awkward = [][]Arg{
	constants(of(0, 1, -1, 2, -3, math.MaxInt64, math.MinInt64)),
	constants(of(dec("0.00"), dec("-1.50"), dec("92233720368547758.07"), dec("-123456789012345678901234567890.12"))),
	constants(of(0.0, 0.5, -2.0, math.MaxFloat64, 5e-324, math.Inf(-1), math.NaN())),
	constants(of("", "a", "é\xff", `\`, "(a)|%", "g", "hour", "month", "HH:mm", "ss.SS", "$.a", `{"a":1}`, "%2$5s%L", "%-d%%%y", "FMDDth Mon", "990.09", "10.0.0.1", "::/0", "+14:00", "-03:00")),
	constants(of(at("0001-01-01"), at("1969-12-31 23:59:59.9"), at("1970-01-01"), at("1970-01-01 00:01"), at("9999-12-31 23:59:59.999999"))),
	constants(of(typed(types.Date, "0001-01-01"), typed(types.Date, "2024-02-29"), typed(types.Date, "9999-12-31"))),
	constants(of(typed(types.Months, "0 months"), typed(types.Months, "1 month -1 us"), typed(types.Months, "-10000 years -400 days"))),
	constants(of(span("0s"), span("-1us"), span("9223372036854775807us"), span("-9223372036854775808us"))),
	constants(of(typed(types.Array(types.Int), "[]"), typed(types.Array(types.Int), "[2,null,-3,2]"), typed(types.Array(types.Int), "[null]"))),
	constants(of(typed(types.Array(types.Array(types.Text)), `[["a",""],null,[]]`), typed(types.Array(types.Array(types.Text)), "[]"))),
	constants(of(typed(types.Map(types.Text, types.Double), "{}"), typed(types.Map(types.Text, types.Double), `{"a":0.5,"":null}`))),
	constants(of(typed(types.JSON, "null"), typed(types.JSON, "-1.5"), typed(types.JSON, `["a",{},[1]]`), typed(types.JSON, `{"a":{"g":null},"hour":[]}`))),
}

// Every form is called with a mix of constant and varying arguments. A Safe call must not fail, a
// result must be a proper value of its type, and no call may be affected by an earlier one.
func TestEveryFormKeepsItsPromises(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for _, name := range slices.Sorted(maps.Keys(formsByName())) {
		for _, form := range formsByName()[name] {
			for range 60 {
				checkPromises(t, random, name, form)
			}
		}
	}
}

func checkPromises(t *testing.T, random *rand.Rand, name string, form *form) {
	var args []Arg
	var choices [][]Arg
	for _, p := range form.takes[:len(form.takes)-random.IntN(form.optional+1)] {
		var values []Arg
		for fits := false; !fits; _, fits = p.fit(Arg{Type: values[0].Type}, false) {
			values = awkward[random.IntN(len(awkward))]
		}
		arg := Arg{Type: values[0].Type}
		if random.IntN(2) == 0 {
			arg = values[random.IntN(len(values))]
			values = []Arg{arg}
		}
		args, choices = append(args, arg), append(choices, values)
	}
	f, err := Resolve(name, args)
	if err != nil {
		return
	}
	used := f.New()
	for range 10 {
		for i, values := range choices {
			args[i] = values[random.IntN(len(values))]
		}
		values, err := castArgs(f, args)
		if err != nil && slices.Contains(f.Params, types.Months) {
			continue // The longest fixed intervals do not fit.
		} else if err != nil && slices.ContainsFunc(f.Params, types.Type.IsNested) {
			continue // Not all text spells a nested value, or an element of one.
		}
		if err != nil {
			t.Fatal(err)
		}
		want, wantErr := f.New()(values)
		got, err := used(values)
		if got != want || (err == nil) != (wantErr == nil) || err != nil && f.Safe {
			t.Fatalf("%+v on %v gives %v, %v; a fresh call gives %v, %v", f, values, got, err, want, wantErr)
		}
		if err != nil {
			continue
		}
		if again, _ := convert.Parse(f.Result, spell(f.Result, got)); again != got && got != types.Null() && !losesInText(f.Result, got) {
			t.Fatalf("%+v on %v gives the malformed %v", f, values, got)
		}
	}
}

// losesInText reports whether the text of a nested value may not read back: for bytes that are not UTF-8, or a null of JSON beside SQL's.
func losesInText(t types.Type, v types.Value) bool {
	return t.IsNested() && strings.Contains(spell(t, v), `\ufffd`) || t.Parts() != nil && strings.Contains(t.String(), "JSON")
}

func FuzzTextArguments(f *testing.F) {
	f.Add("http://a/b?c=%41", "c", `\1`)
	f.Add(`{"a":[1]}`, `$."a"[0]`, "g")
	f.Add("2026", "yyyy['T']", "!")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		for name := range formsByName() {
			for _, values := range [][]any{{a}, {a, b}, {a, b, c}, {a, b, c, "g"}, {a, b, len(c)}, {at("2026-01-01"), b}} {
				args := constants(values)
				if f, err := Resolve(name, args); err == nil && f.Safe {
					if cast, err := castArgs(f, args); err == nil {
						if _, err := apply(f, cast...); err != nil {
							t.Errorf("%s%q is Safe, but: %v", name, values, err)
						}
					}
				} else {
					evaluate(name, values...)
				}
			}
		}
	})
}

const itemURL = "https://www.example.com/shop/lamps/desk/item.htm?query=1&page=123456"

var frequentCalls = []example{
	{name: "date_format", args: of(at("2026-01-01 10:00"), "yyyy-MM-dd")},
	{name: "hour", args: of(at("2026-01-01 10:00"))},
	{name: "length", args: of(itemURL)},
	{name: "replace", args: of(itemURL, "c", "")},
	{name: "lower", args: of("Facebook")},
	{name: "split_part", args: of(itemURL, "/", 5)},
	{name: "regexp_extract", args: of(itemURL, "(&|^)page=([^&]*)", 2)},
	{name: "ilike", args: of(itemURL, "%LAMP_/%")},
	{name: "url_param", args: of(itemURL, "page")},
	{name: "*", args: of(dec("0.908"), 1234567)},
	{name: "round", args: of(1234.5678, 2)},
}

// prepared returns a function that makes the call once more.
func prepared(t testing.TB, e example) func() {
	args := constants(e.args)
	f, err := Resolve(e.name, args)
	if err != nil {
		t.Fatal(err)
	}
	values, _ := castArgs(f, args)
	run := f.New()
	return func() { _, _ = run(values) }
}

func TestFrequentCallsDoNotAllocate(t *testing.T) {
	for _, e := range frequentCalls {
		if count := testing.AllocsPerRun(1000, prepared(t, e)); count > 0 {
			t.Errorf("%s allocates %v times for each row", e.name, count)
		}
	}
}

func BenchmarkFrequentCalls(b *testing.B) {
	for _, e := range frequentCalls {
		b.Run(e.name, func(b *testing.B) {
			for run := prepared(b, e); b.Loop(); {
				run()
			}
		})
	}
}
