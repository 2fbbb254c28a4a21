package co

import (
	"cmp"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/secure"
)

// Config sets a node up. The zero value is a node on a free loopback port.
type Config struct {
	// Name is for people. The default is the host's name and the process id.
	Name string
	// Listen lists addresses in any form that [connection.Parse] takes. The default is
	// a free TCP port on the address that leads to Join[0], else on loopback.
	// Nodes that list the same rsp:// group send through it; the default then stands beside it.
	Listen []string
	// Advertise is what peers are told in place of Listen, behind a port forward or in a container.
	// A bare host stands for each address of Listen, with its port. An address with a transport or
	// a port, such as "tcp://gateway:14242", stands for those of that transport.
	Advertise []string
	// Ports is the range from which the node picks a port for an address that has none, such as the default.
	// With it, a firewall has to open only that range.
	Ports connection.PortRange
	// Join lists nodes to connect to. Start tries until one answers or its context ends, and all are redialled for as
	// long as the node lives. The node's own address is passed over. If it is in the list, Start also returns when
	// another node has connected to this one.
	Join []string
	// Labels are shown to peers. With the name they may take 16 KiB.
	Labels map[string]string

	// Secret makes both ends prove membership, and encrypts all traffic.
	// It must be random, and at least 32 characters long.
	Secret string
	// SecretOverlap is how long the previous secret is still accepted after [Node.SetSecret]. The default is 10
	// minutes.
	SecretOverlap time.Duration
	// TLS does the same for a site with its own certificate authority.
	TLS *tls.Config
	// Insecure allows addresses off this host without Secret or TLS.
	Insecure bool

	// PeerTimeout is the silence after which a peer is lost. The default is 5 s.
	PeerTimeout time.Duration
	// Spin is how long a blocked call polls the network before it sleeps. The default is 200 µs; negative means never.
	// Unless it is negative, the node also raises GOMAXPROCS if other goroutines keep it from running.
	Spin time.Duration
	// NoSharedMemory keeps links to nodes on this host on the transport that was dialled.
	NoSharedMemory bool
	Limits         Limits
	// Logger is slog.Default() unless set. A healthy node logs nothing above Debug.
	Logger *slog.Logger

	environment  []flagError // bad variables that RegisterFlags met, and no flag overrode
	secretFile   secretFile
	insecureFlag *flag.Flag // nil without RegisterFlags
}

// Limits bound a node's memory, in bytes. Zero means the default.
type Limits struct {
	// Message bounds one command, snapshot or change. The default is 4 GiB.
	Message int64
	// Queue is what may be unsent to one peer before senders wait, counted apart for small
	// and large messages. It also bounds a peer's unhandled Sends. The default is 64 MiB.
	Queue int64
	// Backlog is what one replica may have received and not synced. It also bounds what waits in other places, such as
	// a work queue's items and the requests of one peer's running Calls. The default is 256 MiB.
	Backlog int64
	// Cache bounds the snapshots that are kept to speed up later maps. The default is 64 MiB.
	Cache int64
}

