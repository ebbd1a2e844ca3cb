package kafka

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/base/diag"
	"github.com/streamsql/streamsql/internal/connector"
)

const uriForm = "write kafka://host:9092/topic, with commas between several brokers"

// endpoint is a topic and the way to reach it.
type endpoint struct {
	pos     diag.Pos
	uri     string // holds no secret
	brokers []string
	topic   string
	security
}

// parseEndpoint checks a URI and the options that sources and sinks share. It returns the other
// options, whose names must be among own.
func parseEndpoint(e connector.Endpoint, own ...string) (*endpoint, options, error) {
	// This comes first because another error could quote a piece of a secret, as a broker or a topic.
	if err := refuseSecrets(e); err != nil {
		return nil, nil, err
	}
	parsed := &endpoint{pos: e.Pos, uri: e.URI}
	if err := parsed.parseURI(); err != nil {
		return nil, nil, err
	}
	rest := options(slices.Clone(e.Options))
	if err := rest.checkNames(append(own, "tls", "tls_ca", "tls_cert", "tls_key", "sasl", "username", "password_env")); err != nil {
		return nil, nil, err
	}
	err := parsed.parseSecurity(&rest, e.Dir)
	return parsed, rest, err
}

func (e *endpoint) parseURI() error {
	brokers, topic, _ := strings.Cut(strings.TrimPrefix(e.uri, prefix), "/")
	for broker := range strings.SplitSeq(brokers, ",") {
		address, ok := brokerAddress(broker)
		if !ok {
			return diag.Errorf(e.pos, "%s is not the address of a broker", diag.Quote(broker)).WithHint(uriForm)
		}
		e.brokers = append(e.brokers, address)
	}
	const longestTopic = 249
	switch e.topic = topic; {
	case topic == "":
		return diag.Errorf(e.pos, "%s names no topic", diag.Quote(e.uri)).WithHint(uriForm)
	case len(topic) > longestTopic || topic == "." || topic == ".." || !isWord(topic, "._-"):
		return diag.Errorf(e.pos, "%s is not the name of a topic", diag.Quote(topic)).
			WithHint("a name has up to %d letters, digits, dots, underscores and hyphens", longestTopic)
	}
	return nil
}

// brokerAddress returns host:port for a broker whose port may be left out.
func brokerAddress(broker string) (string, bool) {
	if !strings.Contains(broker, ":") || strings.HasSuffix(broker, "]") {
		broker += ":9092"
	}
	host, port, err := net.SplitHostPort(broker)
	number, _ := strconv.Atoi(port)
	return broker, err == nil && isWord(host, "._-:%") && isWord(port, "") && 0 < number && number < 1<<16
}

// isWord reports whether text is one or more ASCII letters, digits and the given marks.
func isWord(text, marks string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(marks, r)
	})
}

// options are those of an endpoint that have not been read yet.
type options []connector.Option

func (o options) checkNames(known []string) error {
	for i, option := range o {
		if !slices.Contains(known, option.Name) {
			err := diag.Errorf(option.Pos, "a Kafka topic has no option %s here", diag.Excerpt(option.Name))
			if err.Hint = diag.DidYouMean(option.Name, known); err.Hint == "" {
				err.Hint = "the options are " + strings.Join(known, ", ")
			}
			return err
		}
		if o.index(option.Name) < i {
			return diag.Errorf(option.Pos, "the option %s is given twice", option.Name)
		}
	}
	return nil
}

func (o options) index(name string) int {
	return slices.IndexFunc(o, func(option connector.Option) bool { return option.Name == name })
}

// take removes an option and returns it, or nil if it is not given.
func (o *options) take(name string) *connector.Option {
	i := o.index(name)
	if i < 0 {
		return nil
	}
	option := (*o)[i]
	*o = slices.Delete(*o, i, i+1)
	return &option
}

// takeHeader accepts header = false, which a declaration may have kept from reading a file.
func (o *options) takeHeader() error {
	if header := o.take("header"); header != nil && !strings.EqualFold(header.Value, "false") {
		return diag.Errorf(header.Pos, "a Kafka topic has no header").WithHint("remove the option; each message is one record")
	}
	return nil
}

// choice returns which of values an option has, or "" if it is nil.
func choice(option *connector.Option, values ...string) (string, error) {
	if option == nil {
		return "", nil
	}
	value, last := strings.ToLower(option.Value), len(values)-1
	if slices.Contains(values, value) {
		return value, nil
	}
	err := diag.Errorf(option.Pos, "the option %s must be %s or %s, not %s",
		option.Name, strings.Join(values[:last], ", "), values[last], diag.Quote(option.Value))
	err.Hint = diag.DidYouMean(value, values)
	return "", err
}
