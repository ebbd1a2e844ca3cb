//go:build !unix && !windows

package spill

import (
	"errors"
	"os"
)

func createNameless(string) (*os.File, error) { return nil, errors.ErrUnsupported }

func freeBytes(string) int64 { return 0 }
