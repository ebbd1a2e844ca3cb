// Package flagvalue parses the values of the commands' flags. Each function returns the parser of one kind.
package flagvalue

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/base/memory"
)

// Sources takes NAME=URI, any number of times for a name.
func Sources(target map[string][]string) func(string) error {
	return binding(func(name, uri string) error {
		target[name] = append(target[name], uri)
		return nil
	})
}

// Sinks takes NAME=URI, once for a name.
func Sinks(target map[string]string) func(string) error {
	return binding(func(name, uri string) error {
		if target[name] != "" {
			return fmt.Errorf("%s has a sink already", name)
		}
		target[name] = uri
		return nil
	})
}

func binding(bind func(name, uri string) error) func(string) error {
	return func(text string) error {
		name, uri, _ := strings.Cut(text, "=")
		if name == "" || uri == "" || strings.ContainsAny(name, ":?") { // The = may be part of a URI.
			return errors.New("write it as NAME=URI, such as bid=bids.csv")
		}
		return bind(strings.ToLower(name), uri)
	}
}

// Choice takes one of the names, for the value in the same place.
func Choice[T any](target *T, names []string, values ...T) func(string) error {
	return func(text string) error {
		at := slices.Index(names, strings.ToLower(text))
		if at < 0 {
			return fmt.Errorf("use one of %s", strings.Join(names, ", "))
		}
		*target = values[at]
		return nil
	}
}

// Count takes a whole number above zero.
func Count[T int | int64](target *T) func(string) error {
	return func(text string) error {
		n, err := strconv.Atoi(text)
		if err != nil || n < 1 {
			return errors.New("it must be a whole number, 1 or more")
		}
		*target = T(n)
		return nil
	}
}

// Size takes a number of bytes, such as 64MiB.
func Size[T int | int64](target *T) func(string) error {
	return func(text string) error {
		bytes, err := memory.Parse(text)
		*target = T(bytes)
		return err
	}
}

// Interval takes a time above zero.
func Interval(target *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *target, err = time.ParseDuration(text); err != nil || *target <= 0 {
			return errors.New("it must be a time above zero with its unit, such as 500ms, 10s or 1m")
		}
		return nil
	}
}

// Folder refuses the empty text of an unset shell variable, which would quietly turn its flag off.
func Folder(target *string) func(string) error {
	return func(text string) error {
		if *target = text; text == "" {
			return errors.New("it must name a folder")
		}
		return nil
	}
}
