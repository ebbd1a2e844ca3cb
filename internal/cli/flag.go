package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/memory"
)

// Each function here returns the parser of one kind of flag.

func binding(bind func(name, uri string) error) func(string) error {
	return func(text string) error {
		name, uri, _ := strings.Cut(text, "=")
		if name == "" || uri == "" {
			return errors.New("write it as NAME=URI, such as bid=bids.csv")
		}
		return bind(strings.ToLower(name), uri)
	}
}

func choice[T any](target *T, names []string, values ...T) func(string) error {
	return func(text string) error {
		at := slices.Index(names, strings.ToLower(text))
		if at < 0 {
			return fmt.Errorf("use one of %s", strings.Join(names, ", "))
		}
		*target = values[at]
		return nil
	}
}

func count[T int | int64](target *T) func(string) error {
	return func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return errors.New("it must be a whole number, 1 or more")
		}
		*target = T(n)
		return nil
	}
}

func size[T int | int64](target *T) func(string) error {
	return func(text string) error {
		bytes, err := memory.Parse(text)
		*target = T(bytes)
		return err
	}
}

func interval(target *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *target, err = time.ParseDuration(text); err != nil || *target <= 0 {
			return errors.New("it must be a time above zero with its unit, such as 500ms, 10s or 1m")
		}
		return nil
	}
}

// folder refuses the empty text of an unset shell variable, which would quietly turn its flag off.
func folder(target *string) func(string) error {
	return func(text string) error {
		if *target = text; text == "" {
			return errors.New("it must name a folder")
		}
		return nil
	}
}
