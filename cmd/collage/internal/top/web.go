package top

import (
	"cmp"
	"embed"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/collage/collage/cmd/collage/internal/cli"
)

//go:embed page
var page embed.FS

const maxConnections = 64

// A Site serves the latest snapshot, so more browsers put no more load on the cluster.
type Site struct {
	URL      string
	Loopback bool

	server *http.Server
	latest atomic.Pointer[Snapshot]
}

// Serve starts a Site at an address. Without a host, that is on loopback.
func Serve(address string) (*Site, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, cli.Usage("%w; want host:port, as in 127.0.0.1:8080", err)
	}
	host = cmp.Or(host, "127.0.0.1")
	listener, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	s := &Site{URL: fmt.Sprintf("http://%s/", listener.Addr()), Loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback()}
	mux := http.NewServeMux()
	mux.Handle("GET /page/", http.FileServerFS(page))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/top.html") })
	mux.HandleFunc("GET /snapshot", s.serveSnapshot)
	s.server = &http.Server{Handler: guard(host, mux), ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	go func() { _ = s.server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	return s, nil
}

// Show replaces the snapshot that browsers get.
func (s *Site) Show(snapshot Snapshot) { s.latest.Store(&snapshot) }

// Close ends the site and its connections.
func (s *Site) Close() error { return s.server.Close() }

func (s *Site) serveSnapshot(w http.ResponseWriter, _ *http.Request) {
	latest := s.latest.Load()
	if latest == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = cli.WriteJSON(w, latest, false) // an error means that the browser has gone
}

// guard keeps the pages of other sites from reading the cluster. No request changes anything.
func guard(ownHost string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// Another site can point its own name at this address, and is then the same origin.
		host, _, err := net.SplitHostPort(r.Host)
		if err != nil {
			host = strings.Trim(r.Host, "[]")
		}
		if net.ParseIP(host) == nil && !strings.EqualFold(host, "localhost") && !strings.EqualFold(host, ownHost) {
			http.Error(w, "unknown host: use an IP address, localhost, or the name given to --http", http.StatusForbidden)
			return
		}
		// It may link to the page, but not load what is behind it.
		if site := r.Header.Get("Sec-Fetch-Site"); r.URL.Path != "/" && (site == "cross-site" || site == "same-site") {
			http.Error(w, "request from another site", http.StatusForbidden)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
