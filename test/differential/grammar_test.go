package differential

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
)

// A sort is a type, or a narrower class of values that keeps a call from failing. In a rule, $x stands for any expression of
// the sort x. After " => " comes DuckDB's spelling, if it needs another, in which $1 is the first operand.
//
//	i INT    m DECIMAL    f DOUBLE    s TEXT    b BOOLEAN    t TIMESTAMP    d DATE
//	n a small INT    p one above zero    v an INTERVAL    u a unit    r a regular expression
var leaves = map[byte][]string{
	'i': {"i", "j", "i", "j", "0", "(-7)", "255"},
	'm': {"m", "m", "1.25", "(-0.5)"},
	'f': {"f", "g", "f", "g", "0.5e0"},
	's': {"s", "w", "s", "w", "''", "'a'", "'é b'"},
	'b': {"b", "b", "TRUE"},
	't': {"t", "z", "t", "z", "TIMESTAMP '2024-01-31 23:59:59.5'"},
	'd': {"d", "d", "DATE '2024-02-29'"},
	'n': {"(i % 5)", "(j % 13)", "2", "(-1)"},
	'p': {"(abs(j % 5) + 1)", "1", "3"},
	'v': {"INTERVAL '1' MONTH", "INTERVAL '2' YEAR", "INTERVAL '90' MINUTE", "INTERVAL '1 month 2 days'", "INTERVAL '3 days'", "INTERVAL '01:02:03'"},
	'u': {"'year'", "'quarter'", "'month'", "'week'", "'day'", "'hour'", "'minute'", "'second'", "'millisecond'"},
	'r': {"'a'", "'^[a-c]+'", `'\d+$'`, "'(b|é).'", "'B'"},
}

