package perf

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/errno"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/object"
)

// maxTests bounds the tests that one client has under way.
const maxTests = 8

type server struct {
	ctx       context.Context
	node      *co.Node
	listeners []connection.Description
	security  connection.Config
	tasks     sync.WaitGroup

	mu      sync.Mutex
	clients map[*co.Peer]*visitor
	stopped bool
}

// A visitor is what the server keeps for a client, until that leaves.
type visitor struct {
	ctx   context.Context
	leave context.CancelFunc
	tests chan struct{}
	sunk  uint64 // the last Send; those of one peer are handled one at a time
}

// Serve answers measuring nodes until ctx ends or n is closed. n must carry [Label], and listen
// is its Config.Listen. Each peer's coming and going is passed to seen.
func Serve(ctx context.Context, n *co.Node, listen []string, security connection.Config, seen func(co.Event)) {
	ctx, cancel := context.WithCancel(ctx)
	s := &server{ctx: ctx, node: n, listeners: listeners(n, listen), security: security, clients: map[*co.Peer]*visitor{}}
	events := n.Events(ctx)
	listenCommand.Handle(n, s.listen)
	sinkCommand.Handle(n, s.sink)
	followCommand.Handle(n, s.follow)
	enterCommand.Handle(n, s.enter)
	echoCommand.Handle(n, func(_ context.Context, _ *co.Peer, m message) (message, error) { return m, m.check(m.Number) })
	for e := range events {
		if e.Kind != co.Joined {
			s.forget(e.Peer)
		}
		seen(e)
	}
	cancel()
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.tasks.Wait()
}

// listeners is n.Addrs with the wildcards of listen put back, so that a client on any network reaches a second port.
func listeners(n *co.Node, listen []string) (list []connection.Description) {
	var asked []connection.Description
	for _, text := range listen {
		if d, err := connection.Parse(text); err == nil && !address.IsGroup(d) {
			asked = append(asked, d)
		}
	}
	for i, text := range n.Addrs() {
		d, _ := connection.Parse(text)
		if i < len(asked) && address.IsWildcard(asked[i]) && asked[i].Interface == "" {
			d.Host = asked[i].Host
		}
		list = append(list, d)
	}
	return list
}

func (s *server) visitor(p *co.Peer) *visitor {
	s.mu.Lock()
	defer s.mu.Unlock()
	v := s.clients[p]
	if v == nil {
		v = &visitor{tests: make(chan struct{}, maxTests)}
		v.ctx, v.leave = context.WithCancel(s.ctx)
		if s.clients[p] = v; p.Err() != nil { // its last commands may follow its event
			delete(s.clients, p)
			v.leave()
		}
	}
	return v
}

func (s *server) forget(p *co.Peer) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if v := s.clients[p]; v != nil {
		delete(s.clients, p)
		v.leave()
	}
}

// run does a test's part in the background for as long as its client stays. It always calls release.
func (s *server) run(from *co.Peer, release func() error, test func(ctx context.Context)) error {
	v := s.visitor(from)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stopped || len(v.tests) == maxTests {
		go release() //nolint:errcheck // nobody has used it
		return errors.New("the server is stopping, or has too many of this client's tests")
	}
	v.tests <- struct{}{}
	s.tasks.Go(func() {
		test(v.ctx)
		_ = release()
		<-v.tests
	})
	return nil
}

// listen takes one bare connection beside the node's address that is most like the one dialled.
func (s *server) listen(ctx context.Context, from *co.Peer, text string) (string, error) {
	dialled, err := connection.Parse(text)
	if err != nil {
		return "", err
	}
	var d connection.Description
	best := 0
	for _, own := range s.listeners {
		likeness := 1
		if own.Port == dialled.Port {
			likeness += 2
		}
		if own.Host == dialled.Host {
			likeness++
		}
		if own.Transport == dialled.Transport && likeness > best {
			d, best = own, likeness
		}
	}
	if best == 0 {
		return "", fmt.Errorf("the server takes no %s connections", dialled.Transport)
	}
	d.Port, d.Path = 0, ""
	clean := func() error { return nil }
	if d.Transport == "unix" {
		dir, err := os.MkdirTemp("", "perf")
		if err != nil {
			return "", err
		}
		d.Path, clean = filepath.Join(dir, "s"), func() error { return os.RemoveAll(dir) }
	}
	l, err := connection.Listen(ctx, d.String(), s.security)
	if errno.Is(err, syscall.EADDRNOTAVAIL) { // the host was advertised, and is a gateway's
		d.Host = ""
		l, err = connection.Listen(ctx, d.String(), s.security)
	}
	if err != nil {
		return "", errors.Join(err, clean())
	}
	return l.Description().String(), s.run(from, func() error { return errors.Join(l.Close(), clean()) }, func(ctx context.Context) {
		accepting, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		if conn, err := l.Accept(accepting); err == nil {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			serveStream(conn)
		}
	})
}

func (s *server) sink(ctx context.Context, from *co.Peer, m message) (struct{}, error) {
	v := s.visitor(from)
	if v.sunk++; m.Number == 1 {
		v.sunk = 1
	}
	confirm(ctx, from, &m, v.sunk)
	return struct{}{}, nil
}

func confirm(ctx context.Context, to *co.Peer, m *message, number uint64) {
	// A client that can't be told has gone, or will time out.
	if err := m.check(number); err != nil {
		_ = ackCommand.Send(ctx, ack{number, err.Error()}, to)
	} else if m.Ack {
		_ = ackCommand.Send(ctx, ack{Number: number}, to)
	}
}

func (s *server) follow(ctx context.Context, from *co.Peer, ref object.Ref) (none struct{}, _ error) {
	var m message
	replica, err := object.Map(ctx, s.node, ref, &m)
	if err != nil {
		return none, err
	}
	return none, s.run(from, replica.Close, func(ctx context.Context) {
		for number := uint64(1); ; number++ {
			if _, err := replica.Sync(ctx, object.Next); err != nil {
				if !errors.Is(err, object.ErrMasterGone) {
					_ = ackCommand.Send(ctx, ack{number, err.Error()}, from)
				}
				return
			}
			confirm(ctx, from, &m, number)
		}
	})
}

func (s *server) enter(ctx context.Context, from *co.Peer, ref object.Ref) (none struct{}, _ error) {
	b, err := barrier.Map(ctx, s.node, ref)
	if err != nil {
		return none, err
	}
	return none, s.run(from, b.Close, func(ctx context.Context) {
		for err := error(nil); err == nil; { // the client ends it by closing the barrier
			_, err = b.Enter(ctx)
		}
	})
}
