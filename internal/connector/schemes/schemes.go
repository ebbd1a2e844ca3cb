// Package schemes is the registry of connectors: those that are built in, and those that a host adds.
package schemes

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/connector/discard"
	"github.com/streamsql/streamsql/internal/connector/file"
	"github.com/streamsql/streamsql/internal/connector/nexmark"
	"github.com/streamsql/streamsql/internal/connector/replay"
	"github.com/streamsql/streamsql/internal/connector/stdio"
	"github.com/streamsql/streamsql/internal/connector/tcp"
)

// builtIn returns the schemes that every program has.
func builtIn() []connector.Scheme {
	return []connector.Scheme{
		stdio.Scheme{},
		tcp.Scheme{},
		nexmark.Scheme{},
		discard.Scheme{},
	}
}

// With returns the registry for a host's schemes, which must have passed Check. They are asked first, and a URI
// that none serves is a path.
func With(host ...connector.Scheme) connector.Registry {
	own := append(builtIn(), unserved{}, file.Scheme{})
	return slices.Concat(host, []connector.Scheme{replay.Scheme{Inner: own}}, own)
}

// DescribeSinkPosition says, for people, what a checkpoint holds of a sink.
func DescribeSinkPosition(position string) string {
	return cmp.Or(tcp.DescribeHeld(position), file.DescribeSinkPosition(position))
}

var schemeName = regexp.MustCompile(`^[a-z][a-z0-9+.-]+$`) // One letter would be a drive on Windows.

// Check reports a host's scheme whose name is malformed or taken.
func Check(host []connector.Scheme) error {
	taken := builtIn()
	for _, scheme := range host {
		if scheme == nil {
			return errors.New("one of the options' Connectors is nil")
		}
		name, _, _ := strings.Cut(scheme.Name(), ":")
		switch {
		case !schemeName.MatchString(scheme.Name()):
			return fmt.Errorf("cannot add the connector %s: its name must be a scheme in lower case, such as \"queue\", of two characters or more and with no colon", diag.Quote(name))
		case slices.ContainsFunc(taken, func(other connector.Scheme) bool { return other.Name() == name }):
			return fmt.Errorf("cannot add the connector %s: that scheme is taken; choose another", diag.Quote(name))
		}
		taken = append(taken, scheme)
	}
	return nil
}

// unserved refuses the URIs that no scheme has taken, and that cannot be meant as a path.
type unserved struct{}

func (unserved) Name() string { return "" }

func (unserved) Source(e connector.Endpoint) *connector.Readable {
	scheme, _, isURL := strings.Cut(e.URI, "://")
	if !isURL {
		return nil
	}
	return connector.RefuseSource(func(name string) error {
		if strings.EqualFold(scheme, "kafka") {
			return withoutKafka(e)
		}
		return diag.Errorf(e.Pos, "cannot read %s: a source is a file, a glob, a folder, -, tcp://, kafka:// or nexmark:", diag.Quote(e.URI)).
			WithHint("give a path, or pipe the data in with --source %s=-", name)
	})
}

func (unserved) Sink(e connector.Endpoint) *connector.Writable {
	const kinds = "a sink is a file, '-' for standard output, tcp://, kafka:// or 'discard:'"
	scheme, _, isURL := strings.Cut(e.URI, "://")
	switch {
	case isURL && strings.EqualFold(scheme, "kafka"):
		return connector.RefuseSink(withoutKafka(e))
	case strings.TrimSpace(e.URI) == "":
		return connector.RefuseSink(diag.Errorf(e.Pos, "the sink's URI is empty").WithHint(kinds))
	case isURL && !strings.Contains(scheme, "/"):
		return connector.RefuseSink(diag.Errorf(e.Pos, "writing to %s:// is not supported", diag.Excerpt(scheme)).WithHint(kinds))
	case strings.HasPrefix(e.URI, "discard:") || strings.HasPrefix(e.URI, "nexmark:"):
		return connector.RefuseSink(diag.Errorf(e.Pos, "cannot write to %s", diag.Quote(e.URI)).WithHint(kinds))
	}
	return nil
}

func withoutKafka(e connector.Endpoint) error {
	return diag.Errorf(e.Pos, "cannot use %s: this program was built without package kafka", diag.Quote(e.URI)).
		WithHint("use the streamsql command, or give the program the connector of that package")
}
