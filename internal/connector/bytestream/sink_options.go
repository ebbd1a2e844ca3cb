package bytestream

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/data/types"
	"github.com/streamsql/streamsql/internal/format"
	"github.com/streamsql/streamsql/internal/format/encode"
	"github.com/streamsql/streamsql/internal/format/formats"
	"github.com/streamsql/streamsql/internal/format/option"
)

// sinkSpec is what an endpoint says about a sink, before the run's settings fill the gaps.
type sinkSpec struct {
	options option.List
	shown   bool            // people may read it, so the run's format applies even if that is for them
	formats formats.List    // all that are written
	writers []encode.Format // for each of those
	chosen  int             // the one that an option or the extension names, or -1
	header  bool
}

func parseSink(e connector.Endpoint, path string, shown bool) (*sinkSpec, error) {
	s := &sinkSpec{options: e.Options, shown: shown, formats: formats.Written()}
	s.chosen = s.formats.OfExtension(ExtensionOf(path))
	settings := []option.Setting{
		option.Parsed("format", &s.chosen, func(o option.Option) (int, error) { return s.named(strings.ToLower(o.Value)) }),
		option.Flag("header", &s.header),
		option.Func("append", func(o option.Option) error { // The file reads it.
			if path == "" {
				return diag.Errorf(o.Pos, "only a file has the option append").WithHint("remove it")
			}
			_, err := o.Truth()
			return err
		}),
	}
	for _, f := range s.formats {
		writer := f.Writer()
		s.writers, settings = append(s.writers, writer), append(settings, writer.Settings()...)
	}
	if err := e.Options.Apply("a sink", settings); err != nil {
		return nil, err
	}
	if err := checkExtension(e, path, s.chosen >= 0); err != nil || s.chosen < 0 {
		return s, err
	}
	name := s.formats[s.chosen].Name
	if o, owner := s.foreignOption(s.chosen); o != nil {
		return nil, diag.Errorf(o.Pos, "the format %s has no option %s", name, o.Name).
			WithHint("remove it, or set format = '%s'", s.formats[owner].Name)
	}
	if s.header && !s.formats[s.chosen].HasHeader {
		return nil, diag.Errorf(e.Options.Find("header").Pos, "the format %s has no header", name).
			WithHint("remove the option; every line names its columns")
	}
	return s, nil
}

func (s *sinkSpec) named(name string) (int, error) {
	if at := slices.Index(s.formats.Names(), name); at >= 0 {
		return at, nil
	}
	return -1, diag.Errorf(diag.Pos{}, "there is no output format %s", diag.Quote(name)).WithChoices(name, s.formats.Names())
}

// foreignOption returns an option that asks for what a format does not have, and the first format that does.
func (s *sinkSpec) foreignOption(at int) (_ *option.Option, owner int) {
	for owner, writer := range s.writers {
		for _, setting := range writer.Settings() {
			o := s.options.Find(setting.Name)
			if o == nil || slices.ContainsFunc(s.writers[at].Settings(), func(own option.Setting) bool { return own.Name == o.Name }) {
				continue
			}
			if isSet, _ := o.Truth(); isSet || !setting.IsFlag {
				return o, owner
			}
		}
	}
	return nil, at
}

// encoding settles how the outputs are written: in the sink's own format, or else in the run's if that suits it.
func (s *sinkSpec) encoding(outputs [][]types.Column, settings connector.SinkSettings) (options encode.Options, _ *format.Format, err error) {
	at := s.chosen
	if at < 0 {
		if at, err = s.named(cmp.Or(settings.Format, s.formats[0].Name)); err != nil {
			return options, nil, err
		}
		if s.formats[at].ForPeople && !s.shown {
			at = 0
		}
		_, at = s.foreignOption(at)
	}
	f := s.formats[at]
	options = encode.Options{Format: s.writers[at], Header: s.header, Workers: settings.Workers}
	if header := s.options.Find("header"); header == nil {
		options.Header = !settings.NoHeader && (len(outputs) == 1 || f.ForPeople)
	} else if s.header && f.HasHeader && !f.ForPeople && !haveSameNames(outputs) {
		return options, nil, diag.Errorf(header.Pos, "one header cannot name the columns of the %d queries that write here", len(outputs)).
			WithHint("give their columns the same names, or remove the option header")
	}
	return options, f, nil
}

func haveSameNames(outputs [][]types.Column) bool {
	for _, columns := range outputs {
		if !slices.EqualFunc(columns, outputs[0], func(a, b types.Column) bool { return strings.EqualFold(a.Name, b.Name) }) {
			return false
		}
	}
	return true
}
