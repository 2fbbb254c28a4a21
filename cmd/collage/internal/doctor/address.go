package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"slices"
	"strings"
	"syscall"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/errno"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/secure"
)

func (d *doctor) parse() {
	for i, text := range slices.Concat(d.Listen, d.Join) {
		a, err := connection.Parse(text)
		switch joined := i >= len(d.Listen); {
		case err != nil:
			d.fault("address", err.Error(), "Write it as in tcp://host:4242, unix:///run/wall or rsp://239.255.42.43:4243?interface=eth0.", "")
		case joined && address.IsGroup(a):
			d.fault("address", fmt.Sprintf("%v is a multicast group, and can't be joined as a node is", a), "Move it to --listen, on each node.", "")
		case joined && a.Path == "" && a.Port == 0:
			d.fault("address", fmt.Sprintf("%v has no port", a), "Add the port that the node listens on, as in tcp://host:4242.", "")
		case joined:
			d.join = append(d.join, a)
		case address.IsGroup(a):
			d.groups = append(d.groups, a)
		default:
			d.listen = append(d.listen, a)
		}
	}
	if len(d.Join) == 0 {
		d.warn("address", "no other node was checked", "Give a running node's address with --join. If none runs, start this on another host:",
			"collage perf --listen tcp://:4242")
	}
}

// onHost reports whether only this host's processes can reach an address.
func onHost(ctx context.Context, a connection.Description) bool {
	return a.Path != "" || a.Transport == "pipe" || secure.OnHost(ctx, a.Host, a.Interface) == nil
}

func (d *doctor) checkBind(ctx context.Context, a connection.Description) {
	ctx, cancel := context.WithTimeout(ctx, d.Patience)
	defer cancel()
	l, err := connection.Listen(ctx, a.String(), d.security())
	if err != nil {
		d.Found(explain(a, err, false))
		return
	}
	_ = l.Close()
	if _, err := netip.ParseAddr(a.Host); err != nil && a.Host != "" && !strings.EqualFold(a.Host, "localhost") && onHost(ctx, a) {
		d.warn("address", fmt.Sprintf("%s is a name for loopback here, so other hosts can't reach %v", a.Host, a),
			"Listen on the host's IP address, or correct the name in /etc/hosts.", "getent hosts "+quote(a.Host))
		return
	}
	d.ok("address", "can listen on %v", a)
}

// explain turns a failure to dial a, or to listen on it, into a fault with its cure.
func explain(a connection.Description, err error, dialled bool) Finding {
	f := Finding{Level: Fault, Check: "address", Message: err.Error()}
	_, unresolved := errors.AsType[*net.DNSError](err)
	sockets := ""
	if flags := map[string]string{"tcp": "-ltnp", "quic": "-lunp"}[a.Transport]; flags != "" {
		sockets = fmt.Sprintf("ss %s sport = :%d", flags, a.Port)
	}
	switch {
	case unresolved:
		f.Fix, f.Command = "Correct the name, add it to DNS or /etc/hosts, or use the IP address.", "getent hosts "+quote(a.Host)
	case errors.Is(err, secure.ErrExposed):
		f.Check, f.Fix, f.Command = "secret", newSecret, secretCommand
	case errors.Is(err, secure.ErrRefused), errors.Is(err, wire.ErrForeign) && strings.Contains(err.Error(), "secret"):
		f.Check, f.Fix = "secret", "Give both nodes the same secret: copy one file to each host, name it with --secret-file, and unset a stale CO_SECRET."
	case errors.Is(err, wire.ErrForeign):
		f.Fix, f.Command = "Check the port, and that both sides have the same release. On that host, see what listens there:", sockets
	case a.Transport == "rdma":
		f.Check, f.Fix, f.Command = "rdma", "Use the address of an active RDMA device at both ends, with rdma-core installed, or use tcp://.", "rdma link"
	case errno.Is(err, syscall.EADDRINUSE):
		f.Fix, f.Command = "Stop what has it, or choose another. If that is your running node, give its address with --join.", sockets
	case errno.Is(err, syscall.EADDRNOTAVAIL) && !dialled:
		f.Fix, f.Command = "Listen on one of this host's own addresses, or leave the host out for all of them.", "ip -brief address"
	case (errors.Is(err, fs.ErrPermission) || errno.Is(err, syscall.EACCES)) && !dialled:
		f.Fix = "Choose a port above 1023, or a path in a directory that this user may write to."
	case !dialled:
		f.Fix = "Choose an interface or a directory that this host has."
	case errno.Is(err, syscall.ECONNREFUSED), errors.Is(err, fs.ErrNotExist):
		f.Fix, f.Command = "Start the node, or correct the address. On its host, see that it does not listen on loopback alone:", sockets
	default:
		f.Fix = "Check that the node runs, that a route leads there, and that no firewall drops the port (UDP for quic://)."
		if ip, err := netip.ParseAddr(a.Host); err == nil {
			f.Command = "ip route get " + quote(ip.String())
		}
	}
	if f.Command == "" && strings.HasSuffix(f.Fix, ":") {
		f.Fix = f.Fix[:strings.LastIndex(f.Fix, ".")+1]
	}
	return f
}
