package discovery

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/mdns"
)

// An Announcement keeps a node findable until it or the node is closed.
type Announcement struct {
	stop context.CancelFunc
	done chan struct{}
}

// Announce publishes n's id, name, labels and IP addresses under the cluster's name, and follows their changes.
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
	if err := checkAnnounceable(n, cfg); err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(n.Context())
	a := &Announcement{stop: stop, done: make(chan struct{})}
	links := &linkSet{cfg: cfg, plan: func(l mdns.Link) (duty, error) { return respond(n, cfg, l) }}
	if err := links.start(ctx); err != nil {
		stop()
		return nil, err
	}
	follow := func() {
		defer close(a.done)
		links.follow(ctx, func() string { return fmt.Sprint(n.Advertised()) })
	}
	// The node's Close waits for the withdrawal.
	if !n.Go(follow) {
		stop()
		follow()
		return nil, node.ErrClosed
	}
	return a, nil
}

// checkAnnounceable finds what no change of the network would mend.
func checkAnnounceable(n *node.Node, cfg Config) error {
	links, err := cfg.usable()
	if err != nil {
		return err
	}
	unreachable := func(from string) error {
		return fmt.Errorf("the node listens on %s, and so has no IP address for %s; add one to Listen, as in tcp://:0", strings.Join(n.Advertised(), ", "), from)
	}
	silent := 0
	for _, l := range links {
		switch d, err := respond(n, cfg, l); {
		case err != nil:
			return err
		case d.run == nil && len(cfg.Interfaces) > 0:
			return unreachable("interface " + l.Name)
		case d.run == nil:
			silent++
		}
	}
	if silent > 0 && silent == len(links) && !slices.ContainsFunc(n.Config().Listen, awaitsAddress) {
		return unreachable("any interface")
	}
	return nil
}

// awaitsAddress reports whether d follows an interface, which may not have its IPv4 address yet.
func awaitsAddress(d connection.Description) bool { return d.Host == "" && d.Interface != "" }

// respond plans what n says on a link.
func respond(n *node.Node, cfg Config, l mdns.Link) (duty, error) {
	self := Node{Cluster: cfg.Cluster, ID: n.ID(), Name: n.Config().Name}
	if !cfg.OmitLabels {
		self.Labels = n.Config().Labels
	}
	var port uint16
	if self.Addrs, port = addressesOn(l, n.Advertised()); len(self.Addrs) == 0 {
		return duty{}, nil
	}
	service, err := self.service(l, port)
	if err != nil {
		return duty{}, err
	}
	r, err := mdns.NewResponder(service)
	return duty{fmt.Sprint(self.Addrs), r.Run}, err
}

// Close withdraws the announcement. The node's peers stay.
func (a *Announcement) Close() error {
	a.stop()
	<-a.done
	return nil
}
