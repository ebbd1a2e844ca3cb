package kafka

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"os"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/streamsql/streamsql/internal/base/diag"
)

var errNoAnswer = errors.New("no broker answered")

func isAny(err error, targets ...error) bool {
	for _, target := range targets {
		if errors.Is(err, target) {
			return true
		}
	}
	return false
}

func is[T error](err error) bool {
	_, found := errors.AsType[T](err)
	return found
}

func isMissingTopic(err error) bool {
	return isAny(err, kerr.UnknownTopicOrPartition, kerr.UnknownTopicID)
}

// isElection reports whether the brokers answer, but are not ready, as when a topic has just been made.
func isElection(err error) bool { return kerr.IsRetriable(err) && !isMissingTopic(err) }

func isHangUp(err error) bool { return isAny(err, io.EOF, io.ErrUnexpectedEOF) }

// isPassing reports whether an error comes of an outage, which the client waits out by itself.
func isPassing(err error) bool {
	return isElection(err) || isHangUp(err) || is[net.Error](err) || kgo.IsRetryableBrokerErr(err)
}

// reason puts an error of the client or of a broker in the user's terms.
func reason(err error) string {
	if certificate, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the broker's certificate is not accepted: " + strings.TrimPrefix(certificate.Err.Error(), "x509: ")
	}
	switch {
	case errors.Is(err, kerr.UnknownTopicID): // Another topic may have its name by now.
		return "the topic was deleted"
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		return "the topic does not exist"
	case errors.Is(err, kerr.SaslAuthenticationFailed): // The broker's own words could repeat what it was sent.
		return "the broker refused the login"
	case isAny(err, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		return "the broker does not offer this kind of login"
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		return "the user is not authorised to do so"
	case isAny(err, kerr.TransactionalIDAuthorizationFailed, kerr.GroupAuthorizationFailed):
		return "the user is not authorised to use transactions, which checkpoints need"
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		return "a message, or a batch of them, is larger than the topic allows"
	case isHangUp(err):
		return "the broker closed the connection"
	case is[tls.RecordHeaderError](err):
		return "the broker does not speak TLS"
	}
	if name, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot find the host " + diag.Quote(name.Name) + ": " + name.Err
	}
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Addr != nil {
		cause := failed.Err
		if call, ok := errors.AsType[*os.SyscallError](cause); ok {
			cause = call.Err
		}
		return "cannot reach " + failed.Addr.String() + ": " + cause.Error()
	}
	return err.Error()
}

// explain returns the error for a failure to open, read or write to the topic.
func (e *endpoint) explain(verb string, err error) error {
	explained := diag.Errorf(diag.Pos{}, "cannot %s %s: %s", verb, e.uri, reason(err))
	failed, _ := errors.AsType[*net.OpError](err)
	switch {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		explained.Hint = "check its name, or create it; streamsql creates no topics"
	case errors.Is(err, kerr.SaslAuthenticationFailed):
		explained.Hint = "check the options sasl and username, and the password in the environment"
	case isAny(err, kerr.UnsupportedSaslMechanism, kerr.IllegalSaslState):
		explained.Hint = "check the option sasl against the broker's sasl.enabled.mechanisms"
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.ClusterAuthorizationFailed):
		explained.Hint = "a source needs the permission Read on the topic, and a sink needs Write, and Read too if the run takes checkpoints"
	case isAny(err, kerr.TransactionalIDAuthorizationFailed, kerr.GroupAuthorizationFailed):
		explained.Hint = "give it Write on the transactional IDs, and Read on the groups, that start with streamsql-"
	case isAny(err, kerr.MessageTooLarge, kerr.RecordListTooLarge):
		explained.Hint = "set the option max_record_size to the topic's max.message.bytes, or raise that"
	case is[*tls.CertificateVerificationError](err):
		explained.Hint = "name its authority's certificate with tls_ca, and the broker as its certificate does"
	case is[tls.RecordHeaderError](err):
		explained.Hint = "remove the options for TLS, or use the broker's port for it"
	case errors.Is(err, errNoAnswer) || failed != nil && failed.Op == "dial":
		explained.Hint = "check the address, and that the brokers can be reached at their advertised.listeners"
	case isHangUp(err) || failed != nil:
		explained.Hint = e.handshakeHint()
	}
	return explained
}

// handshakeHint lists why a broker may hang up without giving a reason.
func (e *endpoint) handshakeHint() string {
	transport, login := "need tls = true", "need a login, with the option sasl"
	if e.useTLS {
		transport = "not speak TLS, or need tls_cert and tls_key"
	}
	if e.mechanism != "" {
		login = "have refused the login: check sasl, username and the password"
	}
	return "it may " + transport + ", or it may " + login
}
