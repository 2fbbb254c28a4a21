package secure_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/hex"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/secure"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestCheck(t *testing.T) {
	site := func(edit func(*tls.Config)) *tls.Config {
		c := conntest.SiteTLS(t)
		edit(c)
		return c
	}
	for _, c := range []struct {
		secret string
		site   *tls.Config
		want   string
	}{
		{"", nil, ""},
		{strings.Repeat("x", 32), nil, ""},
		{"", conntest.SiteTLS(t), ""},
		{strings.Repeat("x", 31), nil, "openssl rand"},
		{strings.Repeat("é", 16), nil, "at least 32"},
		{conntest.Secret, conntest.SiteTLS(t), "choose one"},
		{"", site(func(c *tls.Config) { c.RootCAs = nil }), "RootCAs"},
		{"", site(func(c *tls.Config) { c.ClientCAs = nil }), "ClientCAs"},
		{"", site(func(c *tls.Config) { c.Certificates = nil }), "Certificates"},
		{"", site(func(c *tls.Config) { c.InsecureSkipVerify = true }), "InsecureSkipVerify"},
		{"", site(func(c *tls.Config) { c.MaxVersion = tls.VersionTLS12 }), "1.3"},
	} {
		switch err := secure.Check(c.secret, c.site); {
		case err == nil && c.want == "":
		case err == nil || c.want == "" || !strings.Contains(err.Error(), c.want):
			t.Errorf("got %v, want %q", err, c.want)
		case c.secret != "" && strings.Contains(err.Error(), c.secret):
			t.Errorf("%q shows the secret", err)
		}
	}
}

// Builds must agree on the key. The value is from `openssl kdf`.
func TestDerivedKeyIsStable(t *testing.T) {
	key, err := secure.Derive(conntest.Secret, "tls ed25519", 32)
	must(t, err)
	if got := hex.EncodeToString(key); got != "cec87adcdd40758821b51eaf464d0cf0ed9a7d63829df9b66dcdad32fd892df9" {
		t.Errorf("derived %s", got)
	}
}

// Nothing here is dialled or looked up in DNS.
func TestOnHost(t *testing.T) {
	for _, c := range []struct {
		host, iface string
		exposed     bool
	}{
		{"127.0.0.1", "", false},
		{"127.8.9.10", "", false},
		{"::1", "", false},
		{"::ffff:127.0.0.1", "", false},
		{"localhost", "", false},
		{"", "127.0.0.1", false},
		{"239.255.42.43", "127.0.0.1", false},
		{"", "", true},
		{"0.0.0.0", "", true},
		{"::", "", true},
		{"192.0.2.1", "", true},
		{"192.0.2.1", "127.0.0.1", true},
		{"239.255.42.43", "", true},
		{"239.255.42.43", "no-such-interface", true},
	} {
		if err := secure.OnHost(t.Context(), c.host, c.iface); errors.Is(err, secure.ErrExposed) != c.exposed || !c.exposed && err != nil {
			t.Errorf("host %q on %q: %v", c.host, c.iface, err)
		}
	}
}

// tap counts and keeps what goes to the stream below TLS.
type tap struct {
	net.Conn
	tries atomic.Int32
	wire  bytes.Buffer
}

func (c *tap) TryWrite(p []byte) (int, error) {
	c.tries.Add(1)
	c.wire.Write(p)
	return poll.TryWrite(c.Conn, p)
}

func shake(t *testing.T, client, server *tls.Config) (below *tap, a, b *secure.Conn, clientErr, serverErr error) {
	t.Helper()
	near, far := conntest.Pair(t, "pipe://", connection.Config{})
	below = &tap{Conn: near}
	done := make(chan struct{})
	go func() {
		defer close(done)
		b, serverErr = secure.Server(t.Context(), far, server)
	}()
	a, clientErr = secure.Client(t.Context(), below, client)
	<-done
	return below, a, b, clientErr, serverErr
}

func session(t *testing.T) (below *tap, a, b *secure.Conn) {
	t.Helper()
	config, err := secure.ServerConfig(context.Background(), conntest.Secret, nil)
	must(t, err)
	below, a, b, clientErr, serverErr := shake(t, config, config)
	must(t, errors.Join(clientErr, serverErr))
	return below, a, b
}

