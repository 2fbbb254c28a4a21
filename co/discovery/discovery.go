// Package discovery lets nodes on one network find each other by their cluster's name, with
// mDNS and DNS-SD. Nothing is sent unless a program calls it.
//
//	wall := discovery.Config{Cluster: "wall"}
//
//	// The application.
//	node, err := co.Start(ctx, co.Config{Listen: []string{"tcp://:0"}, Secret: secret})
//	announcement, err := discovery.Announce(node, wall)
//
//	// Each tile, started before or after it.
//	node, err := discovery.Start(ctx, co.Config{Secret: secret}, wall)
//
// Anyone on the network can read announcements and make false ones. They only say where to
// dial: the secret or the certificates decide who is a member.
package discovery

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/collage/collage/co"
)

const (
	serviceType = "_collage._tcp.local."
	maxCluster  = 63
)

// Config says which cluster is meant, and where.
type Config struct {
	// Cluster is the cluster's name: up to 63 bytes of printable text, compared exactly.
	// Only Browse may leave it empty, to find all clusters.
	Cluster string
	// Interfaces lists interfaces by name or IPv4 address; "127.0.0.1" keeps discovery on this
	// host. The default is loopback and each that is up with multicast, except point-to-point ones.
	// One that comes up later, or gets another address, is used from then on.
	Interfaces []string
	// OmitLabels makes Announce leave the node's labels out. Peers still get them.
	OmitLabels bool
}

// A Node is what an announcement claims. None of it is authenticated.
type Node struct {
	Cluster string
	ID      co.ID
	Name    string
	Addrs   []string
	Labels  map[string]string
}

func checkCluster(name string) error {
	switch {
	case name == "":
		return errors.New("the cluster has no name")
	case len(name) > maxCluster:
		return fmt.Errorf("the cluster's name takes %d bytes, and may take %d", len(name), maxCluster)
	case !utf8.ValidString(name) || strings.TrimSpace(name) != name || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }):
		return errors.New("the cluster's name must be printable text with no space around it")
	}
	return nil
}
