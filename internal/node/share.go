package node

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/shm"
)

// Two nodes on one host move to shared memory between their hellos and their verdicts. The connection
// on which they have authenticated carries the name of a unix socket and a token, which proves each on that socket:
//
//	dialler:  share, with where it dials from    acceptor: share, with name and token, or empty
//	dialler:  offers two connections there; verdict    acceptor: takes them; verdict
//
// After a Decline, from either, they go on where they are.

const controlRing, bulkRing = 64 << 10, 1 << 20

// A sharedConn keeps the description of the route that was dialled.
type sharedConn struct {
	*shm.Conn
	route connection.Description
}

func (c *sharedConn) Description() connection.Description { return c.route }

// origin says where a connection comes from, as one of its ends sees that. The two agree only if nothing
// is in between. It is empty for a connection that leaves this host, or that tells nothing of it.
func origin(c connection.Connection, dialled bool) string {
	if kind := c.Description().Transport; kind == "unix" || kind == "shm" {
		if dialled {
			return fmt.Sprint("process ", os.Getpid())
		}
		return fmt.Sprint("process ", shm.PeerProcess(c))
	}
	near, badNear := netip.ParseAddrPort(fmt.Sprint(c.LocalAddr()))
	far, badFar := netip.ParseAddrPort(fmt.Sprint(c.RemoteAddr()))
	switch ip := far.Addr().Unmap(); {
	case badNear != nil || badFar != nil:
		return ""
	case !dialled:
		return netip.AddrPortFrom(ip, far.Port()).String()
	case ip.IsLoopback() || ip == near.Addr().Unmap():
		return netip.AddrPortFrom(near.Addr().Unmap(), near.Port()).String()
	}
	return ""
}

// offerMemory is the dialler's side. Without an error or connections, the link stays on control.
func (n *Node) offerMemory(ctx context.Context, p *Peer, control *opening) (shared []connection.Connection, err error) {
	from := origin(control.Connection, true)
	if from == "" || n.features()&p.Hello().Features&wire.FeatureSharedMemory == 0 {
		return nil, nil
	}
	if err := control.send(wire.Share{Text: from}.Frame()); err != nil {
		return nil, err
	}
	answer, _, err := wire.ReadShare(control)
	if err != nil || answer == nil || answer.Text == "" {
		return nil, err
	}
	shared, failure := connectTwice(control, func(ring int) (*shm.Conn, error) {
		socket, err := new(net.Dialer).DialContext(ctx, "unix", "@"+answer.Text)
		if err != nil {
			return nil, err
		}
		return shm.Offer(socket.(*net.UnixConn), []byte(answer.Token), ring, ring == bulkRing)
	})
	if err = control.send(verdictOn(failure).Frame()); err == nil && failure == nil {
		var v wire.Verdict
		if v, err = wire.ReadVerdict(control); v != wire.Proceed {
			failure = errors.New("the other node could not take it")
		}
	}
	return n.settleMemory(p.Name(), shared, failure, err)
}

// takeMemory is the acceptor's side, after the dialler's first frame.
func (n *Node) takeMemory(ctx context.Context, theirs *wire.Hello, asked *wire.Share, control *opening) ([]connection.Connection, error) {
	answer := wire.Share{Text: "collage-link-" + rand.Text(), Token: rand.Text()}
	var door net.Listener
	failure := errors.New("a proxy or tunnel is between the two nodes")
	if n.features()&wire.FeatureSharedMemory != 0 && asked.Text != "" && asked.Text == origin(control.Connection, false) {
		door, failure = new(net.ListenConfig).Listen(ctx, "unix", "@"+answer.Text)
	}
	if failure != nil {
		return n.settleMemory(theirs.Name, nil, failure, control.send(wire.Share{}.Frame()))
	}
	defer door.Close()
	if err := control.send(answer.Frame()); err != nil {
		return nil, err
	}
	if v, err := wire.ReadVerdict(control); v != wire.Proceed {
		return nil, err
	}
	// The offers are there by now, so only a stranger is waited for.
	limit := time.Now().Add(n.handshakeTime() / 4)
	_ = door.(*net.UnixListener).SetDeadline(limit)
	shared, failure := connectTwice(control, func(int) (*shm.Conn, error) {
		socket, err := door.Accept()
		if err != nil {
			return nil, err
		}
		_ = socket.SetDeadline(limit)
		return shm.Take(socket.(*net.UnixConn), []byte(answer.Token))
	})
	return n.settleMemory(theirs.Name, shared, failure, control.send(verdictOn(failure).Frame()))
}

// connectTwice makes a link's control and bulk connections. With an error it may return the first.
func connectTwice(route *opening, connect func(ring int) (*shm.Conn, error)) (shared []connection.Connection, _ error) {
	for _, ring := range []int{controlRing, bulkRing} {
		c, err := connect(ring)
		if err != nil {
			return shared, err
		}
		shared = append(shared, &sharedConn{c, route.Description()})
	}
	return shared, nil
}

func verdictOn(failure error) wire.Verdict {
	if failure != nil {
		return wire.Decline
	}
	return wire.Proceed
}

// settleMemory closes the connections after a failure, which is of shared memory alone, or after an error of the route.
func (n *Node) settleMemory(peer string, shared []connection.Connection, failure, err error) ([]connection.Connection, error) {
	if failure == nil && err == nil {
		return shared, nil
	}
	n.log.Debug("no shared memory", "peer", peer, "error", errors.Join(failure, err))
	for _, c := range shared {
		_ = c.Close()
	}
	return nil, err
}

// moveTo goes on with a handshake in shared memory, if there is any. It keeps the second connection for the link.
func (o *opening) moveTo(ctx context.Context, shared []connection.Connection) {
	if shared == nil {
		return
	}
	o.drop()
	*o = *open(ctx, shared[0])
	o.bulk = shared[1]
}
