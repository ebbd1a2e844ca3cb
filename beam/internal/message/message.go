// Package message marks a script's own errors and warnings, so that they can be found again among all
// that a runner adds.
package message

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync/atomic"

	"github.com/apache/beam/sdks/v2/go/pkg/beam/log"

	"github.com/streamsql/streamsql/internal/base/diag"
)

const opening, closing, warning = "streamsql failed:\n", "\n(end of streamsql's error)", "streamsql warns: "

// valid returns text that gRPC will carry.
func valid(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }

var first atomic.Pointer[string] // of the errors marked in this process

// Mark returns the error for a DoFn to fail with, or nil for nil.
func Mark(err error) error {
	if err == nil {
		return nil
	}
	text := valid(err.Error())
	first.CompareAndSwap(nil, &text)
	return errors.New(opening + text + closing)
}

// Find returns the error that was marked in a job's message. Failing that it is one that a worker in this
// process marked, since Prism may report only the confusion that followed; or else the whole message, redacted.
func Find(message string) string {
	_, rest, _ := strings.Cut(message, opening)
	if own, _, found := strings.Cut(rest, closing); found {
		return own
	}
	return *cmp.Or(first.Load(), new(diag.Redact(message)))
}

// Warn writes to Beam's log.
func Warn(ctx context.Context, text string) { log.Warn(ctx, warning+valid(text)) }

// Warnings is a log that prints only what Warn was given. An error that matters also fails the job.
type Warnings struct{ To io.Writer }

func (Warnings) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelWarn }
func (w Warnings) WithAttrs([]slog.Attr) slog.Handler             { return w }
func (w Warnings) WithGroup(string) slog.Handler                  { return w }

func (w Warnings) Handle(_ context.Context, record slog.Record) (err error) {
	if _, own, found := strings.Cut(record.Message, warning); found {
		_, err = fmt.Fprintln(w.To, "warning:", own)
	}
	return err
}
