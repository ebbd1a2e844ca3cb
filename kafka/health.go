package kafka

import (
	"context"
	"errors"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/base/diag"
)

// health turns a client's many failed attempts into one warning when a broker is lost, and one when
// it is back.
type health struct {
	uri  string
	warn func(string) // may be nil

	mutex    sync.Mutex
	watching bool            // false at the start, when a failure is an error, and after the end
	lost     map[string]bool // by address
	last     error
}

func newHealth(uri string, warn func(string)) *health {
	return &health{uri: uri, warn: warn, lost: map[string]bool{}}
}

func (h *health) report(message string) {
	if h.warn != nil {
		h.warn(diag.Escape(h.uri + ": " + message))
	}
}

// OnBrokerConnect is called by the client after each attempt to connect and log in.
func (h *health) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if errors.Is(err, context.Canceled) || errors.Is(err, kgo.ErrClientClosed) {
		return
	}
	h.mutex.Lock()
	defer h.mutex.Unlock()
	if err != nil {
		h.last = err
	}
	address := net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port)))
	if !h.watching || h.lost[address] == (err != nil) {
		return
	}
	if h.lost[address] = err != nil; err != nil {
		h.report("lost the broker " + address + ", and will keep trying: " + reason(err))
	} else {
		h.report("the broker " + address + " is back")
	}
}

func (h *health) watch()   { h.setWatching(true) }
func (h *health) silence() { h.setWatching(false) }

func (h *health) setWatching(watching bool) {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	h.watching = watching
}

// lastFailure returns why the latest failed attempt to connect failed, or nil if none has.
func (h *health) lastFailure() error {
	h.mutex.Lock()
	defer h.mutex.Unlock()
	return h.last
}
