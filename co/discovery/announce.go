package discovery

import (
	"context"
	"fmt"
	"strings"
	"sync"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/mdns"
)

// An Announcement keeps a node findable until it or the node is closed.
type Announcement struct {
	stop       context.CancelFunc
	responders sync.WaitGroup
}

// Announce publishes n's id, name, labels and present IP addresses under the cluster's name.
// A loopback address is announced on the loopback interface only. It is an error if the labels
// don't fit a TXT record, or if n has no address for an interface that cfg names.
func Announce(n *co.Node, cfg Config) (*Announcement, error) {
	a, err := announce(node.Of(n), cfg)
	if err != nil {
		return nil, fmt.Errorf("announce in cluster %q: %w", cfg.Cluster, err)
	}
	return a, nil
}

func announce(n *node.Node, cfg Config) (*Announcement, error) {
	if err := checkCluster(cfg.Cluster); err != nil {
		return nil, err
	}
	links, responders, err := prepare(n, cfg)
	if err != nil {
		return nil, err
	}
	conns, err := cfg.open(links)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(n.Context())
	a := &Announcement{stop: stop}
	for _, c := range conns {
		a.responders.Go(func() {
			defer c.Close()
			responders[c.Index].Run(ctx, c)
		})
	}
	// The node's Close waits for the withdrawal.
	if !n.Go(a.responders.Wait) {
		_ = a.Close()
		return nil, node.ErrClosed
	}
	return a, nil
}

// prepare returns the links on which n has something to say, and a responder for each one's index.
func prepare(n *node.Node, cfg Config) (links []mdns.Link, responders map[int]*mdns.Responder, err error) {
	all, err := mdns.Links(cfg.Interfaces)
	if err != nil {
		return nil, nil, err
	}
	self := Node{Cluster: cfg.Cluster, ID: n.ID(), Name: n.Config().Name}
	if !cfg.OmitLabels {
		self.Labels = n.Config().Labels
	}
	listening := n.Advertised()
	unreachable := func(from string) error {
		return fmt.Errorf("the node listens on %s, and so has no IP address for %s; add one to Listen, as in tcp://:0", strings.Join(listening, ", "), from)
	}
	responders = map[int]*mdns.Responder{}
	for _, l := range all {
		var port uint16
		if self.Addrs, port = addressesOn(l, listening); len(self.Addrs) == 0 {
			if len(cfg.Interfaces) > 0 {
				return nil, nil, unreachable("interface " + l.Name)
			}
			continue
		}
		service, err := self.service(l, port)
		if err == nil {
			responders[l.Index], err = mdns.NewResponder(service)
		}
		if err != nil {
			return nil, nil, err
		}
		links = append(links, l)
	}
	if len(links) == 0 {
		return nil, nil, unreachable("any interface")
	}
	return links, responders, nil
}

// Close withdraws the announcement. The node's peers stay.
func (a *Announcement) Close() error {
	a.stop()
	a.responders.Wait()
	return nil
}
