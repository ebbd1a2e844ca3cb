//go:build !linux

package loopback

import "errors"

// Rerun fails.
func Rerun() (status int, err error) { return 0, errors.New("only Linux has network namespaces") }

// Raise does nothing.
func Raise() error { return nil }
