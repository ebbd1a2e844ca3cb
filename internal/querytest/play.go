package querytest

import (
	"context"
	"errors"
)

func (r Runner) play(context.Context, *Case, []string, []string) ([]Outcome, error) {
	return nil, errors.New("steps cannot be run yet")
}
