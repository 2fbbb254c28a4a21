// Package monitor gives Prometheus a whole cluster's health: its barriers, its replicas' lag, and what
// "collage check" would find.
package monitor

import (
	"context"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/health"
)

// freshTime keeps many scrapers from adding to the cluster's load.
const freshTime = time.Second

// MetricsHandler serves all that [co.Node.MetricsHandler] does, and the state of every node that n leads to.
// It connects n to each of them, so one or two nodes of a cluster should serve it. Expect names the nodes
// whose absence is a finding. It asks for no password.
func MetricsHandler(n *co.Node, expect ...string) http.Handler {
	var (
		mu       sync.Mutex
		observer = health.NewObserver(n, health.Config{Expect: slices.Clone(expect), Self: true})
		latest   health.Snapshot
	)
	own := n.MetricsHandler()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		if time.Since(latest.Time) > freshTime {
			latest = observer.Snapshot(context.WithoutCancel(r.Context())) // it has limits of its own, and serves others too
		}
		text := latest.Metrics()
		mu.Unlock()
		own.ServeHTTP(w, r)
		_, _ = w.Write([]byte(text)) // an error means that the scraper has gone
	})
}
