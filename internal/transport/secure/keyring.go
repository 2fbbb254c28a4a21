package secure

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/hex"
	"fmt"
	"math/big"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// A key is what every holder of a secret has. Its certificate merely carries it: names and dates are not looked at.
type key struct {
	secret      string
	public      ed25519.PublicKey
	certificate tls.Certificate
	hint        string // tells a listener that has two keys which one to show
}

func deriveKey(secret string) (*key, error) {
	seed, err := Derive(secret, "tls ed25519", ed25519.SeedSize)
	if err != nil {
		return nil, fmt.Errorf("deriving a key from the secret: %w", err)
	}
	private := ed25519.NewKeyFromSeed(seed)
	public := ed25519.PublicKey(private[ed25519.SeedSize:])
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1),
		Subject:      pkix.Name{CommonName: protocol},
		NotBefore:    time.Unix(0, 0),
		NotAfter:     time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	sum := sha256.Sum256(public)
	return &key{secret, public, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, "k" + hex.EncodeToString(sum[:4])}, err
}

// A Keyring holds a secret and, for a while, the one that it has replaced.
type Keyring struct {
	mu              sync.Mutex
	present, former *key
	formerUntil     time.Time
}

// NewKeyring takes a secret that Check has passed.
func NewKeyring(secret string) (*Keyring, error) {
	k, err := deriveKey(secret)
	return &Keyring{present: k}, err
}

// Replace reports whether the secret is another than the present one, which then holds for the overlap.
func (r *Keyring) Replace(secret string, overlap time.Duration) (bool, error) {
	k, err := deriveKey(secret)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err != nil || secret == r.present.secret {
		return false, err
	}
	r.present, r.former, r.formerUntil = k, r.present, time.Now().Add(overlap)
	return true, nil
}

// Secret is the present one.
func (r *Keyring) Secret() string { return r.keys()[0].secret }

// keys has the present one first.
func (r *Keyring) keys() []*key {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.formerUntil) {
		return []*key{r.present, r.former}
	}
	return []*key{r.present}
}

type keyringKey struct{}

// WithKeyring makes a dial or a listener that is started under ctx use the keyring in place of its secret.
func WithKeyring(ctx context.Context, r *Keyring) context.Context {
	return context.WithValue(ctx, keyringKey{}, r)
}

// pinned accepts only the keyring's keys. It serves a listener, or one dial.
func (r *Keyring) pinned() *tls.Config {
	var hints []string
	for _, k := range r.keys() {
		hints = append(hints, k.hint)
	}
	var theirs atomic.Pointer[key]
	return &tls.Config{
		ServerName: strings.Join(hints, "."),
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			keys := r.keys()
			if !slices.Contains(strings.Split(hello.ServerName, "."), keys[0].hint) {
				keys = keys[len(keys)-1:] // a node of the first release gives no hint, and has not changed its secret
			}
			return &keys[0].certificate, nil
		},
		// A dialler has verified the listener by then, and answers with the same key.
		GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
			if k := theirs.Load(); k != nil {
				return &k.certificate, nil
			}
			return &r.keys()[0].certificate, nil
		},
		ClientAuth:         tls.RequireAnyClientCert,
		InsecureSkipVerify: true, //nolint:gosec // VerifyConnection pins the key in place of a chain
		VerifyConnection: func(s tls.ConnectionState) error {
			for _, k := range r.keys() {
				if len(s.PeerCertificates) > 0 && k.public.Equal(s.PeerCertificates[0].PublicKey) {
					theirs.Store(k)
					return nil
				}
			}
			return errWrongSecret
		},
	}
}
