package doctor

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/internal/transport/address"
)

// padded is a request for a node's counters, which every node answers. It skips the field that it lacks.
var padded = co.NewCommand[struct{ Padding []byte }, struct{}]("co:stats")

// tcpOverhead is the most that IPv6, TCP and its timestamps take of a packet.
const tcpOverhead = 72

// checkPath sends full packets to a node on another host.
func (d *doctor) checkPath(ctx context.Context, m *member) {
	if onHost(ctx, m.link) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, d.Patience)
	defer cancel()
	ifi, segment := probeRoute(ctx, m.link)
	request := struct{ Padding []byte }{make([]byte, 256<<10)}
	_, _ = rand.Read(request.Padding) // it never fails
	_, err := padded.Call(ctx, m.Peer, request)
	if _, answered := errors.AsType[*co.RemoteError](err); err != nil && !answered {
		d.fault("mtu", fmt.Sprintf("node %q answers small messages, and not one of 256 KiB: %v", m.Stats.Name, err),
			sameMTU, lowerMTU(ifi, 1500))
	} else if ifi != nil && segment > 0 && segment+tcpOverhead < ifi.MTU {
		d.warn("mtu", fmt.Sprintf("%s has an MTU of %d, but TCP to node %q carries only %d bytes a packet", ifi.Name, ifi.MTU, m.Stats.Name, segment),
			"TCP adapts, and multicast does not. "+sameMTU, "")
	} else if ifi != nil {
		d.ok("mtu", "full packets reach node %q through %s, whose MTU is %d", m.Stats.Name, ifi.Name, ifi.MTU)
	} else {
		d.ok("mtu", "full packets reach node %q", m.Stats.Name)
	}
}

// explainDial tells a path that drops large packets from a node that is frozen or firewalled.
// A TLS handshake is over 1500 bytes, and so is the first thing that such a path loses.
func (d *doctor) explainDial(ctx context.Context, a connection.Description, err error) Finding {
	if d.Secret == "" || a.Transport != "tcp" || fault.Permanent(err) || onHost(ctx, a) {
		return explain(a, err, true)
	}
	ctx, cancel := context.WithTimeout(ctx, min(d.Patience, time.Second))
	defer cancel()
	if !refusesPlaintext(ctx, a) {
		return explain(a, err, true)
	}
	ifi, _ := probeRoute(ctx, a)
	return Finding{Fault, "mtu", fmt.Sprintf("%v answers small packets, and not a handshake, which needs full ones", a), sameMTU, lowerMTU(ifi, 1500)}
}

// explainUnreached blames the firewall only if the node's port does not answer at all.
func (d *doctor) explainUnreached(ctx context.Context, m health.Member) Finding {
	f := Finding{
		Level: Fault, Check: "address", Message: fmt.Sprintf("node %q is in the cluster, and can't be reached from here: %v", m.Stats.Name, m.Err),
		Fix: "If it is running, give it a --listen address that all hosts can reach, and open that port in its firewall.",
	}
	if m.Peer != nil {
		f.Message = fmt.Sprintf("node %q took a connection, and then did not answer: %v", m.Stats.Name, m.Err)
		f.Fix = "If it is not frozen, the way there loses full packets. " + sameMTU
	} else if dial, ok := errors.AsType[*fault.DialError](m.Err); ok {
		for _, a := range address.Routes(dial.Addresses) {
			if narrow := d.explainDial(ctx, a, m.Err); narrow.Check == "mtu" {
				narrow.Message = fmt.Sprintf("node %q at %s", m.Stats.Name, narrow.Message)
				return narrow
			}
		}
	}
	return f
}

// refusesPlaintext reports whether one byte gets the TLS alert with which a node refuses it.
func refusesPlaintext(ctx context.Context, a connection.Description) bool {
	const alert = 0x15
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort(a.Host, strconv.Itoa(a.Port)))
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	b := []byte{0}
	if _, err = conn.Write(b); err == nil {
		_, err = conn.Read(b)
	}
	return err == nil && b[0] == alert
}

const sameMTU = "Give all hosts and switch ports the same MTU."

func lowerMTU(ifi *net.Interface, mtu int) string {
	if ifi == nil || ifi.MTU <= mtu {
		return ""
	}
	return fmt.Sprintf("ip link set dev %s mtu %d", quote(ifi.Name), mtu)
}

// probeRoute finds the interface that leads to another host and, on TCP, the segment size that both ends allow.
func probeRoute(ctx context.Context, to connection.Description) (_ *net.Interface, segment int) {
	network := "udp" // which looks the route up, and sends nothing
	if to.Transport == "tcp" {
		network = "tcp"
	}
	conn, err := new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(to.Host, strconv.Itoa(to.Port)))
	if err != nil {
		return nil, 0
	}
	defer conn.Close()
	local, _, _ := net.SplitHostPort(conn.LocalAddr().String())
	if remote, _, _ := net.SplitHostPort(conn.RemoteAddr().String()); remote == local {
		return nil, 0 // this host's own address, reached through loopback
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		segment = segmentSize(tcp)
	}
	all, _ := net.Interfaces()
	for _, ifi := range all {
		addresses, _ := ifi.Addrs()
		for _, a := range addresses {
			if own, ok := a.(*net.IPNet); ok && own.IP.String() == local {
				return &ifi, segment
			}
		}
	}
	return nil, 0
}