var rules = map[byte]string{
	'i': `($i + $i); ($i - $i); ($i * $n); ($i / $p) => ($1 // $2); ($i % $p); div($i, $p) => ($1 // $2); abs($i); sign($i); (- $i)
		($i & $i); ($i | $i); xor($i, $i); (~ $i); (abs($i) << $p) => (abs($1)::BIGINT << $2); ($i >> $p); bit_count($i) => bit_count($1::BIGINT); gcd($i, $i); lcm($n, $n)
		greatest($i, $i); least($i, $i); coalesce($i, $i); ifnull($i, $i); nullif($i, $i); if($b, $i, $i); CASE WHEN $b THEN $i END
		length($s); octet_length($s) => strlen($1); ascii($s); strpos($s, $s); instr($s, $s); position($s IN $s)
		regexp_count($s, $r) => len(regexp_extract_all($1, $2)); CAST($m AS INT) => CAST(trunc($1) AS BIGINT); CAST($b AS INT)
		year($t); quarter($t); month($d); week($t); day($t); hour($t); minute($t); second($t); dayofweek($d); dayofyear($t); dayofmonth($d)
		extract(isodow FROM $t); extract(isoyear FROM $d); extract(millisecond FROM $t); ($d - $d)
		(date_diff($u, $t, $t) % 100000); date_diff('month', $d, $d); (timestampdiff($u, $t, $t) % 100000) => (date_sub($1, $2, $3) % 100000)
		year(age($t, $t)); month(age($t, $t)); day(age($t, $t)); hour(age($t, $t)); (epoch_us($t) % 1000003)`,
	'm': `($m + $m); ($m - $i); ($m * $n); abs($m); round($m, 1); trunc($m); floor($m); ceil($m); coalesce($m, $m); greatest($m, $m)`,
	'f': `($f + $f); ($f - $m); ($f * $n); ($f / $p); abs($f); sqrt(abs($f)); cbrt($f); ($p ^ $n); power($f, 2); exp($n); ln($p); log($p); log2($p)
		sin($f); cos($f); tan($n); cot($p); atan($f); atan2($f, $p); asin(sin($n)); acos(cos($n)); sinh($n); cosh($n); tanh($f); asinh($f); acosh($p)
		atanh($n / 20e0); degrees($f); radians($f); pi(); CAST($i AS DOUBLE); least($f, $f); (z - t) => epoch(z - t)
		extract(epoch FROM t - z)`,
	's': `($s || $s); concat($s, $i); concat_ws($s, $s, $i, $s); lower($s); upper($s); trim($s); ltrim($s, 'a '); rtrim($s, 'b1'); reverse($s)
		substr($s, $p, $p); left($s, $n); right($s, $n); replace($s, $s, $s); repeat($s, $n); translate($s, 'abé', 'X_')
		lpad($s, $n, 'é-') => lpad($1, $2::INT, 'é-'); rpad($s, $n, 'xy') => rpad($1, $2::INT, 'xy'); chr(200 + $p) => chr((200 + $1)::INT)
		split_part($s, ' ', $p); md5($s); sha1($s); sha256($s); to_hex(abs($i)) => lower(to_hex(abs($1))); to_base64($s) => to_base64(encode($1))
		from_base64(to_base64($s)) => $1; url_encode($s); url_decode(url_encode($s)); format('%s/%s', $s, $i) => concat($1, '/', $2)
		regexp_replace($s, $r, '<\0>', 'g'); regexp_substr($s, $r) => nullif(regexp_extract($1, $2), ''); CAST($i AS TEXT); CAST($d AS TEXT)
		dayname($d); monthname($t); strftime($t, '%Y-%m-%dT%H:%M:%S.%f %j %a %b %I%p'); strftime($d, '%-d %B %y, %A %u %w %U %W %V %G %%')
		to_char($t, 'YYYY-MM-DD HH24:MI:SS.MS Dy Mon IW') => strftime($1, '%Y-%m-%d %H:%M:%S.%g %a %b %V')`,
	'b': `($b AND $b); ($b OR $b); (NOT $b); ($i < $i); ($i = $m); ($s <= $s); ($t > $t); ($d >= $t); ($d = $d); ($i BETWEEN $i AND $i)
		($i IN ($i, $i)); ($s IS NULL); ($i IS DISTINCT FROM $i); ($s LIKE '%a_%'); ($s ILIKE 'A%'); starts_with($s, $s); ends_with($s, $s); contains($s, $s)
		($s ~ $r) => regexp_matches($1, $2); ($s !~ $r) => (NOT regexp_matches($1, $2)); ($s ~* $r) => regexp_matches($1, $2, 'i')
		($s !~* $r) => (NOT regexp_matches($1, $2, 'i')); isfinite($f); (age($t, $t) > $v); ($v * $n < $v)`,
	't': `($t + $v); ($t - $v); ($d + $v); ($t + $v * $n); date_add($t, $v); date_trunc($u, $t); CAST($d AS TIMESTAMP); greatest($t, $t)
		timestampadd(MONTH, $n, $t) => ($2 + to_months($1::INT)); time_bucket(INTERVAL '7' MINUTE, $t); time_bucket(INTERVAL '2' WEEK, $t)
		time_bucket(INTERVAL '5' MONTH, $t); date_bin(INTERVAL '5' HOUR, $t, $t) => time_bucket(INTERVAL '5' HOUR, $1, $2); epoch_ms($i)
		make_timestamp(2000 + $n, $p, $p, $p, $p, 1.5); from_unixtime($i) => make_timestamp($1::BIGINT * 1000000)
		strptime(strftime($t, '%d/%m/%Y %H.%M'), '%d/%m/%Y %H.%M'); (TIMESTAMP '2026-01-31' + age($t, $t))`,
	'd': `($d + $n) => ($1 + $2::INT); ($d - $n) => ($1 - $2::INT); CAST($t AS DATE); last_day($t); make_date(1999 + $n, $p, $p); least($d, $d)
		time_bucket(INTERVAL '3' MONTH, $d); CAST(CAST($d AS TEXT) AS DATE)`,
}

