package nexmark

import (
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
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
	config.Seed = DefaultSeed
	var given []string
	for setting := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(setting, "=")
		option := connector.Option{Name: strings.ToLower(name), Value: value}
		if slices.Contains(given, option.Name) {
			return config, false, diag.Errorf(diag.Pos{}, "the option %s is given twice", option.Name)
		}
		given = append(given, option.Name)
		if err := set(&config, option); err != nil {
			return config, false, err
		}
	}
	return config, slices.Contains(given, "events"), nil
}

func set(config *Config, option connector.Option) (err error) {
	atLeast := func(least int64) (int64, error) {
		n, err := strconv.ParseInt(option.Value, 10, 64)
		if err != nil || n < least {
			return 0, option.Invalid("a whole number from " + strconv.FormatInt(least, 10))
		}
		return n, nil
	}
	switch option.Name {
	case "events":
		config.Events, err = atLeast(0)
	case "rate":
		config.Rate, err = atLeast(1)
	case "auction_span":
		config.AuctionSpan, err = atLeast(1)
	case "seed":
		if config.Seed, err = strconv.ParseUint(option.Value, 10, 64); err != nil {
			return option.Invalid("a whole number from 0")
		}
	case "schema":
		config.Schema = strings.ToLower(option.Value)
	default:
		unknown := diag.Errorf(diag.Pos{}, "a nexmark: source has no option %s", diag.Excerpt(option.Name))
		return unknown.WithChoices(option.Name, []string{"events", "seed", "rate", "schema", "auction_span"})
	}
	return err
}
