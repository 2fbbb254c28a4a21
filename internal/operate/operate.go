// Package operate has the flags with which the project's long-running programs show themselves to an operator.
package operate

import (
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"time"

	"golang.org/x/net/netutil"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/co/discovery"
	"github.com/collage/collage/co/monitor"
	"github.com/collage/collage/internal/flagtext"
	"github.com/collage/collage/internal/webguard"
)

const maxScrapers = 16

// Options are all off by default.
type Options struct {
	Metrics, Announce, Interfaces string
	Devices                       bool
	Expect                        []string
}

// RegisterFlags leaves Expect to the caller.
func (o *Options) RegisterFlags(fs *flag.FlagSet) {
	fs.StringVar(&o.Metrics, "metrics", "", "`address` at which to serve the cluster's metrics to Prometheus, such as 127.0.0.1:9464")
	fs.StringVar(&o.Announce, "announce", "", "`name` of the cluster, under which to announce this node by mDNS")
	fs.StringVar(&o.Interfaces, "announce-interface", os.Getenv("CO_CLUSTER_INTERFACE"), "`interfaces` for that, separated by commas; all unless set ($CO_CLUSTER_INTERFACE)")
	fs.BoolVar(&o.Devices, "devices", false, "let peers see and lease this host's GPUs")
}

// Start does what the options ask for, and tells where the metrics are. Call stop also after an error.
func (o *Options) Start(n *co.Node, tell func(format string, args ...any)) (stop func(), err error) {
	var open []io.Closer
	stop = func() {
		for _, c := range open {
			_ = c.Close()
		}
	}
	if o.Metrics != "" {
		listener, err := listen(o.Metrics)
		if err != nil {
			return stop, fmt.Errorf("metrics: %w", err)
		}
		mux := http.NewServeMux()
		mux.Handle("GET /metrics", monitor.MetricsHandler(n, o.Expect...))
		server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second}
		go func() { _ = server.Serve(netutil.LimitListener(listener, maxScrapers)) }()
		open = append(open, server)
		tell("metrics at http://%s/metrics", listener.Addr())
	}
	if o.Announce != "" {
		cfg := discovery.Config{Cluster: o.Announce, Interfaces: flagtext.SplitInterfaces(o.Interfaces)}
		announcement, err := discovery.Announce(n, cfg)
		if err != nil {
			return stop, err
		}
		open = append(open, announcement)
	}
	if o.Devices {
		host, err := coproc.Open(coproc.Config{})
		if err != nil {
			return stop, err
		}
		open = append(open, host)
		return stop, host.Serve(n)
	}
	return stop, nil
}

// listen stays on loopback unless the address has a host.
func listen(address string) (net.Listener, error) {
	host, port, err := webguard.Split(address)
	if err != nil {
		return nil, err
	}
	return webguard.Listen(host, port, false)
}
