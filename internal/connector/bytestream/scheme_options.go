package bytestream

import (
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/format/decode"
	"github.com/streamsql/streamsql/internal/format/encode"
)

// Decoding reads the options that say how records are spelled, for a Scheme that has taken out its own.
func Decoding(options []connector.Option, s connector.Schema) (*decode.Config, decode.Format, error) {
	plan, err := NewSource(connector.Endpoint{Options: options}, s)
	if err != nil {
		return nil, nil, err
	}
	return &plan.Config, plan.Format, nil
}

// Encoding does the same for a sink. The format applies unless the options name or imply another.
func Encoding(options []connector.Option, format string) (encode.Options, error) {
	spec, err := parseSink(connector.Endpoint{Options: options}, "", true)
	if err != nil {
		return encode.Options{}, err
	}
	encoding, _, err := spec.encoding(nil, connector.SinkSettings{Format: format, NoHeader: true})
	return encoding, err
}
