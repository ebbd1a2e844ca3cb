package connector

import (
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// Decoding reads the options that say how records are spelled, for a Scheme that has taken out its own.
func Decoding(options []Option, s Schema) (*decode.Config, decode.Format, error) {
	plan, err := planSource(Endpoint{URI: "-", Options: options}, s)
	if err != nil {
		return nil, 0, err
	}
	return &plan.config, plan.format, nil
}

// Encoding does the same for a sink. The format applies unless the options name or imply another.
func Encoding(options []Option, format string) (encode.Options, error) {
	spec, err := parseSink(Endpoint{URI: stdoutURI, Options: options})
	if err != nil {
		return encode.Options{}, err
	}
	return spec.encoding(nil, SinkSettings{Format: format, NoHeader: true})
}

// Size reads an option's value as a number of bytes, from 1 to most.
func Size(o Option, most int) (int, error) { return o.size(most) }
