package node

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// maxHandshakes bounds the accepted connections that have not yet become links.
const maxHandshakes = 1024

func (n *Node) accept(l connection.Listener) {
	for {
		conn, err := l.Accept(n.ctx)
		switch {
		case err == nil:
			n.admit(conn)
		case n.ctx.Err() != nil || errors.Is(err, net.ErrClosed):
			return
		default: // out of descriptors, most likely, which may pass
			n.complain(l.Description().String(), err)
			_ = wait.Sleep(n.ctx, 100*time.Millisecond)
		}
	}
}

func (n *Node) admit(conn connection.Connection) {
	from := fmt.Sprint(conn.RemoteAddr())
	if n.handshakes.Add(1) > maxHandshakes {
		n.complain(from, fmt.Errorf("%d handshakes are pending", maxHandshakes))
	} else if n.Go(func() { defer n.handshakes.Add(-1); n.complain(from, n.answer(conn)) }) {
		return
	}
	n.handshakes.Add(-1)
	_ = conn.Close()
}

// complain logs a connection that did not become a link, at a rate that a port scan can't raise.
func (n *Node) complain(from string, err error) {
	const gap, burst = 100 * time.Millisecond, 20
	if err == nil || n.ctx.Err() != nil || errors.Is(err, errLinked) {
		return
	}
	now := int64(poll.Now())
	due := max(n.complaints.Load(), now)
	if errors.Is(err, io.EOF) || due-now > int64(burst*gap) {
		n.log.Debug("connection closed", "from", from, "error", err)
		return
	}
	n.complaints.Store(due + int64(gap))
	n.log.Warn("connection refused", "from", from, "error", err)
}
