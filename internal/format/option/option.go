// Package option reads the settings in the WITH clause of a source or a sink.
package option

import (
	"fmt"
	"strconv"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/base/memory"
	"github.com/streamsql/streamsql/internal/data/convert"
	"github.com/streamsql/streamsql/internal/data/types"
)

// Option is one setting of an endpoint.
type Option struct {
	Pos         diag.Pos
	Name, Value string // Name is in lower case
}

// Invalid returns the error for a value that is not what is wanted, suggesting the nearest of values.
func (o Option) Invalid(wanted string, values ...string) error {
	err := diag.Errorf(o.Pos, "the option %s must be %s, not %s", o.Name, wanted, diag.Quote(o.Value))
	err.Hint = diag.DidYouMean(o.Value, values)
	return err
}

// Truth reads true or false.
func (o Option) Truth() (bool, error) {
	value, err := convert.Parse(types.Bool, o.Value)
	if err != nil {
		return false, o.Invalid("true or false", "true", "false")
	}
	return value.IsTrue(), nil
}

// Between reads a whole number.
func (o Option) Between(least, most int) (int, error) {
	n, err := strconv.Atoi(o.Value)
	if err != nil || n < least || n > most {
		return 0, o.Invalid(fmt.Sprintf("a whole number from %d to %d", least, most))
	}
	return n, nil
}

// Size reads a number of bytes, such as 4096 or 64MiB.
func (o Option) Size(most int) (int, error) {
	size, err := memory.Parse(o.Value)
	if err != nil || size > memory.Size(most) {
		return 0, o.Invalid("a size such as '64MiB', up to " + memory.Size(most).String())
	}
	return int(size), nil
}
