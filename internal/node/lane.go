package node

import (
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/collage/collage/connection"
)

// A blocked writer looks up this often, and after stallTicks without progress the peer has stalled.
const (
	tick       = 100 * time.Millisecond
	stallTicks = 5
)

// A writeError is a lane's failure to send, after which it may still receive.
type writeError struct{ error }

// A lane is what a link's two connections have in common.
type lane struct {
	peer *Peer
	conn connection.Connection
	wake chan struct{}
	backlog
}

func (l *lane) init(p *Peer, conn connection.Connection) {
	l.peer, l.conn, l.wake = p, conn, make(chan struct{}, 1)
}

// await sleeps until the writer has work, and reports false when the link is over.
func (l *lane) await() bool {
	select {
	case <-l.wake:
		return true
	case <-l.peer.ended:
		return false
	}
}

// writeAll sends b while keeping account of progress. It reports a failure to the peer.
func (l *lane) writeAll(b []byte) bool {
	const piece = 4 << 20 // so that the backlog shrinks as a large message leaves
	timeout := max(l.peer.node.cfg.PeerTimeout, 2*stallTicks*tick)
	for len(b) > 0 {
		n, err := l.conn.Write(b[:min(len(b), piece)])
		b = b[n:]
		if n > 0 {
			l.idleTicks.Store(0)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) && !isClosed(l.peer.ended) {
			err = l.conn.SetWriteDeadline(time.Now().Add(tick))
			if time.Duration(l.idleTicks.Add(1)-1)*tick > timeout {
				err = fmt.Errorf("it has read nothing for %v", timeout)
			}
		}
		l.sent(n)
		l.peer.traffic.sent.Add(uint64(n))
		if err != nil {
			l.peer.laneEnded <- writeError{err}
			return false
		}
	}
	return true
}

// close gives up on unsent bytes: an orderly end has waited for the peer to read them.
func (l *lane) close() {
	_ = l.conn.SetWriteDeadline(time.Now())
	_ = l.conn.Close()
}

// A backlog counts a lane's unsent bytes, and wakes those who wait for it to shrink.
type backlog struct {
	bytes     atomic.Int64
	idleTicks atomic.Int32 // since the last byte left a blocked writer
	awaited   atomic.Bool

	mu    sync.Mutex
	moved chan struct{}
}

// fits lets a message larger than the limit go alone.
func (b *backlog) fits(size int, limit int64) bool {
	queued := b.bytes.Load()
	return queued <= 0 || queued+int64(size) <= limit
}

func (b *backlog) next() <-chan struct{} {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.moved == nil {
		b.moved = make(chan struct{})
		b.awaited.Store(true)
	}
	return b.moved
}

func (b *backlog) sent(n int) {
	b.bytes.Add(int64(-n))
	if !b.awaited.Load() {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.awaited.Swap(false) {
		close(b.moved)
		b.moved = nil
	}
}
