package host

import (
	"errors"
	"fmt"
	"io"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

// Call calls a host's source or sink, and returns its error or its panic as an error at the
// endpoint's place in the script.
func Call(e connector.Endpoint, role string, call func() error) (err error) {
	who := func() string { return "the " + role + " " + diag.Quote(e.URI) }
	defer func() {
		if thrown := recover(); thrown != nil {
			err = diag.Panicked(e.Pos, who(), conceal(e, thrown))
		}
	}()
	if err := call(); err != nil {
		return hostError{diag.Errorf(e.Pos, "%s failed: %v", who(), conceal(e, err)), err}
	}
	return nil
}

// conceal spells what a host's code has said, without the secrets that the endpoint gave it.
func conceal(e connector.Endpoint, said any) string {
	return diag.Conceal(fmt.Sprint(said), e.URI, e.Options.Values())
}

// hostError lets a host find its own error again with errors.Is.
type hostError struct {
	placed *diag.Error
	cause  error
}

func (e hostError) Error() string { return e.placed.Error() }

// Is and As stand in for Unwrap, to hide io.EOF, which the engine would take for a normal end.
func (e hostError) Is(target error) bool {
	return target != io.EOF && errors.Is(e.cause, target)
}

func (e hostError) As(target any) bool { return errors.As(e.cause, target) }
