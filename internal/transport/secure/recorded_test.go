package secure_test

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"encoding/hex"
	"slices"
	"testing"

	"github.com/collage/collage/internal/transport/secure"
)

// Nodes of different releases recognise each other by these. Never change them.
func TestRecordedKeyAndProtocolNames(t *testing.T) {
	const (
		secret    = "0123456789abcdef0123456789abcdef"
		publicKey = "07e78e4ec2ec01c64cf98b9c8f368ce1fbaaa8daa7ff60e2d75ef3bef6e8feec"
	)
	c, err := secure.ServerConfig(context.Background(), secret, nil)
	if err != nil {
		t.Fatal(err)
	}
	shown, err := c.GetCertificate(new(tls.ClientHelloInfo))
	if err != nil {
		t.Fatal(err)
	}
	public := shown.PrivateKey.(ed25519.PrivateKey).Public().(ed25519.PublicKey)
	if got := hex.EncodeToString(public); got != publicKey {
		t.Errorf("the secret's public key is %s", got)
	}
	anonymous, err := secure.Anonymous()
	if err != nil {
		t.Fatal(err)
	}
	if !slices.Contains(c.NextProtos, "collage") || !slices.Contains(anonymous.NextProtos, "collage-anonymous") {
		t.Errorf("the ALPN names are %q, and %q without a secret", c.NextProtos, anonymous.NextProtos)
	}
}
