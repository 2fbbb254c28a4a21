package main

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/collage/collage/cmd/collage/internal/gateway"
	"github.com/collage/collage/cmd/collage/internal/jsonfile"
	"github.com/collage/collage/internal/flagtext"
)

const (
	aToken             = "a token: make one with 'collage keygen FILE', and give --token-file FILE or CO_GATEWAY_TOKEN"
	minToken, maxToken = 16, 1024
)

type gatewayOptions struct {
	gateway.Config
	address, tokenFile, certFile, keyFile, pagesDir, maxBody string

	tls *tls.Config
}

// load checks the flags, and reads the files that they name.
func (o *gatewayOptions) load(secret string, secretFiles []string) (err error) {
	switch {
	case o.MaxClients < 1 || o.MaxClients > 1<<20 || o.MaxItems < 1 || o.Patience <= 0:
		return errors.New("--max-clients, --max-items and --wait must be above 0, and --max-clients at most 1048576")
	case slices.Contains(o.Names, ""):
		return errors.New("a name is empty")
	}
	if o.MaxBody, err = flagtext.ParseSize(o.maxBody); err != nil {
		return fmt.Errorf("--max-body: %w", err)
	}
	for i := range o.Origins {
		if o.Origins[i], err = parseOrigin(o.Origins[i]); err != nil {
			return err
		}
	}
	if err := o.loadToken(secret); err != nil {
		return err
	}
	if o.certFile != "" || o.keyFile != "" {
		certificate, err := tls.LoadX509KeyPair(o.certFile, o.keyFile)
		if err != nil {
			return fmt.Errorf("--tls-cert and --tls-key: %w", err)
		}
		o.tls, o.Hosts = &tls.Config{Certificates: []tls.Certificate{certificate}}, append(o.Hosts, certificate.Leaf.DNSNames...)
	}
	if o.pagesDir == "" {
		return nil
	}
	root, err := os.OpenRoot(o.pagesDir)
	if err != nil {
		return fmt.Errorf("--pages: %w", err)
	}
	o.Pages = root.FS()
	for _, file := range append(secretFiles, o.tokenFile, o.keyFile) {
		if file != "" && isInside(file, o.pagesDir) {
			return fmt.Errorf("--pages would serve %s to anyone: move it out of %s", file, o.pagesDir)
		}
	}
	return nil
}

// parseOrigin returns a site as a browser names it.
func parseOrigin(text string) (string, error) {
	u, err := url.Parse(strings.ToLower(text))
	if err != nil || u.Scheme == "" || u.Host == "" || strings.Contains(u.Host, "*") || strings.TrimSuffix(u.String(), "/") != u.Scheme+"://"+u.Host {
		return "", fmt.Errorf("--origin %q: want a scheme, a host and perhaps a port, as in http://localhost:5173", text)
	}
	return u.Scheme + "://" + strings.TrimSuffix(u.Host, map[string]string{"http": ":80", "https": ":443"}[u.Scheme]), nil
}

func (o *gatewayOptions) loadToken(secret string) (err error) {
	text, from := os.Getenv("CO_GATEWAY_TOKEN"), "CO_GATEWAY_TOKEN"
	if o.tokenFile != "" {
		from = o.tokenFile
		if text, err = readToken(o.tokenFile); err != nil {
			return fmt.Errorf("--token-file: %w", err)
		}
	}
	switch o.Token = strings.TrimSpace(text); {
	case text == "" && o.tokenFile == "" && o.Write:
		return errors.New("--write needs " + aToken)
	case text == "" && o.tokenFile == "":
		return nil
	case strings.ContainsFunc(o.Token, func(r rune) bool { return r <= ' ' || r > '~' || r == '"' || r == '\'' }):
		return fmt.Errorf("%s must hold the token alone: one word of ASCII, without quotes or comments", from)
	case len(o.Token) < minToken || len(o.Token) > maxToken:
		return fmt.Errorf("the token in %s has %d characters, and needs %d to %d", from, len(o.Token), minToken, maxToken)
	case o.Token == secret:
		return fmt.Errorf("the token in %s is the cluster's secret, with which each browser could join the cluster: make another", from)
	}
	return nil
}

func readToken(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, 8*maxToken))
	if err == nil {
		text, err = jsonfile.ToUTF8(text)
	}
	return string(text), err
}

func isInside(file, dir string) bool {
	target, err := os.Stat(dir)
	file, _ = filepath.Abs(file)
	file, _ = filepath.EvalSymlinks(file)
	for ; err == nil && file != filepath.Dir(file); file = filepath.Dir(file) {
		if above, err := os.Stat(filepath.Dir(file)); err == nil && os.SameFile(above, target) {
			return true
		}
	}
	return false
}