func TestServerRefusesClientsThatSkipTheirOwnChecks(t *testing.T) {
	pinned, err := secure.ServerConfig(context.Background(), conntest.Secret, nil)
	must(t, err)
	other, err := secure.ClientConfig(context.Background(), conntest.Secret+"x", nil, "")
	must(t, err)
	site := conntest.SiteTLS(t)
	site.ClientAuth = tls.NoClientCert
	lax, err := secure.ServerConfig(context.Background(), "", site)
	must(t, err)
	choosing := site.Clone()
	choosing.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) { return site, nil }
	choosing, err = secure.ServerConfig(context.Background(), "", choosing)
	must(t, err)
	// The right certificate is public; it must not do without its key.
	right, err := pinned.GetCertificate(new(tls.ClientHelloInfo))
	must(t, err)
	wrong, err := other.GetCertificate(new(tls.ClientHelloInfo))
	must(t, err)
	copied := tls.Certificate{Certificate: right.Certificate, PrivateKey: wrong.PrivateKey}

	for name, c := range map[string]struct {
		server  *tls.Config
		certs   []tls.Certificate
		version uint16
	}{
		"secret, no certificate":   {server: pinned},
		"secret, another key":      {server: pinned, certs: []tls.Certificate{*wrong}},
		"secret, certificate only": {server: pinned, certs: []tls.Certificate{copied}},
		"secret, TLS 1.2":          {server: pinned, certs: []tls.Certificate{*right}, version: tls.VersionTLS12},
		"site, no certificate":     {server: lax},
		"site, another CA":         {server: lax, certs: conntest.SiteTLS(t).Certificates},
		"site, TLS 1.2":            {server: lax, certs: site.Certificates, version: tls.VersionTLS12},
		"chosen, no certificate":   {server: choosing},
	} {
		client := &tls.Config{InsecureSkipVerify: true, Certificates: c.certs, MaxVersion: c.version}
		if _, _, _, clientErr, serverErr := shake(t, client, c.server); serverErr == nil || !errors.Is(clientErr, secure.ErrRefused) {
			t.Errorf("%s: the client got %v, the server %v", name, clientErr, serverErr)
		}
	}
}

func TestRecordsAreEncryptedAndGathered(t *testing.T) {
	below, a, b := session(t)
	want := bytes.Repeat([]byte("plain text"), 10000) // seven records
	_, err := a.Write(want)
	must(t, err)
	if n := below.tries.Load(); n != 1 || below.wire.Len() <= len(want) || bytes.Contains(below.wire.Bytes(), want[:10]) {
		t.Errorf("%d writes of %d bytes, want one, encrypted", n, below.wire.Len())
	}
	must(t, a.Close())
	if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, want) {
		t.Errorf("read %d bytes, %v", len(got), err)
	}
}

// stall leaves bytes in c's spool, and returns all that c has taken.
func stall(t *testing.T, c *secure.Conn) []byte {
	t.Helper()
	p := conntest.Pattern(1, 4<<20)
	n, err := c.TryWrite(p)
	if must(t, err); n == len(p) {
		t.Fatal("the spool has no bound")
	}
	return p[:n]
}

func TestSpoolOutlivesClose(t *testing.T) {
	for name, deadline := range map[string]time.Time{"after waiting": {}, "at once": time.Unix(1, 0)} {
		t.Run(name, func(t *testing.T) {
			_, a, b := session(t)
			want := stall(t, a)
			must(t, errors.Join(a.SetWriteDeadline(deadline), a.Close()))
			if got, err := io.ReadAll(b); err != nil || !bytes.Equal(got, want) {
				t.Errorf("read %d of %d bytes, %v", len(got), len(want), err)
			}
		})
	}
}

func TestTwoStalledEndsCloseWithoutLingering(t *testing.T) {
	running := goleak.IgnoreCurrent()
	_, a, b := session(t)
	stall(t, a)
	stall(t, b)
	past := time.Unix(1, 0)
	must(t, errors.Join(a.SetDeadline(past), a.Close(), b.SetDeadline(past), b.Close()))
	goleak.VerifyNone(t, running)
}
