package pgcatalog

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/internal/app/server/postgres/pgsql"
	"github.com/streamsql/streamsql/internal/app/server/postgres/pgvalue"
	"github.com/streamsql/streamsql/internal/sql/ast"
)

// function is one of those, or an operator. It passes over any arguments that it has no use for.
type function struct {
	least  int // arguments
	takes  []pgvalue.OID
	gives  pgvalue.OID
	typeOf func(args []bound) pgvalue.OID // in place of gives
	call   func(r *run, args []any) any

	isLax     bool // it is called with NULL too
	givesRows bool // as an array
	isOwn     bool // the engine lacks it, so a call of it makes a query this package's
}

var functions = map[string]function{}

// define adds a function under each of some names.
func define(names string, f function) {
	for name := range strings.FieldsSeq(names) {
		functions[name] = f
	}
}

func plain(least int, gives pgvalue.OID, call func(args []any) any) function {
	return function{least: least, gives: gives, call: func(_ *run, args []any) any { return call(args) }}
}

func (f function) lax() function {
	f.isLax = true
	return f
}

func (f function) typed(typeOf func([]bound) pgvalue.OID) function {
	f.typeOf = typeOf
	return f
}

func (f function) set() function {
	f.givesRows = true
	return f
}

func firstElement(args []bound) pgvalue.OID { return elementOf(args[0].oid) }

func init() {
	defineOperators()
	defineText()
	defineArrays()
	defineSession()
	defineLookUps()
}

func defineOperators() {
	for names, accepted := range map[string][]int{"=": {0}, "<> !=": {-1, 1}, "<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}} {
		define(names, plain(2, boolean, func(a []any) any { return slices.Contains(accepted, compare(a[0], a[1])) }).
			typed(func(args []bound) pgvalue.OID { commonType(args); return boolean }))
	}
	divisor := func(n int64) int64 {
		if n == 0 {
			fail(pgsql.DivisionByZero, "division by zero")
		}
		return n
	}
	for name, apply := range map[string]func(a, b int64) int64{
		"+": func(a, b int64) int64 { return a + b }, "-": func(a, b int64) int64 { return a - b }, "*": func(a, b int64) int64 { return a * b },
		"/": func(a, b int64) int64 { return a / divisor(b) }, "%": func(a, b int64) int64 { return a % divisor(b) },
		"&": func(a, b int64) int64 { return a & b }, "|": func(a, b int64) int64 { return a | b },
		"<<": func(a, b int64) int64 { return a << uint64(b) }, ">>": func(a, b int64) int64 { return a >> uint64(b) },
	} {
		define(name, plain(2, 0, func(a []any) any { return apply(whole(a[0]), whole(a[1])) }).typed(func(args []bound) pgvalue.OID {
			if commonType(args) == int8 || args[1].oid == int8 {
				return int8
			}
			return int4
		}))
	}
	define("not", plain(1, boolean, func(a []any) any { return !toBool(a[0]) }))
	define("is", plain(2, boolean, func(a []any) any { return compare(a[0], a[1]) == 0 }).lax())
	define("coalesce", plain(1, 0, func(a []any) any {
		return a[max(0, slices.IndexFunc(a, func(v any) bool { return v != nil }))]
	}).lax().typed(commonType))
	define("nullif", plain(2, 0, func(a []any) any { return when(compare(a[0], a[1]) != 0, a[0]) }).lax().typed(commonType))
	define("||", plain(2, 0, func(a []any) any {
		if left, ok := a[0].([]any); ok {
			return slices.Concat(left, asArray(a[1]))
		}
		return toText(a[0]) + toText(a[1])
	}).typed(func(args []bound) pgvalue.OID {
		if firstElement(args) != 0 {
			return args[0].oid
		}
		return text
	}))
}

func whole(value any) int64 {
	if f, ok := value.(float64); ok && f != float64(int64(f)) {
		fail(pgsql.Unsupported, "arithmetic on the catalog takes only whole numbers")
	}
	return toInt(value)
}

// when returns a value, or NULL if a condition fails.
func when(condition bool, value any) any {
	if condition {
		return value
	}
	return nil
}

func asArray(value any) []any {
	if array, ok := value.([]any); ok {
		return array
	}
	return []any{value}
}

