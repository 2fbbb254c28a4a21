package link

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/wait"
)

// ErrGoodbye is the cause of a link's orderly end.
var ErrGoodbye = errors.New("it said goodbye")

// A Message is a frame's payload. Data is valid while it is being received.
type Message struct {
	Kind wire.Kind
	Data []byte
	Buf  *buffer.Buffer // holds Data, unless that is in a link's read buffer
}

// Keep makes a part of Data last until it is released. A large message is not copied.
func (m Message) Keep(part []byte) buffer.Slice {
	if m.Buf == nil {
		return buffer.Whole(buffer.Copy(part))
	}
	return buffer.Slice{Data: part, Buf: m.Buf.Retain()}
}

// A Handler is told what happens on a link. It never waits for the application or for a peer.
type Handler interface {
	// Up comes when the link's connections are being read and written.
	Up()
	// Receive handles a message; an error ends the link. Calls never overlap.
	Receive(m Message) error
	// GroupPaced passes on how fast the peer receives through a multicast group.
	GroupPaced(pace compress.Pace)
	// Down follows the last message.
	Down()
}

// A Link is this node's end of the way to a peer.
type Link struct {
	host    *Host
	hello   *wire.Hello // the peer's
	handler Handler

	control *controlLane
	bulk    *bulkLane
	loop    *loopback // set in place of the lanes for a node's link to itself

	small, large budget // room in the two lanes
	smallShare   share  // small messages keep their order, so all their senders have one

	clock           peerClock
	sent, received  atomic.Uint64 // after compression and before encryption
	heard           atomic.Bool
	suspected       atomic.Bool
	laneEnded       chan error    // the two readers and the two writers each report here once
	leaving         chan struct{} // closed when this side has said goodbye
	ended           chan struct{} // closed when err is set
	goodbye, ending sync.Once
	err             error
	left            bool

	receiving sync.Mutex
	deaf      bool // guarded by receiving
}

// New returns a link to the node that sent hello. It can't send until Open.
func (h *Host) New(hello *wire.Hello, handler Handler) *Link {
	l := &Link{
		host: h, hello: hello, handler: handler,
		clock:     peerClock{known: make(chan struct{})},
		laneEnded: make(chan error, 4),
		leaving:   make(chan struct{}),
		ended:     make(chan struct{}),
	}
	l.small.limit, l.large.limit = h.cfg.Queue, h.cfg.Queue
	return l
}

// Open gives the link its connections. The bulk one starts with the bytes of greeting, if any.
func (l *Link) Open(control, bulk connection.Connection, greeting []byte) {
	l.control, l.bulk = newControlLane(l, control), newBulkLane(l, bulk, greeting)
}

// Run serves an open link until it has ended.
func (l *Link) Run() {
	if l.loop != nil {
		l.loop.run()
		return
	}
	var lanes sync.WaitGroup
	lanes.Go(l.control.write)
	lanes.Go(l.bulk.write)
	lanes.Go(l.bulk.read)
	reader := newControlReader(l)
	source := l.host.poller.Add(l.control.conn, reader)
	l.ping()
	l.handler.Up()

	l.Fail(l.supervise(reader.paused, source.Resume))

	source.Remove()
	l.receiving.Lock()
	l.deaf = true
	l.receiving.Unlock()
	l.handler.Down()
	lanes.Go(l.control.close)
	lanes.Go(l.bulk.close)
	lanes.Wait()
	l.bulk.endLoans()
}

// ID is the peer's.
func (l *Link) ID() uuid.UUID { return l.hello.Node }

// Name is the peer's.
func (l *Link) Name() string { return l.hello.Name }

// Hello is what the peer said of itself, and must not be changed.
func (l *Link) Hello() *wire.Hello { return l.hello }

// Supports reports whether the peer has set a feature bit.
func (l *Link) Supports(feature uint64) bool { return l.hello.Features&feature != 0 }

// String names the peer for an error. The name is quoted, as it is the peer's own text.
func (l *Link) String() string { return fmt.Sprintf("node %q", l.Name()) }

// Remote is the other end of the control connection.
func (l *Link) Remote() connection.Description { return l.control.conn.Description() }

// Traffic is the bytes that the link has carried, and those that wait to be sent.
func (l *Link) Traffic() (sent, received uint64, queued int64) {
	return l.sent.Load(), l.received.Load(), l.small.inUse() + l.large.inUse() + l.control.notices.Load()
}

// Ended is closed when the link is over.
func (l *Link) Ended() <-chan struct{} { return l.ended }

// Left reports whether a link that is over ended with a goodbye, from either side.
func (l *Link) Left() bool { return l.left }

// Err says why nothing more can be sent, or is nil.
func (l *Link) Err() error {
	switch {
	case wait.Closed(l.ended):
		return l.err
	case wait.Closed(l.leaving):
		return l.explain(nil)
	default:
		return nil
	}
}

func (l *Link) explain(cause error) error {
	if wait.Closed(l.leaving) || l.loop != nil {
		return &fault.Error{
			Message: fmt.Sprintf("the link to %v was closed on this side", l),
			Matches: []error{fault.ErrPeerLost, net.ErrClosed},
		}
	}
	// The cause stays text: a socket's net.ErrClosed or timeout must not pass for the caller's own.
	return fmt.Errorf("%w: %v: %s", fault.ErrPeerLost, l, cause.Error())
}

// Fail ends the link. It may be called from anywhere, as Run does the work.
func (l *Link) Fail(cause error) {
	l.ending.Do(func() {
		l.left = errors.Is(cause, ErrGoodbye) || wait.Closed(l.leaving)
		l.err = l.explain(cause)
		close(l.ended)
		l.Unlimit()
	})
}

// Goodbye ends the link after all that was sent, and does not wait for that.
func (l *Link) Goodbye() {
	l.goodbye.Do(func() {
		close(l.leaving)
		l.control.finish()
		l.bulk.finish()
		l.Unlimit()
	})
}

// Deliver hands a message to the handler as if it had come over the link.
func (l *Link) Deliver(m Message) {
	_ = l.awaitNotices(l.host.ctx, pauseNotices) // the node's end or the link's makes it pointless to wait
	l.receiving.Lock()
	defer l.receiving.Unlock()
	l.deliver(m)
}

// deliver is the one way in. The caller holds l.receiving.
func (l *Link) deliver(m Message) {
	var err error
	switch {
	case l.deaf:
	case m.Kind == wire.KindPing:
		err = l.onPing(m.Data)
	case m.Kind == wire.KindPong:
		err = l.onPong(m.Data)
	case m.Kind == wire.KindLoanAnswer && l.bulk != nil:
		err = l.bulk.lender.onAnswer(m.Data)
	default:
		err = l.handler.Receive(m)
	}
	if err != nil {
		l.deaf = true
		l.Fail(fmt.Errorf("it sent a bad message of kind %#04x: %w", uint16(m.Kind), err))
	}
}
