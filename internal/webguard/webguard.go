// Package webguard keeps the pages of other sites away from a local web view.
package webguard

import (
	"net"
	"net/http"
	"slices"
	"strings"
)

// KnownHost reports whether a request is for an IP address, localhost or one of the names.
// Another site can point its own name at this address, and is then the same origin.
func KnownHost(r *http.Request, names ...string) bool {
	host, _, err := net.SplitHostPort(r.Host)
	if err != nil {
		host = strings.Trim(r.Host, "[]")
	}
	is := func(name string) bool { return strings.EqualFold(host, name) }
	return net.ParseIP(host) != nil || is("localhost") || slices.ContainsFunc(names, is)
}

// Handler lets only its own page through to next. OwnHost is the name that the server was told to listen on.
func Handler(ownHost string, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !KnownHost(r, ownHost) {
			http.Error(w, "unknown host: use an IP address, localhost, or the name that this server listens on", http.StatusForbidden)
			return
		}
		// It may link to the page, but not load what is behind it.
		if site := r.Header.Get("Sec-Fetch-Site"); r.URL.Path != "/" && (site == "cross-site" || site == "same-site") {
			http.Error(w, "request from another site", http.StatusForbidden)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
