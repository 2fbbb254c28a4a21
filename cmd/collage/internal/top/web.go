package top

import (
	"embed"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/net/netutil"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/internal/webguard"
)

//go:embed page
var page embed.FS

const maxConnections = 64

// UsualAddress is fixed, so that a page that is open finds the next run.
const UsualAddress = "127.0.0.1:7420"

// A Server serves the latest snapshot, so more browsers put no more load on the cluster.
type Server struct {
	URL      string
	Loopback bool

	server *http.Server
	latest atomic.Pointer[health.Snapshot]
}

// Serve starts a Server at an address. Without a host, that is on loopback.
// With orAnyPort, it takes a free port if that one is in use.
func Serve(address string, orAnyPort bool) (*Server, error) {
	host, port, err := webguard.Split(address)
	if err != nil {
		return nil, cli.Usage("%w", err)
	}
	listener, err := webguard.Listen(host, port, orAnyPort)
	if err != nil {
		return nil, err
	}
	s := &Server{URL: fmt.Sprintf("http://%s/", listener.Addr()), Loopback: listener.Addr().(*net.TCPAddr).IP.IsLoopback()}
	mux := http.NewServeMux()
	mux.Handle("GET /page/", http.FileServerFS(page))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, page, "page/top.html") })
	mux.HandleFunc("GET /snapshot", s.serveSnapshot)
	s.server = &http.Server{Handler: webguard.Handler(host, mux), ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
	go func() { _ = s.server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	return s, nil
}

// Show replaces the snapshot that browsers get.
func (s *Server) Show(snapshot health.Snapshot) { s.latest.Store(&snapshot) }

// Close ends the site and its connections.
func (s *Server) Close() error { return s.server.Close() }

func (s *Server) serveSnapshot(w http.ResponseWriter, _ *http.Request) {
	latest := s.latest.Load()
	if latest == nil {
		w.WriteHeader(http.StatusNoContent)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	_ = cli.WriteJSON(w, latest, false) // an error means that the browser has gone
}
