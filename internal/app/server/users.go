package server

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/app/server/port"
	"github.com/streamsql/streamsql/internal/base/diag"
)

// The environment variables that hold the passwords.
const (
	PasswordVariable       = "STREAMSQL_PASSWORD"
	ReaderPasswordVariable = "STREAMSQL_READER_PASSWORD"
)

func (c *Config) passwordFile() string { return filepath.Join(c.Options.State, "password") }

// users needs the state folder to be locked.
func (c *Config) users() (_ []port.User, err error) {
	owner := port.User{Name: "streamsql", Password: c.Password, Rights: c.Rights}
	if owner.Password == "" {
		path := c.passwordFile()
		if owner.Password, err = keptPassword(path); err != nil {
			return nil, fmt.Errorf("cannot keep a password: %w\nhint: set %s", err, PasswordVariable)
		}
		fmt.Fprintf(c.Log, "the password of the user streamsql is in %s\n", diag.Escape(path))
	}
	if c.ReaderPassword == "" {
		return []port.User{owner}, nil
	}
	reader := port.User{Name: "reader", Password: c.ReaderPassword, Rights: streamsql.Rights{ReadOnly: true, Files: c.Rights.Files}}
	return []port.User{owner, reader}, nil
}

// keptPassword returns the one in a file that only its owner can read. It makes one if there is none, as after a crash in the first start.
func keptPassword(path string) (string, error) {
	const ownerAlone = 0o600
	text, err := os.ReadFile(path)
	if password := strings.TrimSpace(string(text)); password != "" {
		return password, os.Chmod(path, ownerAlone)
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, ownerAlone)
	if err != nil {
		return "", err
	}
	password := rand.Text()
	if err = file.Chmod(ownerAlone); err == nil {
		_, err = fmt.Fprintln(file, password)
	}
	return password, cmp.Or(err, file.Sync(), file.Close())
}
