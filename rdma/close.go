package rdma

import (
	"fmt"
	"net"
	"os"
	"time"
)

const (
	// closeWait is how long Close waits for a peer that makes no progress.
	closeWait = 3 * time.Second
	// closeLinger is how long the delivery goes on after that, in the background.
	closeLinger = 30 * time.Second
)

var errUnconfirmed = fmt.Errorf("the peer has not yet confirmed the last bytes: %w", os.ErrDeadlineExceeded)

// Close returns once all that was written is in the peer's ring, or the peer is gone: unlike
// a socket's, these bytes would not outlive the process. The peer need not read.
func (c *conn) Close() error {
	c.mu.Lock()
	again := c.closed.Swap(true)
	c.reader.rouse()
	c.writer.rouse()
	c.mu.Unlock()
	if again {
		return nil
	}

	c.writer.turn.Lock() // a Write may be copying bytes that it will count
	c.mu.Lock()
	c.channel.closing = true
	c.step()
	c.mu.Unlock()
	c.writer.turn.Unlock()

	if c.delivered(closeWait) {
		c.release()
		return nil
	}
	go func() {
		c.delivered(closeLinger)
		c.release()
	}()
	return c.opError("close", errUnconfirmed)
}

// delivered waits for the channel to end, while each span of patience sees progress.
func (c *conn) delivered(patience time.Duration) bool {
	mark := func() uint64 {
		c.mu.Lock()
		defer c.mu.Unlock()
		return c.channel.completed + c.channel.peer.heard + c.channel.peer.consumed
	}
	for {
		before := mark()
		select {
		case <-c.ended:
			return true
		case <-time.After(patience):
		}
		if mark() == before {
			return false
		}
	}
}

// release frees everything. Calls that come later see closed, and touch none of it.
func (c *conn) release() {
	c.mu.Lock()
	c.end(net.ErrClosed)
	c.mu.Unlock()
	c.tasks.Wait()
	c.reader.turn.Lock() // a Read may be copying from the ring
	defer c.reader.turn.Unlock()
	c.channel.queue.Close()
	c.endpoint.Close()
}
