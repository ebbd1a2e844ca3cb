// Package scalar defines the operators, casts and scalar functions, each once.
//
// Resolve and Cast choose a Function while a script is checked; an evaluator then calls it row by
// row. Comparisons, logic, CASE, coalesce and nullif belong to the evaluator. Errors are
// *diag.Error without a position.
//
// To add a function, add a form to the table of its topic, and a row to docs/functions.md or docs/time.md.
package scalar

import (
	"slices"
	"strings"
	"sync"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Func computes a result from arguments of the types in Function.Params. It neither changes nor
// keeps the slice. A TEXT result may be part of an argument.
type Func func(args []types.Value) (types.Value, error)

// Function is an operator, cast or function, fitted to the arguments of one call.
type Function struct {
	Name   string
	Params []types.Type // the binder casts each argument to these
	Result types.Type
	Lax    bool        // if false, any NULL argument gives NULL and the Func is not called
	Safe   bool        // it cannot fail for these arguments, so the planner may move it
	New    func() Func // each goroutine needs its own Func, which may hold buffers and caches

	Inflates bool // small arguments can give a huge result, so a batch of those must not be held at once
}

// Arg is what is known of an argument before any row is read.
type Arg struct {
	Type     types.Type
	Constant *types.Value // of that Type, or nil if the argument varies
}

var formsByName = sync.OnceValue(func() map[string][]*form {
	byName := map[string][]*form{}
	for _, topic := range [][]form{
		arrayForms(), rowAndMapForms(), jsonValueForms(), // before the || of text, which takes anything
		arithmeticForms(), dateArithmeticForms(), timeArithmeticForms(), calendarForms(), mathForms(), textForms(), likeForms(),
		bitForms(), trigonometryForms(), numberForms(), composeForms(), encodingForms(), networkForms(),
		unitForms(), templateForms(), numberTemplateForms(),
		regexpForms(), timeForms(), jsonForms(), urlForms(),
	} {
		for i := range topic {
			for name := range strings.FieldsSeq(topic[i].names) {
				byName[name] = append(byName[name], &topic[i])
			}
		}
	}
	return byName
})

// Resolve returns the function or operator with a name, in lower case, that takes args. The
// operators are their symbols, like and ilike. A constant pattern, unit or zone is checked here.
func Resolve(name string, args []Arg) (*Function, error) {
	forms := formsByName()[name]
	if forms == nil {
		return nil, errorf("unknown function %s", diag.Excerpt(name)).WithHint("%s", diag.DidYouMean(name, Names()))
	}
	// Guessing that 'a' in 'a' + 1 is a timestamp would only obscure the error.
	mayGuess := !isOperator(name) || !slices.ContainsFunc(args, func(arg Arg) bool { return arg.Type.IsNumber() })
	for _, loosely := range []bool{false, mayGuess} {
		for _, f := range forms {
			if params, ok := f.fit(args, loosely); ok {
				return f.bind(name, params, args)
			}
		}
	}
	return nil, mismatch(name, forms, args)
}

// Names returns the names of the functions, sorted, without the operators.
func Names() []string {
	var names []string
	for name := range formsByName() {
		if !isOperator(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// Usages returns the ways to call a function, as in substr(TEXT, INT[, INT]).
func Usages(name string) (usages []string) {
	for _, f := range formsByName()[name] {
		if usage := f.usage(name); !slices.Contains(usages, usage) {
			usages = append(usages, usage)
		}
	}
	return usages
}

func isOperator(name string) bool {
	return name == "like" || name == "ilike" || name[0] < 'a' || name[0] > 'z'
}

func mismatch(name string, forms []*form, args []Arg) error {
	var given, accepted []string
	for _, arg := range args {
		given = append(given, arg.Type.String())
	}
	for _, f := range forms {
		usage := f.usage(name)
		if otherArity := isOperator(name) && strings.HasPrefix(usage, name) != (len(args) == 1); !otherArity && !slices.Contains(accepted, usage) {
			accepted = append(accepted, usage)
		}
	}
	if name == "[]" || name == "[:]" {
		return errorf("%s takes no subscript of %s", diag.Excerpt(given[0]), diag.Excerpt(strings.Join(given[1:], " and "))).
			WithHint("write array[1], array[1:2], map[key] or row.field")
	}
	hint := "write " + strings.Join(accepted, " or ")
	if isOperator(name) {
		if len(args) == 2 && strings.ContainsAny(name[:1], "+-*/%|") && !strings.Contains(name, ">") && slices.Contains(given, types.Text.String()) {
			hint = "join text with ||, or CAST it to a number"
		} else if (name == "&" || name == "|" || name == "~") && slices.Contains(given, types.Bool.String()) {
			hint = "the logical operators are AND, OR and NOT"
		}
		return errorf("cannot apply %s to %s", strings.ToUpper(name), strings.Join(given, " and ")).WithHint("%s", hint)
	}
	return errorf("%s does not take (%s)", name, diag.Excerpt(strings.Join(given, ", "))).WithHint("%s", hint)
}

func errorf(format string, args ...any) *diag.Error { return diag.Errorf(diag.Pos{}, format, args...) }

// fail is the result of a Func that cannot give a value.
func fail(err error) (types.Value, error) { return types.Value{}, err }

func intResult(n int) (types.Value, error) { return types.Value{N: int64(n)}, nil }

func textResult(s string) (types.Value, error) { return types.Value{S: s}, nil }

func identity(args []types.Value) (types.Value, error) { return args[0], nil }
