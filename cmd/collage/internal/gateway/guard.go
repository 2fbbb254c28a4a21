package gateway

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/collage/collage/internal/webguard"
)

// tokenProtocol begins the WebSocket subprotocol that holds the token, as a browser can set no other header.
const tokenProtocol = "token."

// checkSite keeps the pages of other sites away.
func (g *Gateway) checkSite(reply http.Header, r *http.Request) error {
	if !webguard.KnownHost(r, g.Hosts...) {
		return failf(http.StatusForbidden, "the gateway is not known as %.100q: use its IP address, or add the name with --host", r.Host)
	}
	origin := r.Header.Get("Origin")
	_, host, _ := strings.Cut(origin, "://")
	switch site := r.Header.Get("Sec-Fetch-Site"); {
	case slices.Contains(g.Origins, origin):
		reply.Set("Access-Control-Allow-Origin", origin)
	case origin != "" && !strings.EqualFold(host, r.Host):
		return failf(http.StatusForbidden, "pages from %.100q may not use the gateway: allow them with --origin", origin)
	case strings.HasPrefix(r.URL.Path, "/objects") && (site == "cross-site" || site == "same-site"):
		return failf(http.StatusForbidden, "another site may link to the gateway's pages, but not to its objects")
	}
	return nil
}

// admit checks all that a request asks for, before any of it reaches the cluster.
func (g *Gateway) admit(to route, r *http.Request) error {
	if g.Token != "" {
		if given, want := sha256.Sum256([]byte(tokenOf(r))), sha256.Sum256([]byte(g.Token)); subtle.ConstantTimeCompare(given[:], want[:]) == 0 {
			return failf(http.StatusUnauthorized, "the token is wrong or missing")
		}
	}
	if to.writes && !g.Write {
		return failf(http.StatusForbidden, "the gateway is read-only: it was started without --write")
	}
	if strings.HasPrefix(r.PathValue("command"), "co:") {
		return failf(http.StatusForbidden, `commands that begin with "co:" are the library's own`)
	}
	for _, name := range []string{r.PathValue("name"), r.PathValue("command")} {
		if name != "" && !g.offers(name) {
			return failf(http.StatusForbidden, "%.100q is not among the names that the gateway was given", name)
		}
	}
	// A misspelt path would otherwise mean the whole object.
	query, err := url.ParseQuery(r.URL.RawQuery)
	if err != nil {
		return failf(http.StatusBadRequest, "the query: %v", err)
	}
	for key, values := range query {
		if !slices.Contains(to.query, key) || len(values) > 1 {
			return failf(http.StatusBadRequest, "%s takes %q, once each, and not %.100q", to.pattern, to.query, key)
		}
		if key != "path" && values[0] != "" && values[0] != "true" {
			return failf(http.StatusBadRequest, "%s takes no value: give it alone, or leave it out", key)
		}
	}
	return nil
}

func (g *Gateway) offers(name string) bool {
	return len(g.Names) == 0 || slices.Contains(g.Names, name)
}

func tokenOf(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return strings.TrimSpace(token)
	}
	for protocol := range strings.SplitSeq(strings.Join(r.Header.Values("Sec-WebSocket-Protocol"), ","), ",") {
		if encoded, ok := strings.CutPrefix(strings.TrimSpace(protocol), tokenProtocol); ok {
			token, _ := base64.RawURLEncoding.DecodeString(encoded)
			return string(token)
		}
	}
	return ""
}
