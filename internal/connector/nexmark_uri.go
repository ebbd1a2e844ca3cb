package connector

import (
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector/nexmark"
)

const (
	nexmarkScheme  = "nexmark:"
	nexmarkExample = "nexmark:bid?events=100000"
)

// nexmarkStreams returns the stream that a URI names, from each schema that the URI allows.
func nexmarkStreams(uri string) ([]*nexmark.Stream, error) {
	name, query, _ := strings.Cut(strings.TrimPrefix(uri, nexmarkScheme), "?")
	config, hasEvents, err := nexmarkConfig(query)
	if err != nil {
		return nil, err
	}
	schemas := []string{config.Schema}
	if config.Schema == "" {
		schemas = []string{nexmark.Standard, nexmark.StreamMill}
	}
	var found []*nexmark.Stream
	var others []string
	for _, schema := range schemas {
		config.Schema = schema
		streams, err := nexmark.Streams(config)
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
		return nil, withChoices(diag.Errorf(diag.Pos{}, "NEXMark has no stream %s", diag.Quote(name)), name, others)
	case !hasEvents && !found[0].IsTable():
		return nil, diag.Errorf(diag.Pos{}, "%s does not say how many events to generate", diag.Quote(uri)).
			WithHint("give their number, as in %s", nexmarkExample)
	}
	return found, nil
}

// nexmarkConfig reads the part of a URI after its question mark.
func nexmarkConfig(query string) (config nexmark.Config, hasEvents bool, err error) {
	config.Seed = nexmark.DefaultSeed
	var given []string
	for setting := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		name, value, _ := strings.Cut(setting, "=")
		option := Option{Name: strings.ToLower(name), Value: value}
		if slices.Contains(given, option.Name) {
			return config, false, diag.Errorf(diag.Pos{}, "the option %s is given twice", option.Name)
		}
		given = append(given, option.Name)
		if err := setNexmark(&config, option); err != nil {
			return config, false, err
		}
	}
	return config, slices.Contains(given, "events"), nil
}

func setNexmark(config *nexmark.Config, option Option) (err error) {
	atLeast := func(least int64) (int64, error) {
		n, err := strconv.ParseInt(option.Value, 10, 64)
		if err != nil || n < least {
			return 0, option.invalid("a whole number from " + strconv.FormatInt(least, 10))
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
			return option.invalid("a whole number from 0")
		}
	case "schema":
		config.Schema = strings.ToLower(option.Value)
	default:
		unknown := diag.Errorf(diag.Pos{}, "a nexmark: source has no option %s", diag.Excerpt(option.Name))
		return withChoices(unknown, option.Name, []string{"events", "seed", "rate", "schema", "auction_span"})
	}
	return err
}
