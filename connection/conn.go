package connection

import (
	"net"
	"sync/atomic"

	"github.com/collage/collage/internal/transport/poll"
)

// conn is the Connection of the built-in transports, and the top of every TLS session.
type conn struct {
	net.Conn
	poll.Pushback
	desc   Description
	closed atomic.Bool
	inSet  atomic.Bool
}

func newConn(c net.Conn, d Description) *conn { return &conn{Conn: c, desc: d} }

func (c *conn) Description() Description { return c.desc }

// own returns the conn that c is or embeds, if c is of this package.
func own(c Connection) (*conn, bool) {
	if q, ok := c.(*quicConn); ok {
		return q.conn, true
	}
	base, ok := c.(*conn)
	return base, ok
}

// NetConn lets a poller find the socket.
func (c *conn) NetConn() net.Conn { return c.Conn }

func (c *conn) Read(p []byte) (int, error) {
	if !c.closed.Load() {
		if n := c.Take(p); n > 0 {
			return n, nil
		}
	}
	return c.Conn.Read(p)
}

// TryWrite sends as much of p as it can without blocking.
func (c *conn) TryWrite(p []byte) (int, error) { return poll.TryWrite(c.Conn, p) }

func (c *conn) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	return c.Conn.Close()
}
