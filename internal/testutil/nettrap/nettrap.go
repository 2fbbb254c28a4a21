// Package nettrap is a loopback TCP proxy that tests put between two nodes, to count
// the bytes between them or to slow, freeze and cut the link.
package nettrap

import (
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const chunk = 32 << 10

// A Proxy forwards each connection to one address.
type Proxy struct {
	listener net.Listener
	target   string
	up, down atomic.Int64
	rate     atomic.Int64
	tasks    sync.WaitGroup

	mu     sync.Mutex
	thawed *sync.Cond
	frozen bool
	closed bool
	conns  []net.Conn
}

// New starts a proxy to a tcp:// address, and stops it when the test ends.
func New(t testing.TB, address string) *Proxy {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{listener: l, target: strings.TrimPrefix(address, "tcp://")}
	p.thawed = sync.NewCond(&p.mu)
	p.tasks.Go(p.accept)
	t.Cleanup(func() {
		p.Close()
		p.tasks.Wait()
	})
	return p
}

// Addr is what a node dials in place of the target.
func (p *Proxy) Addr() string { return "tcp://" + p.listener.Addr().String() }

// Up counts the bytes that have gone to the target, and Down those that have come from it.
func (p *Proxy) Up() int64 { return p.up.Load() }

// Down is described with Up.
func (p *Proxy) Down() int64 { return p.down.Load() }

// Throttle caps each direction of each connection, in bytes a second. Zero lifts the cap.
func (p *Proxy) Throttle(rate int64) { p.rate.Store(rate) }

// Freeze stops forwarding and leaves the connections open, as a stopped process does.
func (p *Proxy) Freeze() { p.setFrozen(true) }

// Thaw undoes Freeze. No byte is lost.
func (p *Proxy) Thaw() { p.setFrozen(false) }

func (p *Proxy) setFrozen(frozen bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.frozen = frozen
	p.thawed.Broadcast()
}

// Cut closes the present connections, as a killed process does. New ones are still forwarded.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.conns {
		_ = c.Close()
	}
	p.conns = nil
}

// Close is Cut for good.
func (p *Proxy) Close() {
	_ = p.listener.Close()
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	p.Cut()
	p.Thaw()
}

func (p *Proxy) accept() {
	for {
		near, err := p.listener.Accept()
		if err != nil {
			return
		}
		far, err := net.Dial("tcp", p.target)
		if err != nil {
			_ = near.Close()
			continue
		}
		p.mu.Lock()
		p.conns = append(p.conns, near, far)
		closed := p.closed
		p.mu.Unlock()
		if closed {
			p.Cut()
		}
		p.tasks.Go(func() { p.forward(far, near, &p.up) })
		p.tasks.Go(func() { p.forward(near, far, &p.down) })
	}
}

func (p *Proxy) forward(to, from net.Conn, count *atomic.Int64) {
	// A small buffer makes a frozen link fill soon.
	_ = from.(*net.TCPConn).SetReadBuffer(4 * chunk)
	defer func() { _ = to.(*net.TCPConn).CloseWrite() }()
	buf := make([]byte, chunk)
	for {
		n, readErr := from.Read(buf)
		p.mu.Lock()
		for p.frozen && !p.closed {
			p.thawed.Wait()
		}
		p.mu.Unlock()
		if rate := p.rate.Load(); rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		count.Add(int64(n))
		if _, err := to.Write(buf[:n]); err != nil || readErr != nil {
			return
		}
	}
}
