package rdma

import (
	"cmp"
	"errors"
	"io"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/verbs"
)

const (
	// defaultSpin is how long a caller polls before it sleeps.
	defaultSpin = 50 * time.Microsecond
	// lapse is how long the pump leaves the queue to callers that were just polling it.
	lapse = time.Millisecond
	// probeInterval is the time between checks that the peer's host is there.
	probeInterval = 5 * time.Second
)

// spinners counts the callers that poll, over all connections. They get half the processors.
var (
	spinners    atomic.Int32
	maxSpinners = int32(runtime.GOMAXPROCS(0) / 2)
)

// A blockedCall is the state of a Read or Write that waits.
type blockedCall struct {
	side *side
	spun bool
}

// pause returns when there may be news for w's side. It lets go of mu meanwhile.
func (c *conn) pause(w *blockedCall) {
	s := w.side
	s.asleep = w.spun
	if !w.spun {
		w.spun = true
		c.spin(s)
		return
	}
	if c.arm(); s.asleep {
		var timeout <-chan time.Time
		if !s.deadline.IsZero() {
			if s.timer == nil {
				s.timer = time.NewTimer(time.Hour)
			}
			s.timer.Reset(time.Until(s.deadline))
			defer s.timer.Stop()
			timeout = s.timer.C
		}
		c.mu.Unlock()
		select {
		case <-s.wake:
		case <-timeout:
		}
		c.mu.Lock()
		s.asleep = false
	}
}

// spin polls for a moment, as an interrupt and a wake-up cost more than a short wait.
func (c *conn) spin(s *side) {
	c.step()
	defer spinners.Add(-1)
	if spinners.Add(1) > maxSpinners {
		return
	}
	for end := poll.Now() + c.spinTime; !c.ready(s) && poll.Now() < end; c.step() {
		c.mu.Unlock()
		runtime.Gosched()
		c.mu.Lock()
	}
}

func (c *conn) ready(s *side) bool {
	if c.err != nil {
		return true
	}
	if s == &c.reader {
		return c.channel.unread() > 0
	}
	return c.channel.room() > 0
}

// step is a caller's turn at the queue. Like progress, arm and end, it needs mu.
func (c *conn) step() {
	c.polled = true
	if c.progress(); c.channel.pending() {
		c.arm() // for the credit that is missing
	}
}

func (c *conn) progress() {
	if c.err != nil {
		return
	}
	if err := c.channel.exchange(); err != nil || c.channel.peer.last {
		c.end(err)
	}
	if c.ready(&c.reader) {
		c.reader.rouse()
	}
	if c.ready(&c.writer) {
		c.writer.rouse()
	}
}

func (c *conn) arm() {
	if c.armed || c.err != nil {
		return
	}
	c.armed = true
	if err := c.channel.queue.Arm(); err != nil {
		c.end(err)
	}
	c.progress()
}

// end takes the channel down. What is in the ring can still be read. To a peer that is
// closing, the disconnection says that all its bytes are here.
func (c *conn) end(err error) {
	if c.err != nil {
		return
	}
	if c.err = err; c.channel.peer.last {
		c.err = io.EOF
	}
	c.endpoint.Disconnect()
	c.endpoint.Interrupt()
	c.channel.queue.Interrupt()
	c.reader.rouse()
	c.writer.rouse()
	close(c.ended)
}

// pump serves the queue when no caller does: it wakes those who sleep, and returns credits.
func (c *conn) pump() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil {
		if c.progress(); !c.polled || c.reader.asleep || c.writer.asleep || c.channel.pending() {
			c.arm()
		}
		c.polled = false
		var timeout time.Duration
		if !c.armed {
			timeout = lapse
		}
		c.mu.Unlock()
		err := c.channel.queue.Wait(timeout)
		c.mu.Lock()
		if err == nil {
			c.armed = false
		} else if !errors.Is(err, os.ErrDeadlineExceeded) {
			c.end(err)
		}
	}
}

// watch waits for the connection manager to report the end, and probes meanwhile.
func (c *conn) watch() {
	for running := true; running; {
		event, err := c.endpoint.Next(probeInterval)
		c.mu.Lock()
		switch {
		case c.err != nil:
			err = nil
		case errors.Is(err, os.ErrDeadlineExceeded):
			err = c.channel.probe()
		case err != nil, event.Kind == verbs.AddrChange:
		case event.Kind == verbs.Disconnected:
			err = verbs.ErrDown
		default:
			err = event.Err()
		}
		if err != nil {
			c.end(cmp.Or(c.channel.collect(), err)) // notices may have come before the event
		}
		running = c.err == nil
		c.mu.Unlock()
	}
}