// resolve checks c, reporting all that is wrong at once, and fills in the defaults.
func (c Config) resolve() (node.Config, error) {
	var errs []error
	for _, e := range c.environment {
		errs = append(errs, e.err)
	}
	parse := func(field string, addresses []string) (list []connection.Description) {
		for _, a := range addresses {
			d, err := connection.Parse(a)
			if err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", field, err))
			}
			list = append(list, d)
		}
		return list
	}
	positive := func(field string, v, usual int64) int64 {
		if v < 0 {
			errs = append(errs, fmt.Errorf("%s is negative; leave it zero for the default", field))
		}
		return cmp.Or(v, usual)
	}
	logger := cmp.Or(c.Logger, slog.Default())
	r := node.Config{
		Name:           cmp.Or(c.Name, defaultName()),
		Listen:         parse("Listen", c.Listen),
		Join:           parse("Join", c.Join),
		Labels:         maps.Clone(c.Labels),
		Connection:     connection.Config{Secret: c.Secret, TLS: c.TLS, Insecure: c.Insecure, Ports: c.Ports, Spin: c.Spin, Logger: logger},
		SecretOverlap:  time.Duration(positive("SecretOverlap", int64(c.SecretOverlap), int64(10*time.Minute))),
		PeerTimeout:    time.Duration(positive("PeerTimeout", int64(c.PeerTimeout), int64(5*time.Second))),
		Spin:           cmp.Or(c.Spin, poll.DefaultSpin),
		NoSharedMemory: c.NoSharedMemory,
		Logger:         logger,
		Limits: node.Limits{
			Message: positive("Limits.Message", c.Limits.Message, 4<<30),
			Queue:   positive("Limits.Queue", c.Limits.Queue, 64<<20),
			Backlog: positive("Limits.Backlog", c.Limits.Backlog, 256<<20),
			Cache:   positive("Limits.Cache", c.Limits.Cache, 64<<20),
		},
	}
	if 0 < c.PeerTimeout && c.PeerTimeout < time.Millisecond {
		errs = append(errs, fmt.Errorf("a PeerTimeout of %v would lose every peer; it needs a unit, as in 5*time.Second", c.PeerTimeout))
	}
	if size := len((&wire.Hello{Name: r.Name, Labels: r.Labels}).Frame()); size > wire.MaxHello/2 {
		errs = append(errs, fmt.Errorf("the Name and Labels take %d bytes, and may take %d", size, wire.MaxHello/2))
	}
	for _, a := range c.Advertise {
		d, err := parseAdvertised(a)
		if err = cmp.Or(err, checkAdvertised(d, r.Listen)); err != nil {
			errs = append(errs, fmt.Errorf("Advertise: %w", err)) //nolint:staticcheck // the field's name
		}
		r.Advertise = append(r.Advertise, d)
	}
	if err := netif.CheckPorts(c.Ports.First, c.Ports.Last); err != nil {
		errs = append(errs, fmt.Errorf("Ports: %w", err)) //nolint:staticcheck // the field's name
	}
	for _, d := range r.Join {
		errs = append(errs, checkDialable(d))
	}
	return r, errors.Join(append(errs, secure.Check(c.Secret, c.TLS))...)
}

// parseAdvertised leaves the transport of a bare host empty.
func parseAdvertised(text string) (connection.Description, error) {
	text = strings.TrimSpace(text)
	host, bare := strings.Trim(text, "[]"), !strings.ContainsAny(text, ":/#")
	if _, err := netip.ParseAddr(host); err == nil || bare {
		text, bare = net.JoinHostPort(host, "0"), true
	}
	d, err := connection.Parse(text)
	if err == nil && (!address.HasHost(d) || address.IsWildcard(d) || address.IsGroup(d)) {
		err = fmt.Errorf("%v names no host that a peer could dial", d)
	}
	if bare {
		d.Transport = ""
	}
	return d, err
}

// checkAdvertised makes sure that d stands for something. A forward needs a port that is known beforehand.
func checkAdvertised(d connection.Description, listen []connection.Description) error {
	switch {
	case d.Transport == "", d.Transport == "tcp" && d.Port == 0 && !slices.ContainsFunc(listen, func(l connection.Description) bool { return !address.IsGroup(l) }):
	case !slices.ContainsFunc(listen, func(l connection.Description) bool { return l.Transport == d.Transport && (l.Port != 0 || d.Port == 0) }):
		return fmt.Errorf("%v needs an address in Listen that it leads to, such as %s://:4242", d, d.Transport)
	}
	return nil
}

// checkDialable catches at once what would otherwise be tried for ever.
func checkDialable(d connection.Description) error {
	if address.IsGroup(d) {
		return fmt.Errorf("cannot connect to %v: a multicast group goes in Listen, on each node", d)
	}
	if d.Transport != "" && d.Path == "" && d.Port == 0 {
		return fmt.Errorf("cannot connect to %v: it has no port (as in tcp://host:4242)", d)
	}
	return nil
}

func defaultName() string {
	host, _ := os.Hostname()
	return fmt.Sprintf("%s-%d", cmp.Or(host, "node"), os.Getpid())
}
