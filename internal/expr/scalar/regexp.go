package scalar

import (
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/expr/scalar/internal/search"
)

func regexpForms() []form {
	return []form{
		{
			names: "regexp_like", takes: takes(aText, aText, aText), optional: 1, gives: types.Bool, safe: true,
			prepare: withCompiled(1, 2, compileRegexp, (*regexpCall).like),
		},
		matching("~", "", true), matching("~*", "i", true), matching("!~", "", false), matching("!~*", "i", false),
		{names: "regexp_count", takes: takes(aText, aText), gives: types.Int, safe: true, prepare: withCompiled(1, noOption, compileRegexp, (*regexpCall).count)},
		{names: "regexp_substr", takes: takes(aText, aText), gives: types.Text, prepare: prepareExtraction},
		{names: "regexp_extract", takes: takes(aText, aText, anInt), optional: 1, gives: types.Text, prepare: prepareExtraction},
		{
			names: "regexp_replace", takes: takes(aText, aText, aText, aText), optional: 1, gives: types.Text,
			prepare: withCompiled(1, 3, compileRegexp, (*regexpCall).replace),
		},
	}
}

// matching returns an operator that tells whether a pattern matches, or whether it does not.
func matching(name, flags string, wanted bool) form {
	return form{names: name, takes: takes(aText, aText), gives: types.Bool, safe: true, prepare: withCompiled(1, noOption,
		func(pattern, _ string) (regexpCall, error) { return compileRegexp(pattern, flags) },
		func(r *regexpCall, args []types.Value) (types.Value, error) {
			return types.FromBool(r.searcher.Find(args[0].S, 0) != nil == wanted), nil
		})}
}

type regexpCall struct {
	searcher    search.Searcher
	replacesAll bool
	out         builder
}

// compileRegexp applies PostgreSQL's flags, and its default that a dot matches a line break too.
func compileRegexp(pattern, flags string) (regexpCall, error) {
	var r regexpCall
	var options search.Options
	for _, flag := range flags {
		switch flag {
		case 'g':
			r.replacesAll = true
		case 'i', 'c':
			options.IgnoreCase = flag == 'i'
		case 'n', 'm', 's':
			options.ByLine = flag != 's'
		default:
			return r, errorf("unknown flag %s for a regular expression", diag.Quote(string(flag))).
				WithHint("the flags are i (ignore case), n (match line by line) and g (replace every match)")
		}
	}
	var err error
	r.searcher, err = search.Compile(pattern, options)
	return r, err
}

func (r *regexpCall) like(args []types.Value) (types.Value, error) {
	return types.FromBool(r.searcher.Find(args[0].S, 0) != nil), nil
}

func (r *regexpCall) count(args []types.Value) (types.Value, error) {
	count := 0
	for match := r.searcher.Find(args[0].S, 0); match != nil; match = r.after(args[0].S, match) {
		count++
	}
	return intResult(count)
}

// after returns the match that follows another, or nil.
func (r *regexpCall) after(s string, match []int) []int {
	next := match[1]
	if match[0] == len(s) {
		return nil
	} else if match[0] == next {
		next += skipCharacters(s[next:], 1)
	}
	return r.searcher.Find(s, next)
}

func prepareExtraction(c *call) error {
	pattern, err := compileArg(c, 1, noOption, compileRegexp)
	if err != nil {
		return err
	}
	c.New = pattern.usedBy((*regexpCall).extract)
	if group, known := c.constant(2); pattern.isConstant && (known || len(c.args) == 2) {
		c.Safe = true
		return pattern.value.checkGroup(group.N)
	}
	return nil
}

func (r *regexpCall) checkGroup(group int64) error {
	if last := r.searcher.Groups(); group < 0 || group > int64(last) {
		return errorf("the regular expression has no group %d", group).
			WithHint("0 is the whole match, and its last group is %d", last)
	}
	return nil
}

func (r *regexpCall) extract(args []types.Value) (types.Value, error) {
	var group int64
	if len(args) == 3 {
		group = args[2].N
	}
	if err := r.checkGroup(group); err != nil {
		return fail(err)
	}
	match := r.searcher.Find(args[0].S, 0)
	if match == nil || match[2*group] < 0 {
		return types.Null(), nil
	}
	return textResult(args[0].S[match[2*group]:match[2*group+1]])
}

func (r *regexpCall) replace(args []types.Value) (types.Value, error) {
	s := args[0].S
	match := r.searcher.Find(s, 0)
	if match == nil {
		return args[0], nil
	}
	copied := 0
	for match != nil && !r.out.tooLong {
		r.out.add(s[copied:match[0]])
		r.expand(args[2].S, s, match)
		if copied = match[1]; !r.replacesAll {
			break
		}
		match = r.after(s, match)
	}
	r.out.add(s[copied:])
	return r.out.result()
}

// expand adds a replacement in which \1 to \9 stand for groups, \& or \0 for the whole match, and
// \\ for a backslash.
func (r *regexpCall) expand(replacement, s string, match []int) {
	for {
		at := strings.IndexByte(replacement, '\\')
		if at < 0 || at == len(replacement)-1 {
			r.out.add(replacement)
			return
		}
		r.out.add(replacement[:at])
		switch code := replacement[at+1]; {
		case code == '&':
			r.out.add(s[match[0]:match[1]])
		case '0' <= code && code <= '9':
			if slot := 2 * int(code-'0'); slot < len(match) && match[slot] >= 0 {
				r.out.add(s[match[slot]:match[slot+1]])
			}
		case code == '\\':
			r.out.add(`\`)
		default:
			r.out.add(replacement[at : at+2])
		}
		replacement = replacement[at+2:]
	}
}
