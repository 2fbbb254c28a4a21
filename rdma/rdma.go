// Package rdma is the transport for InfiniBand, RoCE and iWARP. Importing it makes
// rdma:// addresses work in package connection, and so in a node:
//
//	import _ "github.com/collage/collage/rdma"
//
//	l, err := connection.Listen(ctx, "rdma://10.0.0.1:4242?ring=4MiB", connection.Config{Secret: secret})
//
// It needs no C compiler, but loads libibverbs and librdmacm at the first Dial or Listen.
// It builds everywhere and works on Linux, on amd64 and arm64. Where the system, a library
// or a device is missing, the error matches [errors.ErrUnsupported].
//
// It has run on software devices only: Soft-RoCE and soft iWARP.
package rdma

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"strconv"
	"syscall"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/transport/verbs"
)

func init() { connection.Register("rdma", transport{}) }

type transport struct{}

// sizes are an address's options. Two ends use the smaller of each.
type sizes struct {
	ring  int // bytes in each direction
	depth int // notices on their way in each direction
}

const (
	minRing, defaultRing, maxRing    = 4 << 10, 1 << 20, 1 << 30
	minDepth, defaultDepth, maxDepth = 2, 64, 1 << 16
)

// sizesOf reads options that connection.Parse has checked.
func sizesOf(d connection.Description) sizes {
	s := sizes{ring: defaultRing, depth: defaultDepth}
	options, _ := url.ParseQuery(d.Options)
	if n, err := strconv.Atoi(options.Get("ring")); err == nil {
		s.ring = n
	}
	if n, err := strconv.Atoi(options.Get("depth")); err == nil {
		s.depth = n
	}
	return s
}

func (s sizes) agree(peer sizes) sizes {
	return sizes{ring: min(s.ring, peer.ring), depth: min(s.depth, peer.depth)}
}

// slots is the number of buffers for notices. The two extra keep credits moving.
func (s sizes) slots() int { return s.depth + 2 }

// addresses returns what d's host stands for, IPv4 first. An empty host becomes the
// interface's address in d, or else is the wildcard.
func addresses(ctx context.Context, d *connection.Description, cfg connection.Config) ([]netip.Addr, error) {
	ips, err := lookUp(ctx, *d)
	if err != nil {
		return nil, err
	}
	for i, ip := range ips {
		ips[i] = ip.Unmap()
		// A name may have resolved differently when package connection checked it.
		if !cfg.Insecure && !secure.Enabled(cfg.Secret, cfg.TLS) {
			if err := secure.Loopback(ip); err != nil {
				return nil, err
			}
		}
	}
	if d.Host == "" && d.Interface != "" {
		d.Host = ips[0].String()
	}
	return ips, nil
}

// lookUp returns at least one address.
func lookUp(ctx context.Context, d connection.Description) ([]netip.Addr, error) {
	switch {
	case d.Host != "":
		return netif.Resolve(ctx, d.Host)
	case d.Interface != "":
		return netif.Addresses(d.Interface)
	}
	return []netip.Addr{netip.IPv4Unspecified()}, nil
}

// tryEach calls open with a new endpoint for each address, until it succeeds and keeps one.
func tryEach[T any](ips []netip.Addr, port int, open func(*verbs.Endpoint, netip.AddrPort) (T, error)) (result T, failure error) {
	for _, ip := range ips {
		// iWARP shares its ports with TCP, so one that the connection manager picks may be taken.
		for tries := 4; ; tries-- {
			e, err := verbs.NewEndpoint()
			if err != nil {
				return result, err
			}
			if ip.IsLoopback() { // the kernel would take it to mean any device
				err = offDevice(ip)
			} else if result, err = open(e, netip.AddrPortFrom(ip, uint16(port))); err == nil {
				return result, nil
			}
			e.Close()
			if tries > 0 && errors.Is(err, syscall.EADDRINUSE) {
				continue
			}
			if failure == nil || errors.Is(failure, errors.ErrUnsupported) {
				failure = err
			}
			break
		}
	}
	return result, failure
}

func offDevice(ip netip.Addr) error {
	return verbs.Unsupported(ip.String() + " is on no RDMA device of this host, nor reached through one:" +
		" use an address of the network that `rdma link` shows")
}

// addr is a net.Addr.
type addr struct{ netip.AddrPort }

func (addr) Network() string { return "rdma" }
