// Package bytestream is what the schemes that carry bytes share: files, standard streams, sockets and topics.
// It reads their options, picks a format from the registry, undoes compression, and puts a writer behind a sink.
package bytestream

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/formats"
	"github.com/streamsql/streamsql/internal/format/option"
	"github.com/streamsql/streamsql/internal/sql/plan"
)

const (
	UsualBlock    = 256 << 10 // fits a core's own cache
	SmallestBlock = 4 << 10
	// blockBudget is divided by the partitions and by the used fields, as the memory for decoded rows
	// grows with both.
	blockBudget = 16 << 20

	defaultConnections = 1024
)

// Source is a source whose URI and options have been checked.
type Source struct {
	Endpoint    connector.Endpoint
	Config      decode.Config
	Format      decode.Format   // as the option says, or else the default
	readers     []decode.Format // for each of formats.Read; nil if the option format has chosen one
	Partitioned bool

	Follows, StartsAtEnd bool
	MaxConnections       int
}

// NewSource checks the options of a source of bytes.
func NewSource(e connector.Endpoint, s connector.Schema) (*Source, error) {
	p := &Source{Endpoint: e, MaxConnections: defaultConnections, Config: decode.NewConfig(s)}
	chosen := -1
	settings := []option.Setting{option.Parsed("format", &chosen, sourceFormat)}
	for _, f := range formats.Read() {
		reader := f.Reader()
		p.readers, settings = append(p.readers, reader), append(settings, reader.Settings()...)
	}
	if err := e.Options.Apply("a source", slices.Concat(settings, p.Config.Settings(), p.settings())); err != nil {
		return nil, err
	}
	if p.StartsAtEnd && !p.Follows {
		return nil, diag.Errorf(e.Options.Find("start").Pos, "start = 'end' is only for a file that is followed").WithHint("set follow = true")
	}
	for i, reader := range p.readers {
		if err := reader.Check(s, e.Options, i == chosen); err != nil {
			return nil, err
		}
	}
	if p.Format = p.readers[max(chosen, 0)]; chosen >= 0 {
		p.readers = nil
	}
	return p, nil
}

// settings declares the options that say where the bytes come from.
func (p *Source) settings() []option.Setting {
	return []option.Setting{
		option.Flag("partitioned", &p.Partitioned),
		option.Flag("follow", &p.Follows),
		option.Func("start", func(o option.Option) error {
			if p.StartsAtEnd = strings.EqualFold(o.Value, "end"); !p.StartsAtEnd && !strings.EqualFold(o.Value, "beginning") {
				return o.Invalid("'beginning' or 'end'", "beginning", "end")
			}
			return nil
		}),
		option.Number("max_connections", &p.MaxConnections, 1, 1<<20),
		// The planner has read these. They are here to be suggested.
		option.Text(plan.IdleTimeoutOption, new(string)),
		option.Text(plan.MaxJumpOption, new(string)),
	}
}

// sourceFormat returns the index in formats.Read of the one that an option names.
func sourceFormat(o option.Option) (int, error) {
	name, names := strings.ToLower(o.Value), formats.Read().Names()
	at := slices.IndexFunc(formats.Read(), func(f *format.Format) bool { return f.Name == name || slices.Contains(f.Aliases, name) })
	if last := len(names) - 1; at < 0 {
		return at, o.Invalid(strings.Join(names[:last], ", ")+" or "+names[last], names...)
	}
	return at, nil
}

// ConfigFor completes the plan's config for about that many partitions.
func (p *Source) ConfigFor(partitions int, endless bool, settings connector.Settings) *decode.Config {
	used := 1
	for _, field := range p.Config.Fields {
		if field.Used {
			used++
		}
	}
	settings.Apply(&p.Config, endless)
	p.Config.BlockSize = min(max(blockBudget/partitions/used, SmallestBlock), UsualBlock)
	return &p.Config
}

// FormatOf returns the format of a file. Unless the option names one, its extension decides.
func (p *Source) FormatOf(path string) decode.Format {
	if at := formats.Read().OfExtension(ExtensionOf(path)); at >= 0 && p.readers != nil {
		return p.readers[at]
	}
	return p.Format
}

// Follows reports whether an endpoint has the option follow, whether or not its options are valid.
func Follows(e connector.Endpoint) bool {
	return slices.ContainsFunc(e.Options, func(o connector.Option) bool {
		follows, _ := o.Truth()
		return o.Name == "follow" && follows
	})
}
