package scalar

import (
	"strings"

	"github.com/streamsql/streamsql/internal/data/types"
)

// noOption stands for the index of an option in a function that has none.
const noOption = -1

// compiled is what a text argument, such as a pattern or a zone, turns into before it is used.
// A constant is compiled once, with the script; otherwise the last result is kept.
type compiled[T any] struct {
	compile      func(text, option string) (T, error)
	at, optionAt int // the indexes of the argument and of another that modifies it
	text, option string
	value        T
	ready        bool // value comes from text and option
	isConstant   bool
}

// compileArg prepares argument at of a call, together with the optional argument optionAt.
func compileArg[T any](c *call, at, optionAt int, compile func(text, option string) (T, error)) (compiled[T], error) {
	if optionAt >= len(c.args) {
		optionAt = noOption
	}
	arg := compiled[T]{compile: compile, at: at, optionAt: optionAt}
	text, known := c.constant(at)
	var option types.Value
	if known && optionAt != noOption {
		option, known = c.constant(optionAt)
	}
	if !known {
		return arg, nil
	}
	var err error
	arg.value, err = compile(text.S, option.S)
	arg.isConstant = true
	return arg, err
}

// usedBy returns a Function.New whose Func calls use with the compiled argument. Each goroutine
// has its own shallow copy of the T, in which it may keep state.
func (c compiled[T]) usedBy(use func(*T, []types.Value) (types.Value, error)) func() Func {
	return func() Func {
		own := c
		return func(args []types.Value) (types.Value, error) {
			if !own.isConstant {
				if err := own.refresh(args); err != nil {
					return fail(err)
				}
			}
			return use(&own.value, args)
		}
	}
}

func (c *compiled[T]) refresh(args []types.Value) error {
	text, option := args[c.at].S, ""
	if c.optionAt != noOption {
		option = args[c.optionAt].S
	}
	if c.ready && text == c.text && option == c.option {
		return nil
	}
	// The copies keep a whole block of input from staying in memory.
	c.text, c.option = strings.Clone(text), strings.Clone(option)
	var err error
	c.value, err = c.compile(c.text, c.option)
	c.ready = err == nil
	return err
}

// withCompiled returns the prepare step of a function that compiles one argument. If the form is
// safe, the call stays so only when that argument is constant.
func withCompiled[T any](at, optionAt int, compile func(text, option string) (T, error),
	use func(*T, []types.Value) (types.Value, error),
) func(*call) error {
	return func(c *call) error {
		arg, err := compileArg(c, at, optionAt, compile)
		c.Safe, c.New = c.Safe && arg.isConstant, arg.usedBy(use)
		return err
	}
}
