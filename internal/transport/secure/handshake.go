package secure

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"
)

// HandshakeTimeout bounds a handshake on either side.
const HandshakeTimeout = 10 * time.Second

const (
	recordHandshake = 0x16
	// plainMagic begins the answer of a node that has no secret.
	plainMagic = "\x89CoL"
	// alertRecord is a fatal protocol_version alert, the answer to a client without TLS.
	alertRecord = "\x15\x03\x03\x00\x02\x02\x46"
	// welcome is the server's first byte under TLS. A TLS 1.3 client finishes before its
	// certificate is judged, and without this would learn of a refusal only in a Read.
	welcome = 0x01

	refusalLinger = 250 * time.Millisecond
	refusalInput  = 64 << 10
)

// ErrNoHello is the server's error for a client that left without a byte, as probes do.
var ErrNoHello = errors.New("the client left without sending anything")

// Client secures a dialled stream, and returns once the server has admitted it.
// It closes raw on failure.
func Client(ctx context.Context, raw net.Conn, config *tls.Config) (*Conn, error) {
	s := newSpool(raw)
	c := &Conn{tls: tls.Client(s, config), spool: s}
	err := bounded(ctx, raw, func() error {
		if err := c.tls.Handshake(); err != nil {
			return err
		}
		var b [1]byte
		if _, err := io.ReadFull(c.tls, b[:]); err != nil {
			return err
		}
		if b[0] != welcome {
			return fmt.Errorf("%w: the peer speaks another protocol under TLS", ErrRefused)
		}
		return nil
	})
	if err != nil {
		if err = Explain(err); !errors.Is(err, ErrRefused) {
			err = fmt.Errorf("the peer did not finish the TLS handshake (it may have no secret or TLS): %w", err)
		}
		return nil, err
	}
	s.start()
	return c, nil
}

// Server secures an accepted stream. It closes raw on failure.
func Server(ctx context.Context, raw net.Conn, config *tls.Config) (*Conn, error) {
	s := newSpool(raw)
	c := &Conn{tls: tls.Server(s, config), spool: s}
	err := bounded(ctx, raw, func() error {
		var first [1]byte
		if _, err := io.ReadFull(raw, first[:]); err != nil {
			return fmt.Errorf("%w: %w", ErrNoHello, err)
		}
		if first[0] != recordHandshake {
			_, _ = io.WriteString(raw, alertRecord) // a courtesy; the refusal stands anyway
			awaitHangUp(raw)
			return fmt.Errorf("%w: the client does not speak TLS (a browser, or a node without the secret)", ErrRefused)
		}
		s.peeked.Unread(first[:])
		if err := c.tls.Handshake(); err != nil {
			awaitHangUp(raw)
			return Explain(err)
		}
		_, err := c.tls.Write([]byte{welcome})
		return err
	})
	if err != nil {
		return nil, err
	}
	s.start()
	return c, nil
}

// bounded runs a handshake, which closing raw interrupts. raw stays open only on success.
func bounded(ctx context.Context, raw net.Conn, handshake func() error) error {
	ctx, cancel := context.WithTimeout(ctx, HandshakeTimeout)
	defer cancel()
	stop := context.AfterFunc(ctx, func() { _ = raw.Close() })
	err := handshake()
	if !stop() && !errors.Is(err, ErrRefused) {
		err = ctx.Err()
	}
	if err != nil {
		_ = raw.Close()
	}
	return err
}

// awaitHangUp reads what a refused client still sends. Closing over unread input resets
// the connection, and the reset could overtake the alert that says why.
func awaitHangUp(raw net.Conn) {
	if raw.SetReadDeadline(time.Now().Add(refusalLinger)) == nil {
		_, _ = io.CopyN(io.Discard, raw, refusalInput)
	}
}

// Explain makes a handshake's error match ErrRefused, and say why, if it is a failure
// to authenticate. It returns other errors as they are.
func Explain(err error) error {
	var (
		header tls.RecordHeaderError
		verify *tls.CertificateVerificationError
		op     *net.OpError
	)
	switch {
	case errors.Is(err, errWrongSecret):
		return fmt.Errorf("%w: wrong secret: %w", ErrRefused, errWrongSecret)
	case errors.As(err, &header):
		if strings.HasPrefix(string(header.RecordHeader[:]), plainMagic) {
			return fmt.Errorf("%w: the peer has no secret/TLS, and this end has", ErrRefused)
		}
		return fmt.Errorf("%w: the peer has no secret/TLS, or is another kind of server: %w", ErrRefused, err)
	case errors.As(err, &verify):
		return fmt.Errorf("%w: the peer's certificate is not trusted: %w", ErrRefused, err)
	case errors.As(err, &op) && op.Op == "remote error": // crypto/tls's form of a received alert
		return Rejected(err)
	}
	return err
}

// Rejected is the error for an alert that the peer sent during a handshake.
func Rejected(alert error) error {
	return fmt.Errorf("%w: the peer does not accept this end's secret or certificate: %w", ErrRefused, alert)
}