func (r *run) compiled(pattern string) *regexp.Regexp {
	if r.patterns[pattern] == nil {
		const longest = 1 << 12
		compiled, err := regexp.Compile("(?s)" + pattern[:min(len(pattern), longest)])
		if r.spend(1000, 1<<16+1000*len(pattern)); err != nil || len(pattern) > longest {
			fail(pgsql.BadPattern, "%s is no regular expression of up to %d bytes", pgsql.Quote(pattern), longest)
		}
		r.patterns[pattern] = compiled
	}
	return r.patterns[pattern]
}

func (r *run) matches(pattern, subject string) bool {
	r.spend(len(pattern)*len(subject)/64, 0)
	return r.compiled(pattern).MatchString(subject)
}

// likePattern returns the regular expression for the arguments of LIKE.
func likePattern(args []any) string {
	pattern, escape, isEscaped := []byte("^"), `\`, false
	if len(args) > 2 {
		escape = toText(args[2])
	}
	for c := range strings.SplitSeq(toText(args[1]), "") {
		switch {
		case c == escape && !isEscaped:
			isEscaped = true
			continue
		case c == "%" && !isEscaped:
			pattern = append(pattern, ".*"...)
		case c == "_" && !isEscaped:
			pattern = append(pattern, '.')
		default:
			pattern = append(pattern, regexp.QuoteMeta(c)...)
		}
		isEscaped = false
	}
	return string(pattern) + "$"
}

var plainName = regexp.MustCompile(`^[a-z_][a-z0-9_]*$`)

func quoteName(name string) string {
	if plainName.MatchString(name) && !slices.Contains(reserved, name) && !slices.Contains(bareFunctions, name) {
		return name
	}
	return ast.Quoted(name)
}

// nameParts reads one that may have a schema before it.
func nameParts(name string) (parts []string) {
	words := pgsql.Scan(name)
	for more := true; more; more = words.Accept(".") {
		if !words.IsName() {
			fail(pgsql.BadText, "%s is not a name", pgsql.Quote(name))
		}
		parts = append(parts, words.Name())
	}
	return parts
}

func checkLength(length int) {
	if length > longestValue {
		fail(pgsql.OverLimit, "in a query on the catalog, a value can have up to %d bytes", longestValue)
	}
}

// joined leaves NULL out.
func joined(values []any, separator string) string {
	checkLength(len(values) * len(separator))
	return strings.Join(mapped(slices.DeleteFunc(slices.Clone(values), func(v any) bool { return v == nil }), toText), separator)
}

func boxed[T any](values []T) []any { return mapped(values, func(v T) any { return v }) }

func defineText() {
	for _, names := range []string{"~", "!~", "~*", "!~*", "~~ like", "!~~", "ilike"} {
		define(names, function{least: 2, gives: boolean, call: func(r *run, a []any) any {
			pattern := toText(a[1])
			if strings.Contains(names, "~~") || names == "ilike" {
				pattern = likePattern(a)
			}
			if strings.HasSuffix(names, "*") || names == "ilike" {
				pattern = "(?i)" + pattern
			}
			return r.matches(pattern, toText(a[0])) != (names[0] == '!')
		}})
	}
	for name, apply := range map[string]func(string) string{"lower": strings.ToLower, "upper": strings.ToUpper, "quote_literal": pgsql.Literal, "quote_ident": quoteName} {
		define(name, plain(1, text, func(a []any) any { return apply(toText(a[0])) }))
	}
	for names, trim := range map[string]func(string, string) string{"trim btrim": strings.Trim, "ltrim": strings.TrimLeft, "rtrim": strings.TrimRight} {
		define(names, plain(1, text, func(a []any) any { return trim(toText(a[0]), toText(append(a, " ")[1])) }))
	}
	define("length char_length", plain(1, int4, func(a []any) any { return int64(utf8.RuneCountInString(toText(a[0]))) }))
	define("concat", plain(1, text, func(a []any) any { return joined(a, "") }).lax())
	define("replace", plain(3, text, func(a []any) any {
		if toText(a[1]) == "" {
			return toText(a[0])
		}
		return joined(boxed(strings.Split(toText(a[0]), toText(a[1]))), toText(a[2]))
	}))
	define("strpos", plain(2, int4, func(a []any) any {
		before, _, found := strings.Cut(toText(a[0]), toText(a[1]))
		return toInt(found) * int64(utf8.RuneCountInString(before)+1)
	}))
	define("split_part", plain(3, text, func(a []any) any {
		return toText(subscript(boxed(strings.Split(toText(a[0]), toText(a[1]))), toInt(a[2])))
	}))
	define("substr substring", plain(2, text, func(a []any) any {
		letters, from := []rune(toText(a[0])), toInt(a[1])-1
		within := func(n int64) int64 { return min(max(n, 0), int64(len(letters))) }
		return string(letters[within(from):max(within(from), within(from+toInt(append(a, int64(1<<40))[2])))])
	}))
	define("parse_ident", plain(1, texts, func(a []any) any { return boxed(nameParts(toText(a[0]))) }))
	define("json_build_object", plain(0, pgtype.JSONOID, func(a []any) any {
		object := map[string]any{}
		for i := 1; i < len(a); i += 2 {
			object[toText(a[i-1])] = a[i]
		}
		encoded, err := json.Marshal(object)
		return when(err == nil, string(encoded))
	}).lax())
}

// bounds returns the first and last index of an array.
func bounds(array any) (first, last int64) {
	if v, ok := array.(vector); ok {
		return 0, int64(len(v)) - 1
	}
	return 1, int64(len(toArray(array)))
}

func subscript(array any, index int64) any {
	if first, last := bounds(array); first <= index && index <= last {
		return toArray(array)[index-first]
	}
	return nil
}

func series(first, last, step int64) (all []any) {
	for n := first; step > 0 && n <= last || step < 0 && n >= last; n += step {
		all = append(all, n)
		checkLength(8 * len(all))
	}
	return all
}

func defineArrays() {
	indexOf := func(array, value any) int {
		return slices.IndexFunc(toArray(array), func(v any) bool { return compare(v, value) == 0 })
	}
	contains := func(r *run, array, values any) any {
		r.spend(len(toArray(array))*len(toArray(values)), 0)
		return !slices.ContainsFunc(toArray(values), func(v any) bool { return v == nil || indexOf(array, v) < 0 })
	}
	define("@>", function{least: 2, gives: boolean, call: func(r *run, a []any) any { return contains(r, toArray(a[0]), a[1]) }})
	define("<@", function{least: 2, gives: boolean, call: func(r *run, a []any) any { return contains(r, toArray(a[1]), a[0]) }})
	define("array", plain(0, 0, func(a []any) any { return a }).lax().typed(func(args []bound) pgvalue.OID { return arrayOf(commonType(args)) }))
	define("[]", plain(2, 0, func(a []any) any { return subscript(a[0], toInt(a[1])) }).typed(firstElement))
	define("cardinality", plain(1, int4, func(a []any) any { return int64(len(toArray(a[0]))) }))
	define("array_length", plain(2, int4, func(a []any) any { return when(len(toArray(a[0])) > 0, int64(len(toArray(a[0])))) }))
	define("array_lower", plain(2, int4, func(a []any) any { first, last := bounds(a[0]); return when(first <= last, first) }))
	define("array_upper", plain(2, int4, func(a []any) any { first, last := bounds(a[0]); return when(first <= last, last) }))
	define("array_position", plain(2, int4, func(a []any) any {
		first, _ := bounds(a[0])
		return when(indexOf(a[0], a[1]) >= 0, first+int64(indexOf(a[0], a[1])))
	}))
	define("array_remove", plain(2, 0, func(a []any) any {
		return when(a[0] != nil, slices.DeleteFunc(slices.Clone(toArray(a[0])), func(v any) bool { return compare(v, a[1]) == 0 }))
	}).lax().typed(func(args []bound) pgvalue.OID { return args[0].oid }))
	define("array_to_string", plain(2, text, func(a []any) any { return joined(toArray(a[0]), toText(a[1])) }))
	define("string_to_array", plain(2, texts, func(a []any) any { return boxed(strings.Split(toText(a[0]), toText(a[1]))) }))
	define("unnest", plain(1, 0, func(a []any) any { return toArray(a[0]) }).typed(firstElement).set())
	define("generate_series", plain(2, int4, func(a []any) any { return series(toInt(a[0]), toInt(a[1]), toInt(append(a, int64(1))[2])) }).set())
	define("generate_subscripts", plain(2, int4, func(a []any) any { first, last := bounds(a[0]); return series(first, last, 1) }).set())
	define("_pg_expandarray", plain(1, text, func(a []any) any {
		var all []any
		for i, value := range toArray(a[0]) {
			all = append(all, element{value, int64(i + 1)})
		}
		return all
	}).set())
	define(".", plain(2, int4, func(a []any) any {
		record, ok := a[0].(element)
		if !ok || a[1] != "x" && a[1] != "n" {
			fail(pgsql.UnknownColumn, "there is no field %s", pgsql.Quote(toText(a[1])))
		} else if a[1] == "x" {
			return record.x
		}
		return record.n
	}))
}
