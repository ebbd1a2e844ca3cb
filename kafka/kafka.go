// Package kafka lets scripts read and write Apache Kafka topics, as kafka://broker[,broker…]/topic.
// It is a package of its own so that only the programs that want it link a Kafka client.
//
//	options := streamsql.Options{AllowNetwork: true, Connectors: []streamsql.Connector{kafka.Connector()}}
//
// The options of sources and sinks, and what is promised of each, are in docs/kafka.md.
package kafka

import (
	"time"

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

func (scheme) Prefix() string { return prefix }

func (scheme) IsLive() bool { return true }

// Resumable says that both sources and sinks are exact across a crash.
func (scheme) Resumable() bool { return true }
