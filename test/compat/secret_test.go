package compat

import (
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/collage/collage/co"
)

func TestJoiningWithASecretAsThePageSays(t *testing.T) {
	t.Parallel()
	const secret = "0123456789abcdef0123456789abcdef"
	seed, err := hkdf.Key(sha256.New, []byte(secret), []byte("collage secret v1"), "tls ed25519", 32)
	check(t, err)
	key := ed25519.NewKeyFromSeed(seed)
	public := key.Public().(ed25519.PublicKey)
	hash := sha256.Sum256(public)
	name := fmt.Sprintf("k%x", hash[:4])
	page, err := os.ReadFile("../../doc/internals/protocol.md")
	check(t, err)
	for _, text := range []string{secret, fmt.Sprintf("%x", seed), fmt.Sprintf("%x", public), name} {
		if !strings.Contains(string(page), "`"+text+"`") {
			t.Errorf("the page's test vector lacks %s", text)
		}
	}

	certificate, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), public, key)
	check(t, err)
	for _, name := range []string{"", name} {
		n, err := co.Start(t.Context(), co.Config{Secret: secret})
		check(t, err)
		t.Cleanup(func() { _ = n.Close() })
		o := plainOpening()
		o.tls = &tls.Config{
			Certificates: []tls.Certificate{{Certificate: [][]byte{certificate}, PrivateKey: key}},
			MinVersion:   tls.VersionTLS13, NextProtos: []string{"collage"}, ServerName: name, InsecureSkipVerify: true,
			VerifyConnection: func(s tls.ConnectionState) error {
				if !public.Equal(s.PeerCertificates[0].PublicKey) || s.NegotiatedProtocol != "collage" {
					return errors.New("the node has another key or protocol")
				}
				return nil
			},
		}
		newClient(t).dial(n.Addr(), o)
		equal(t, n.Peers()[0].Name(), "client")
	}
}
