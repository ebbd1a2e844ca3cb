package nexmark

import (
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/format/option"
)

const (
	prefix  = "nexmark:"
	example = "nexmark:bid?events=100000"
)

// streamsOf returns the stream that a URI names, from each schema that the URI allows.
func streamsOf(uri string) ([]*Stream, error) {
	name, query, _ := strings.Cut(strings.TrimPrefix(uri, prefix), "?")
	config, hasEvents, err := configOf(query)
	if err != nil {
		return nil, err
	}
	schemas := []string{config.Schema}
	if config.Schema == "" {
		schemas = []string{Standard, StreamMill}
	}
	var found []*Stream
	var others []string
	for _, schema := range schemas {
		config.Schema = schema
		streams, err := Streams(config)
		if err != nil {
			return nil, err
		}
		for _, stream := range streams {
			if strings.EqualFold(stream.Name, name) {
				found = append(found, stream)
			} else if !slices.Contains(others, stream.Name) {
				others = append(others, stream.Name)
			}
		}
	}
	switch {
	case len(found) == 0:
		return nil, diag.Errorf(diag.Pos{}, "NEXMark has no stream %s", diag.Quote(name)).WithChoices(name, others)
	case !hasEvents && !found[0].IsTable():
		return nil, diag.Errorf(diag.Pos{}, "%s does not say how many events to generate", diag.Quote(uri)).
			WithHint("give their number, as in %s", example)
	}
	return found, nil
}

// configOf reads the part of a URI after its question mark.
func configOf(query string) (config Config, hasEvents bool, err error) {
	var given option.List
	for setting := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(setting, "=")
		given = append(given, option.Option{Name: strings.ToLower(name), Value: value})
	}
	config.Seed = DefaultSeed
	err = given.Apply("a nexmark: source", []option.Setting{
		option.Parsed("events", &config.Events, atLeast(0)),
		option.Func("seed", func(o option.Option) (err error) {
			if config.Seed, err = strconv.ParseUint(o.Value, 10, 64); err != nil {
				return o.Invalid("a whole number from 0")
			}
			return nil
		}),
		option.Parsed("rate", &config.Rate, atLeast(1)),
		option.Text("schema", &config.Schema),
		option.Parsed("auction_span", &config.AuctionSpan, atLeast(1)),
	})
	config.Schema = strings.ToLower(config.Schema)
	return config, given.Find("events") != nil, err
}

func atLeast(least int64) func(option.Option) (int64, error) {
	return func(o option.Option) (int64, error) {
		n, err := strconv.ParseInt(o.Value, 10, 64)
		if err != nil || n < least {
			return 0, o.Invalid("a whole number from " + strconv.FormatInt(least, 10))
		}
		return n, nil
	}
}
