package connector

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
)

var schemePrefix = regexp.MustCompile(`^[a-z][a-z0-9+.-]+:(//)?$`) // One letter would be a drive on Windows.

// CheckSchemes reports a scheme whose name is malformed or taken.
func CheckSchemes(schemes []Scheme) error {
	taken := []string{"tcp", "nexmark", "discard"}
	for _, scheme := range schemes {
		if scheme == nil {
			return errors.New("one of the options' Connectors is nil")
		}
		name, _, _ := strings.Cut(scheme.Prefix(), ":")
		switch {
		case !schemePrefix.MatchString(scheme.Prefix()):
			return fmt.Errorf("cannot add the connector %s: its name must be a scheme in lower case, such as \"queue\", of two characters or more and with no colon", diag.Quote(name))
		case slices.Contains(taken, name):
			return fmt.Errorf("cannot add the connector %s: that scheme is taken; choose another", diag.Quote(name))
		}
		taken = append(taken, name)
	}
	return nil
}

// CallHost calls a host's source or sink, and returns its error or its panic as an error at the
// endpoint's place in the script.
func CallHost(e Endpoint, role string, call func() error) (err error) {
	who := func() string { return "the " + role + " " + diag.Quote(e.URI) }
	defer func() {
		if thrown := recover(); thrown != nil {
			err = diag.Panicked(e.Pos, who(), e.conceal(thrown))
		}
	}()
	if err := call(); err != nil {
		return hostError{diag.Errorf(e.Pos, "%s failed: %v", who(), e.conceal(err)), err}
	}
	return nil
}

// conceal spells what a host's code has said, without the secrets that the endpoint gave it.
func (e Endpoint) conceal(said any) string {
	options := map[string]string{}
	for _, option := range e.Options {
		options[option.Name] = option.Value
	}
	return diag.Conceal(fmt.Sprint(said), e.URI, options)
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
