// Package kafka lets scripts read and write Apache Kafka topics, as kafka://broker[,broker…]/topic.
// It is a package of its own so that only the programs that want it link a Kafka client.
//
//	options := streamsql.Options{AllowNetwork: true, Connectors: []streamsql.Connector{kafka.Connector()}}
//
// The options of sources and sinks, and what is promised of each, are in docs/kafka.md.
package kafka

import (
	"context"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/data/types"

	"github.com/streamsql/streamsql"
	"github.com/streamsql/streamsql/internal/base/opaque"
	"github.com/streamsql/streamsql/internal/connector"
)

const prefix = "kafka://"

// Connector returns the connector for kafka:// URIs. It holds no state, so runs may share one.
//
// A script that may use it chooses both the broker and the environment variable whose value is sent
// there as a password. Offer it only to scripts that are trusted with the process's environment.
func Connector() streamsql.Connector {
	return opaque.Seal[streamsql.Connector, connector.Scheme](scheme{
		startLimit: 8 * time.Second, discoverEvery: 10 * time.Second, stopLimit: 2 * time.Second, transactionLimit: time.Minute,
	})
}

// scheme implements connector.Scheme.
type scheme struct {
	startLimit       time.Duration // for the brokers' first answers
	discoverEvery    time.Duration // between looks for new partitions
	stopLimit        time.Duration // for the last acknowledgements after a run is cancelled
	transactionLimit time.Duration // after which a broker aborts a transaction, as when its run has crashed
}

func (scheme) Name() string { return "kafka" }

func (k scheme) Source(e connector.Endpoint) *connector.Readable {
	if !strings.HasPrefix(e.URI, prefix) {
		return nil
	}
	return &connector.Readable{
		Live: true, Divisible: true, Positions: true, Waits: true,
		Check: func(s connector.Schema) error {
			_, err := planSource(e, s)
			return err
		},
		Open: func(ctx context.Context, s connector.Schema, settings connector.Settings) (connector.Source, error) {
			return k.openSource(ctx, e, s, settings)
		},
	}
}

func (k scheme) Sink(e connector.Endpoint) *connector.Writable {
	if !strings.HasPrefix(e.URI, prefix) {
		return nil
	}
	return &connector.Writable{
		Key: e.Option("key"), ByOptions: true, Exact: true,
		Check: func() error {
			_, err := planSink(e)
			return err
		},
		Open: func(ctx context.Context, outputs [][]types.Column, settings connector.SinkSettings) (connector.Output, error) {
			return k.openSink(ctx, e, outputs, settings)
		},
	}
}