// aggregates are rules too, by the sort of their result.
var aggregates = map[byte]string{
	'i': `count($s); count(DISTINCT $i); sum($i); min($i); max($i); bit_and($i); bit_or($i); bit_xor($i); regr_count($f, $f)
		count_if($b) => count(nullif($1, FALSE)); quantile_disc($i, 0.5); percentile_disc(0.25) WITHIN GROUP (ORDER BY $i) => quantile_disc($1, 0.25)`,
	'm': `sum($m); max($m)`,
	'f': `avg($f); sum($f); var_pop($i); stddev($i); median($f); quantile_cont($f, 0.3); covar_pop($i, $i); covar_samp($i, $i)
		regr_avgx($f, $f); regr_avgy($f, $f); regr_sxx($i, $i); regr_syy($i, $i); regr_sxy($i, $i); regr_r2($i, $i)
		corr($i, $i) => nullif(corr($1, $2) FRAME, 'NaN'); regr_slope($i, $i) => nullif(regr_slope($1, $2) FRAME, 'NaN')
		regr_intercept($i, $i) => nullif(regr_intercept($1, $2) FRAME, 'NaN')`,
	's': `min($s); string_agg($s, '|'); any_value($s); first_value($s); last_value($s)`,
	'b': `bool_and($b); bool_or($b)`,
	'd': `max($d); quantile_disc($d, 0.75)`,
}

// expr is an expression in both dialects.
type expr struct {
	sort         byte
	ours, theirs string
}

var operand = regexp.MustCompile(`\$[a-z]`)

func split(rules string) []string { return regexp.MustCompile(`; |\n\s*`).Split(rules, -1) }

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func generate(random *rand.Rand, sort byte, depth int) expr {
	if depth == 0 || rules[sort] == "" || random.IntN(4) == 0 {
		leaf := pick(random, leaves[sort]...)
		return expr{sort, leaf, leaf}
	}
	return expand(random, sort, pick(random, split(rules[sort])...), depth-1)
}

func expand(random *rand.Rand, sort byte, rule string, depth int) expr {
	ours, theirs, differs := strings.Cut(rule, " => ")
	count := 0
	number := func(string) string { count++; return fmt.Sprint("$", count) }
	if !differs {
		theirs = operand.ReplaceAllStringFunc(ours, number)
	}
	count = 0
	var theirOperands []string
	ours = operand.ReplaceAllStringFunc(ours, func(name string) string {
		e := generate(random, name[1], depth)
		theirOperands = append(theirOperands, number(name), e.theirs)
		return e.ours
	})
	return expr{sort, ours, strings.NewReplacer(theirOperands...).Replace(theirs)}
}

const columns = "(id BIGINT, i BIGINT, j BIGINT, m DECIMAL(9,2), f DOUBLE, g DOUBLE, s TEXT, w TEXT, b BOOLEAN, t TIMESTAMP, z TIMESTAMP, d DATE)"

// randomRows returns the rows for VALUES, with NULLs and ends of months among them.
func randomRows(random *rand.Rand, count int) string {
	whole := func() string { return fmt.Sprint(random.IntN(pick(random, 4, 2000)) - pick(random, 0, 1, 1000)) }
	fraction := func() string { return fmt.Sprintf("%.2f", random.NormFloat64()*20) }
	text := func() string {
		return pick(random, "''", "'a'", "'abc 12'", "' Ab é1'", "'b%_ a'", "'日本 bé'", "'aaa'")
	}
	day := func() string {
		return fmt.Sprint(pick(random, 1969, 1999, 2000, 2023, 2024), "-", pick(random, "01-01", "01-31", "02-28", "03-01", "03-30", "07-15", "12-31"))
	}
	moment := func() string {
		return "'" + day() + " " + pick(random, "00:00:00", "23:59:59.999999", "12:30:07.25", "09:05:00") + "'"
	}
	rows := make([]string, count)
	for id := range rows {
		values := []string{whole(), whole(), fraction(), fraction(), fraction(), text(), text(), pick(random, "TRUE", "FALSE"), moment(), moment(), "'" + day() + "'"}
		for i := range values {
			if random.IntN(10) == 0 {
				values[i] = "NULL"
			}
		}
		rows[id] = fmt.Sprintf("(%d, %s)", id, strings.Join(values, ", "))
	}
	return strings.Join(rows, ", ")
}
