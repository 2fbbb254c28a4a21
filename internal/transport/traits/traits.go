// Package traits declares the library's transports, for all that parse, rank or tell apart addresses.
// It imports none of them, so a program can read the address of one that it has not linked.
package traits

import (
	"iter"
	"maps"
	"math"
)

// Traits is what an address can be known to mean without its transport.
// The zero value is right for a transport that an application has registered.
type Traits struct {
	Example string
	Aliases []string // Collage's names, in lower case
	// ByPath says that an address is a path or a name on this host, and not a host and a port.
	ByPath bool
	// NeedsPath says that a listener can't pick a free one.
	NeedsPath bool
	// Group says that an address is a multicast group, which is joined and never dialled.
	Group bool
	// Rank orders the addresses of one node, from 1 for the best. Use [Rank] to compare.
	Rank    int
	Options map[string]Option
	// Import is the package that a program has to import for the transport, if it is told so.
	Import string
}

// An Option is a whole number in a range. It reaches its transport in plain digits.
type Option struct {
	Min, Max int64
	Size     bool // may have a unit
}

var builtIn = map[string]Traits{
	"pipe": {Example: "pipe://name", Aliases: []string{"anon_pipe", "namedpipe"}, ByPath: true, Rank: 1},
	"shm":  {Example: "shm://name", ByPath: true, Rank: 2},
	"unix": {Example: "unix:///run/wall", ByPath: true, NeedsPath: true, Rank: 3},
	"rdma": {
		Example: "rdma://host:4242?ring=4MiB", Rank: 4, Import: "github.com/collage/collage/rdma",
		Options: map[string]Option{
			"ring":  {Min: 4 << 10, Max: 1 << 30, Size: true},
			"depth": {Min: 2, Max: 1 << 16},
		},
	},
	"tcp": {Example: "tcp://host:4242", Aliases: []string{"tcpip"}, Rank: 5},
	"quic": {
		Example: "quic://host:4242", Rank: 6,
		Options: map[string]Option{"idle": {Min: 1, Max: 7 * 24 * 60 * 60}},
	},
	"rsp": {
		Example: "rsp://239.255.42.43:4243?interface=eth0&bandwidth=1Gbit", Group: true,
		Options: map[string]Option{
			"ttl": {Min: 0, Max: 255},
			"mtu": {Min: 576, Max: 65535},
		},
	},
}

// Of returns a transport's traits, which must not be changed.
func Of(name string) Traits { return builtIn[name] }

// IsBuiltIn reports whether the library declares a transport of that name.
func IsBuiltIn(name string) bool {
	_, ok := builtIn[name]
	return ok
}

// All yields the built-in transports by name, in no order.
func All() iter.Seq2[string, Traits] { return maps.All(builtIn) }

// Rank is lower for the better transport. One that declares none comes last.
func Rank(name string) int {
	if rank := builtIn[name].Rank; rank > 0 {
		return rank
	}
	return math.MaxInt
}
