package link

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/wait"
)

// A blocked writer wakes this often, and after stallTicks without progress the peer has stalled.
const (
	tick       = 100 * time.Millisecond
	stallTicks = 5
)

// A writeError is a lane's failure to send, after which it may still receive.
type writeError struct{ error }

// A lane is what a link's two connections have in common.
type lane struct {
	link      *Link
	conn      connection.Connection
	wake      chan struct{}
	idleTicks atomic.Int32 // since the last byte left a blocked writer
}

func (l *lane) init(link *Link, conn connection.Connection) {
	l.link, l.conn, l.wake = link, conn, make(chan struct{}, 1)
	_ = conn.SetWriteDeadline(time.Now().Add(tick)) // a broken connection says so in Write
}

// await sleeps until the writer has work, and reports false when the link is over.
func (l *lane) await() bool {
	select {
	case <-l.wake:
		return true
	case <-l.link.ended:
		return false
	}
}

func (l *lane) stalled(ticks int32) bool { return l.idleTicks.Load() > ticks }

// idle counts a tick without progress, and fails after too many.
func (l *lane) idle() error {
	if timeout := max(l.link.host.cfg.Timeout, 2*stallTicks*tick); time.Duration(l.idleTicks.Add(1)-1)*tick > timeout {
		return fmt.Errorf("it has read nothing for %v", timeout)
	}
	return nil
}

// writeAll sends b while keeping account of progress. It reports a failure to the link.
func (l *lane) writeAll(b []byte) bool {
	const piece = 4 << 20
	for len(b) > 0 {
		n, err := l.conn.Write(b[:min(len(b), piece)])
		b = b[n:]
		if n > 0 {
			l.idleTicks.Store(0)
		}
		if errors.Is(err, os.ErrDeadlineExceeded) && !wait.Closed(l.link.ended) {
			err = cmp.Or(l.idle(), l.conn.SetWriteDeadline(time.Now().Add(tick)))
		}
		l.link.sent.Add(uint64(n))
		if err != nil {
			l.link.laneEnded <- writeError{err}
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
