// Package gateway serves a cluster's objects and commands over HTTP and WebSockets.
package gateway

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"sync"
	"time"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

//go:embed collage.js
var module []byte

// writeTime is how long a client has to take an answer or a message.
const writeTime = time.Minute

// Config says what a gateway offers, and to whom.
type Config struct {
	Names   []string // of objects and commands; all if there are none
	Write   bool
	Token   string
	Hosts   []string // the gateway's own names
	Origins []string // other sites whose pages may use it
	Pages   fs.FS    // may be nil

	MaxClients int
	MaxBody    int64
	MaxItems   int
	Timeout    time.Duration // for the cluster or a name; 0 is for ever
	Patience   time.Duration // for a master to take a change
}

// A Gateway is an http.Handler.
type Gateway struct {
	Config
	node    *co.Node
	ctx     context.Context
	mux     http.ServeMux
	clients chan struct{}

	mu    sync.Mutex
	feeds map[string]*feed
}

type route struct {
	pattern string
	query   []string // the parameters that it takes
	writes  bool
	serve   func(*Gateway, http.ResponseWriter, *http.Request) error
}

var routes = []route{
	{"GET /objects", nil, false, (*Gateway).list},
	{"GET /objects/{name}", []string{"path"}, false, (*Gateway).get},
	{"GET /objects/{name}/watch", []string{"path", "paced"}, false, (*Gateway).watch},
	{"PUT /objects/{name}", []string{"path", "add"}, true, (*Gateway).set},
	{"POST /objects/{name}/commands/{command}", nil, true, (*Gateway).callObject},
	{"POST /nodes/{node}/commands/{command}", nil, true, (*Gateway).callNode},
}

// New returns a gateway whose replicas and WebSockets end with ctx.
func New(ctx context.Context, node *co.Node, cfg Config) *Gateway {
	g := &Gateway{Config: cfg, node: node, ctx: ctx, clients: make(chan struct{}, cfg.MaxClients), feeds: map[string]*feed{}}
	for _, to := range routes {
		g.mux.HandleFunc(to.pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := g.serve(to, w, r); err != nil {
				refuse(w, err)
			}
		})
	}
	// These need no token, as a browser must load the page that has it.
	g.mux.HandleFunc("GET /collage.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript; charset=utf-8")
		_, _ = w.Write(module)
	})
	g.mux.HandleFunc("GET /", g.servePage)
	return g
}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h := w.Header()
	h.Set("Cache-Control", "no-store")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Content-Security-Policy", "frame-ancestors 'self'")
	switch err := g.checkSite(h, r); {
	case err != nil:
		refuse(w, err)
	case r.Method == http.MethodOptions: // a browser asks what another site's page may send
		h.Set("Access-Control-Allow-Methods", "GET, PUT, POST")
		h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
		h.Set("Access-Control-Max-Age", "600")
		w.WriteHeader(http.StatusNoContent)
	default:
		g.mux.ServeHTTP(w, r)
	}
}

func (g *Gateway) serve(to route, w http.ResponseWriter, r *http.Request) error {
	if err := g.admit(to, r); err != nil {
		return err
	}
	select {
	case g.clients <- struct{}{}:
		defer func() { <-g.clients }()
	default:
		return failf(http.StatusServiceUnavailable, "the gateway has %d clients, which is its --max-clients", g.MaxClients)
	}
	r.Body = http.MaxBytesReader(w, r.Body, g.MaxBody)
	return to.serve(g, w, r)
}

// A failure is an error as a client gets it.
type failure struct {
	Message string `json:"error"`
	Status  int    `json:"status"`
}

func (f failure) Error() string { return f.Message }

func failf(status int, format string, args ...any) error {
	return failure{fmt.Sprintf(format, args...), status}
}

func failureOf(err error) failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f
	}
	status := http.StatusBadGateway
	exit, chosen := errors.AsType[*cli.ExitError](err)
	switch {
	case errors.Is(err, co.ErrNoHandler), chosen && exit.Code == cli.NotFound:
		status = http.StatusNotFound
	case errors.Is(err, context.DeadlineExceeded), chosen && exit.Code == cli.TimedOut:
		status = http.StatusGatewayTimeout
	case chosen, errors.Is(err, object.ErrType):
		status = http.StatusUnprocessableEntity
	case errors.Is(err, co.ErrOverloaded), errors.Is(err, object.ErrMasterGone):
		status = http.StatusServiceUnavailable
	}
	return failure{err.Error(), status}
}

func refuse(w http.ResponseWriter, err error) {
	f := failureOf(err)
	if f.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	answer(w, f.Status, f)
}

func answer(w http.ResponseWriter, status int, body any) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(writeTime))
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = cli.WriteJSON(w, body, false) // an error means that the client has gone
}
