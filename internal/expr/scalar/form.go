package scalar

import (
	"strings"

	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// form is one way to call a function. Of the forms with one name, the first that fits is taken.
type form struct {
	names    string // separated by spaces
	takes    []param
	optional int  // how many of the last parameters may be left out
	repeats  bool // the last parameter may be given many times
	gives    types.Type
	safe     bool
	lax      bool
	inflates bool

	run     Func              // computes the result, if that needs no state
	build   buildFunc         // computes it, if it is new text
	prepare func(*call) error // adjusts the Function to the call's types and constants
}

// param says which arguments a parameter accepts, and what it casts them to. All but one accept NULL.
type param uint8

const (
	anInt        param = iota // only an INT
	anExact                   // an INT or a DECIMAL, as it is
	aNumber                   // any number, as it is
	aDouble                   // any number, as a DOUBLE
	aText                     // only TEXT
	aTimestamp                // or a DATE, or constant text that spells one
	anInterval                // or constant text that spells one
	anyAsText                 // anything, as TEXT
	anyValue                  // anything, as it is
	aWord                     // only an INT, even loosely
	aDate                     // only a DATE, and not NULL
	aSpelledDate              // a DATE, or constant text that spells one
	someMonths                // an interval of either kind, or constant text that spells one
)

func takes(params ...param) []param { return params }

func (p param) String() string {
	if p >= anArray {
		return p.nestedName()
	}
	return [...]string{"INT", "number", "number", "number", "TEXT", "TIMESTAMP", "INTERVAL", "value", "value", "INT", "DATE", "DATE", "INTERVAL"}[p]
}

// fit returns the type to which p casts arg. Loosely, it also cuts a number to an INT, and takes
// any constant text for a TIMESTAMP so that the cast can say what is wrong with it.
func (p param) fit(arg Arg, loosely bool) (types.Type, bool) {
	if p >= anArray {
		return p.fitNested(arg, loosely)
	}
	given := arg.Type
	null := given.Kind == types.KindNull
	switch p {
	case anInt:
		return types.Int, null || given == types.Int || loosely && given.IsNumber()
	case anExact, aNumber:
		if null {
			return types.Int, true
		}
		return given, given.IsNumber() && (p == aNumber || given != types.Double)
	case aDouble:
		return types.Double, null || given.IsNumber()
	case aText:
		return types.Text, null || given == types.Text
	case aTimestamp:
		return types.Timestamp, null || given == types.Timestamp || given == types.Date || arg.spells(types.Timestamp) || loosely && arg.isConstantText()
	case anInterval:
		return types.Interval, null || given == types.Interval || arg.spells(types.Interval) && !arg.spells(types.Double)
	case aWord:
		return types.Int, null || given == types.Int
	case aDate, aSpelledDate:
		return types.Date, given == types.Date || p == aSpelledDate && arg.spells(types.Date)
	case someMonths:
		return types.Months, null || given == types.Months || given == types.Interval || arg.spells(types.Months) && !arg.spells(types.Double)
	case anyAsText:
		return types.Text, true
	}
	return given, true
}

func (a Arg) isConstantText() bool { return a.Type == types.Text && a.Constant != nil }

// spells reports whether a is constant text that reads as a value of type t.
func (a Arg) spells(t types.Type) bool {
	if !a.isConstantText() {
		return false
	}
	_, err := convert.Parse(t, a.Constant.S)
	return err == nil
}

// fit returns the types to which f casts args, if it accepts them.
func (f *form) fit(args []Arg, loosely bool) ([]types.Type, bool) {
	if len(args) < len(f.takes)-f.optional || len(args) > len(f.takes) && !f.repeats {
		return nil, false
	}
	params := make([]types.Type, len(args))
	for i, arg := range args {
		var ok bool
		if params[i], ok = f.takes[min(i, len(f.takes)-1)].fit(arg, loosely); !ok {
			return nil, false
		}
	}
	return params, true
}

func (f *form) bind(name string, params []types.Type, args []Arg) (*Function, error) {
	c := call{&Function{Name: name, Params: params, Result: f.gives, Lax: f.lax, Safe: f.safe, Inflates: f.inflates}, args}
	switch {
	case f.run != nil:
		c.runs(f.run)
	case f.build != nil:
		c.builds(f.build)
	}
	if f.prepare != nil {
		if err := f.prepare(&c); err != nil {
			return nil, err
		}
	}
	if c.Result.IsTooLarge() {
		return nil, types.TooLarge()
	}
	return c.Function, nil
}

// usage returns f as a script would call it, as in substr(TEXT, INT[, INT]).
func (f *form) usage(name string) string {
	switch {
	case len(f.takes) == 0:
		return name + "()"
	case isOperator(name) && len(f.takes) == 1:
		return name + f.takes[0].String()
	case isOperator(name):
		return f.takes[0].String() + " " + strings.ToUpper(name) + " " + f.takes[1].String()
	}
	usage := name + "(" + f.takes[0].String()
	for i := 1; i < len(f.takes); i++ {
		if i >= len(f.takes)-f.optional {
			usage += "["
		}
		usage += ", " + f.takes[i].String()
	}
	if f.repeats {
		usage += ", …"
	}
	return usage + strings.Repeat("]", f.optional) + ")"
}

// call is a Function in the making, with the arguments for which it is made.
type call struct {
	*Function
	args []Arg
}

// runs sets a Func that has no state, which goroutines therefore share.
func (f *Function) runs(run Func) { f.New = func() Func { return run } }

// builds sets a Func that gets a builder for each goroutine.
func (f *Function) builds(build buildFunc) {
	f.New = func() Func {
		var out builder
		return func(args []types.Value) (types.Value, error) { return build(&out, args) }
	}
}

// constant returns argument i, cast to its parameter, if it is given, constant and not NULL.
func (c *call) constant(i int) (types.Value, bool) {
	if i >= len(c.args) || c.args[i].Constant == nil || c.args[i].Constant.Null {
		return types.Value{}, false
	}
	cast, err := Cast(c.args[i].Type, c.Params[i])
	if err != nil {
		return types.Value{}, false
	}
	v, err := cast.New()([]types.Value{*c.args[i].Constant})
	return v, err == nil
}

// safeIf returns a prepare step that marks a call Safe if argument i is absent, or is a constant
// whose N passes the test.
func safeIf(i int, test func(n int64) bool) func(*call) error {
	return func(c *call) error {
		v, known := c.constant(i)
		c.Safe = i >= len(c.args) || known && test(v.N)
		return nil
	}
}

func isNotZero(n int64) bool { return n != 0 }
