package node

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
)

const (
	beatsPerTimeout = 5
	// When one connection of a link breaks, the other has this long to deliver what it holds.
	lastWords = 100 * time.Millisecond
)

var errGoodbye = errors.New("it said goodbye")

// A Peer is the link to another node: a control connection for small messages,
// which waiters poll, and a bulk connection for large ones.
type Peer struct {
	handle  PeerHandle
	node    *Node
	hello   *wire.Hello
	session uuid.UUID
	host    string                 // where it was reached or came from; empty for this host
	dialled connection.Description // zero on the side that accepted
	order   uint64                 // guarded by node.mu; zero until the link is up

	control  *controlLane
	bulk     *bulkLane
	loop     *loopback                  // set in place of the lanes for the node itself
	attached chan connection.Connection // hands the bulk connection to the accepting side

	hearers   []*hearer // one for each group that both nodes list
	suspected atomic.Bool
	clock     peerClock

	told      []string                 // this node's addresses as last sent; guarded by node.advertising
	addresses atomic.Pointer[[]string] // newer than the hello's
	traffic   traffic
	heard     atomic.Bool
	laneEnded chan error    // the two readers and the two writers each report here once
	leaving   chan struct{} // closed when this side has said goodbye
	ended     chan struct{} // closed when err is set
	done      chan struct{} // closed when the services have been told
	goodbye   sync.Once
	ending    sync.Once
	err       error
	left      bool

	receiving sync.Mutex
	deaf      bool // guarded by receiving
}

func newPeer(n *Node, hello *wire.Hello) *Peer {
	p := &Peer{
		node:      n,
		hello:     hello,
		clock:     peerClock{known: make(chan struct{})},
		attached:  make(chan connection.Connection),
		laneEnded: make(chan error, 4),
		leaving:   make(chan struct{}),
		ended:     make(chan struct{}),
		done:      make(chan struct{}),
	}
	p.handle.peer = p
	return p
}

// ID is the other node's.
func (p *Peer) ID() uuid.UUID { return p.hello.Node }

// Name is the other node's.
func (p *Peer) Name() string { return p.hello.Name }

// Labels are the other node's, and must not be changed.
func (p *Peer) Labels() map[string]string { return p.hello.Labels }

// Node is the local end.
func (p *Peer) Node() *Node { return p.node }

// Has reports whether the other node runs a service.
func (p *Peer) Has(s wire.Service) bool { return p.hello.Features&(1<<s) != 0 }

// Window is how many bytes of unhandled commands the other node holds for this one.
func (p *Peer) Window() int64 { return p.hello.Window }

// String names the peer for an error. The name is quoted, as it is the peer's own text.
func (p *Peer) String() string { return fmt.Sprintf("node %q", p.Name()) }

// Ended is closed when the link is over.
func (p *Peer) Ended() <-chan struct{} { return p.ended }

// Err says why nothing more can be sent, or is nil.
func (p *Peer) Err() error {
	switch {
	case isClosed(p.ended):
		return p.err
	case isClosed(p.leaving):
		return p.explain(nil)
	default:
		return nil
	}
}

func (p *Peer) up() bool { return p.order != 0 && p.Err() == nil }

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func (p *Peer) explain(cause error) error {
	if isClosed(p.leaving) || p.loop != nil {
		return &fault.Error{
			Message: fmt.Sprintf("the link to %v was closed on this side", p),
			Matches: []error{fault.ErrPeerLost, net.ErrClosed},
		}
	}
	// The cause stays text: a socket's net.ErrClosed or timeout must not pass for the caller's own.
	return fmt.Errorf("%w: %v: %s", fault.ErrPeerLost, p, cause.Error())
}

// fail ends the link. It may be called from anywhere, as supervise does the work.
func (p *Peer) fail(cause error) {
	p.ending.Do(func() {
		p.left = errors.Is(cause, errGoodbye) || isClosed(p.leaving)
		p.err = p.explain(cause)
		close(p.ended)
	})
}

// Close says goodbye after all that was sent, and waits until the link is down.
func (p *Peer) Close() {
	if p.loop == nil {
		p.sayGoodbye()
		<-p.done
	}
}

func (p *Peer) sayGoodbye() {
	p.goodbye.Do(func() {
		close(p.leaving)
		p.stopHearing()
		p.control.finish()
		p.bulk.finish()
	})
}

// run is the life of a link whose connections are both up.
func (p *Peer) run() {
	var lanes sync.WaitGroup
	lanes.Go(p.control.write)
	lanes.Go(p.bulk.write)
	lanes.Go(p.bulk.read)
	source := p.node.poller.Add(p.control.conn, newControlReader(p))
	for _, s := range p.node.services {
		if g, ok := s.(Greeter); ok {
			g.PeerJoined(p)
		}
	}

	p.fail(p.supervise())

	source.Remove()
	p.receiving.Lock()
	p.deaf = true
	p.receiving.Unlock()
	for _, s := range p.node.services {
		if s != nil {
			s.PeerGone(p)
		}
	}
	p.node.forget(p)
	lanes.Go(p.control.close)
	lanes.Go(p.bulk.close)
	lanes.Wait()
}

// supervise sends heartbeats, and returns why the link is over.
func (p *Peer) supervise() error {
	timeout := p.node.cfg.PeerTimeout
	interval := max(min(timeout, p.hello.Timeout)/beatsPerTimeout, time.Millisecond)
	beat := time.NewTicker(interval)
	defer beat.Stop()
	limit := time.NewTimer(timeout)
	limit.Stop()
	defer limit.Stop()

	var (
		// Silence is counted in beats, so that a process that was itself frozen blames nobody.
		silence time.Duration
		cause   error
		lanes   int
		beats   uint
	)
	for leaving := p.leaving; ; {
		select {
		case <-beat.C:
			if silence += interval; p.heard.Swap(false) {
				silence = 0
			} else if silence >= timeout {
				return fmt.Errorf("silent for %v", timeout)
			}
			if beats++; beats%beatsPerPing == 0 {
				p.ping()
			} else {
				p.Urgent(wire.KindHeartbeat, nil)
			}
		case err := <-p.laneEnded:
			if cause == nil || errors.Is(cause, errGoodbye) {
				cause = err
			}
			if lanes++; lanes == 2 && !errors.As(err, new(writeError)) {
				return cause
			}
			if errors.As(err, new(writeError)) {
				lanes-- // the connection's reader may have more to deliver
			}
			if !errors.Is(err, errGoodbye) {
				limit.Reset(lastWords)
			}
		case <-leaving:
			leaving = nil
			if cause == nil {
				cause = errGoodbye
				limit.Reset(timeout)
			}
		case <-limit.C:
			return cause
		case <-p.ended:
			return p.err
		}
	}
}

// deliver hands a message to its service. The caller holds p.receiving.
func (p *Peer) deliver(m Message) {
	id := m.Kind.Service()
	if p.deaf || id >= wire.Services || p.node.services[id] == nil {
		return
	}
	if err := p.node.services[id].Receive(p, m); err != nil {
		p.deaf = true
		p.fail(fmt.Errorf("it sent a bad message of kind %#04x: %w", uint16(m.Kind), err))
	}
}
