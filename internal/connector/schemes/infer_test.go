package schemes

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
)

func TestInferDoesNotWaitForMoreThanARecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		in, out := io.Pipe()
		parts := []string{"a,b\n", "1,x\n2", ".5,y\n"}
		go func() {
			for _, part := range parts {
				time.Sleep(time.Hour)
				fmt.Fprint(out, part)
			}
			out.Close()
		}()
		settings := connector.Settings{Stdin: in}
		columns, _, err := With().Infer(t.Context(), []connector.Endpoint{{URI: "-"}}, connector.Question{Name: "s"}, &settings)
		if got := fmt.Sprint(columns[0].Column, columns[1].Column); got != "{a INT} {b TEXT}" || err != nil {
			t.Errorf("got %s, %v", got, err)
		}
		if all, err := io.ReadAll(settings.Stdin); string(all) != strings.Join(parts, "") || err != nil {
			t.Errorf("the replay is %q, %v", all, err)
		}
	})
}

func TestInferReplaysALongInput(t *testing.T) {
	text := "a\n" + strings.Repeat("12345\n", 100_000)
	settings := connector.Settings{Stdin: strings.NewReader(text)}
	if _, _, err := With().Infer(t.Context(), []connector.Endpoint{{URI: "-"}}, connector.Question{Name: "s"}, &settings); err != nil {
		t.Fatal(err)
	}
	if all, err := io.ReadAll(settings.Stdin); string(all) != text || err != nil {
		t.Errorf("the replay has %d bytes of %d, %v", len(all), len(text), err)
	}
}

func TestInferStopsWithItsContext(t *testing.T) {
	in, out := io.Pipe()
	defer out.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, _, err := With().Infer(ctx, []connector.Endpoint{{URI: "-"}}, connector.Question{Name: "s"}, &connector.Settings{Stdin: in}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestInferNeedsLeaveToReadFiles(t *testing.T) {
	_, _, err := With().Infer(t.Context(), []connector.Endpoint{{URI: "infer.go"}}, connector.Question{Name: "s"}, &connector.Settings{})
	if err == nil || !strings.Contains(err.Error(), "has not allowed files") {
		t.Errorf("got %v", err)
	}
}
