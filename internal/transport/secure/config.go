// Package secure turns a secret or a site's tls.Config into mutual TLS 1.3, and runs
// that over any stream. It also decides which addresses may do without.
package secure

import (
	"context"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MinSecret is the least number of characters in a secret.
const MinSecret = 32

// protocol is the ALPN name, which QUIC cannot do without.
const protocol = "collage"

// anonymousProtocol differs, so that a secret on one side only fails with a clear cause.
const anonymousProtocol = "collage-anonymous"

// ErrRefused is matched by authentication failures that trying again will not cure.
var ErrRefused = errors.New("authentication failed")

var errWrongSecret = errors.New("the peer does not have the same secret")

// Enabled reports whether the settings ask for encryption.
func Enabled(secret string, site *tls.Config) bool { return secret != "" || site != nil }

var assignment = regexp.MustCompile(`(?i)^(?:export |set |\$env:)?\s*\w*SECRET\w*\s*[=:]`)

// Oddity says what a secret holds that its user may not have meant as a part of it, or nothing. It shows none of it.
func Oddity(secret string) string {
	what := ""
	switch first, _ := utf8.DecodeRuneInString(secret); {
	case strings.HasPrefix(secret, "#"), strings.Contains(secret, " #"), strings.Contains(secret, "\t#"), strings.Contains(secret, "\n#"):
		what = "a comment"
	case assignment.MatchString(secret):
		what = "a variable's name, as in CO_SECRET="
	case strings.ContainsAny(secret, "\r\n"):
		what = "several lines"
	case strings.ContainsRune("\"'`“‘„", first):
		what = "quotes"
	case strings.ContainsFunc(secret, func(r rune) bool { return !unicode.IsPrint(r) }), strings.TrimSpace(secret) != secret:
		what = "invisible characters"
	default:
		return ""
	}
	return "this end's secret has " + what + ", and all of its text counts"
}

// Check reports what is wrong with the settings. Having neither is valid.
func Check(secret string, site *tls.Config) error {
	switch {
	case secret != "" && site != nil:
		return errors.New("both Secret and TLS are set: choose one")
	case secret != "" && utf8.RuneCountInString(secret) < MinSecret:
		return fmt.Errorf("the secret is too short: it needs at least %d random characters; make one with `collage keygen` or `openssl rand -hex 32`", MinSecret)
	case site == nil:
		return nil
	case site.InsecureSkipVerify:
		return errors.New("TLS.InsecureSkipVerify is set, but certificates are always verified: put your CA in TLS.RootCAs")
	case site.RootCAs == nil || site.ClientCAs == nil:
		return errors.New("TLS needs explicit CA pools in both RootCAs and ClientCAs: the system's roots would admit strangers")
	case len(site.Certificates) == 0 && (site.GetCertificate == nil || site.GetClientCertificate == nil):
		return errors.New("TLS needs this end's certificate: set Certificates, or both GetCertificate and GetClientCertificate")
	case site.MaxVersion != 0 && site.MaxVersion < tls.VersionTLS13:
		return errors.New("TLS.MaxVersion rules out TLS 1.3, the only version in use")
	}
	return nil
}

// ClientConfig returns the configuration for dialling host. A site's certificate must be
// valid for its ServerName, else for host, else (where there is no host) for "localhost".
func ClientConfig(ctx context.Context, secret string, site *tls.Config, host string) (*tls.Config, error) {
	c, err := build(ctx, secret, site)
	if err != nil {
		return nil, err
	}
	if site != nil && c.ServerName == "" {
		if c.ServerName = host; host == "" {
			c.ServerName = "localhost"
		}
	}
	return c, nil
}

// ServerConfig returns the configuration for a listener.
func ServerConfig(ctx context.Context, secret string, site *tls.Config) (*tls.Config, error) {
	c, err := build(ctx, secret, site)
	if err != nil {
		return nil, err
	}
	if choose := c.GetConfigForClient; choose != nil {
		// What the callback returns replaces c, so the same rules must hold for it.
		c.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			chosen, err := choose(hello)
			if chosen == nil || err != nil {
				return nil, err
			}
			return build(context.Background(), "", chosen)
		}
	}
	return c, nil
}

func build(ctx context.Context, secret string, site *tls.Config) (*tls.Config, error) {
	if err := Check(secret, site); err != nil {
		return nil, err
	}
	var c *tls.Config
	switch {
	case site != nil:
		c = site.Clone()
		c.ClientAuth = tls.RequireAndVerifyClientCert
	case secret != "":
		keyring, _ := ctx.Value(keyringKey{}).(*Keyring)
		if keyring == nil {
			var err error
			if keyring, err = NewKeyring(secret); err != nil {
				return nil, err
			}
		}
		c = keyring.pinned()
	default:
		return nil, errors.New("neither Secret nor TLS is set")
	}
	c.MinVersion = tls.VersionTLS13
	c.NextProtos = []string{protocol}
	// A ticket that the dialler never reads would turn its Close into a TCP reset.
	c.SessionTicketsDisabled = true
	c.DynamicRecordSizingDisabled = true
	return c, nil
}

// Anonymous returns a configuration for either end of a transport that can't do without
// TLS, where there is neither a secret nor a CA. It has a throwaway key, and trusts anyone.
func Anonymous() (*tls.Config, error) {
	c, err := build(context.Background(), rand.Text()+rand.Text(), nil)
	if err != nil {
		return nil, err
	}
	c.ClientAuth, c.VerifyConnection = tls.NoClientCert, nil
	c.NextProtos = []string{anonymousProtocol}
	return c, nil
}

// IsAnonymous reports whether c came from Anonymous.
func IsAnonymous(c *tls.Config) bool { return slices.Contains(c.NextProtos, anonymousProtocol) }

// Derive returns n bytes of key from the secret. Keys for different purposes are unrelated.
func Derive(secret, purpose string, n int) ([]byte, error) {
	return hkdf.Key(sha256.New, []byte(secret), []byte("collage secret v1"), purpose, n)
}
