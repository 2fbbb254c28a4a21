package poll_test

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/wait"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bothPaths(t *testing.T, test func(*testing.T, *poll.Poller)) {
	t.Helper()
	for name, portable := range map[string]string{"native": "0", "portable": "1"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv("CO_PORTABLE", portable)
			p, err := poll.New()
			must(t, err)
			t.Cleanup(func() { must(t, errors.Join(p.Close(), p.Close())) })
			test(t, p)
		})
	}
}

// pair returns an ordinary socket and its adopted peer.
func pair(t *testing.T) (peer, adopted net.Conn) {
	t.Helper()
	peer, accepted := connect(t)
	adopted = poll.Adopt(accepted)
	t.Cleanup(func() { _ = adopted.Close() })
	return peer, adopted
}

func connect(t *testing.T) (peer, accepted net.Conn) {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer l.Close()
	peer, err = net.Dial("tcp", l.Addr().String())
	must(t, err)
	accepted, err = l.Accept()
	must(t, err)
	t.Cleanup(func() { _, _ = peer.Close(), accepted.Close() })
	return peer, accepted
}

func write(t *testing.T, c net.Conn, p []byte) {
	t.Helper()
	_, err := c.Write(p)
	must(t, err)
}

// A sink takes up to limit bytes, in small reads.
type sink struct {
	space   [512]byte
	changed chan struct{}

	mu    sync.Mutex
	limit int
	got   []byte
	err   error
	ends  int
}

func add(t *testing.T, p *poll.Poller, c net.Conn, limit int) (*sink, *poll.Source) {
	t.Helper()
	s := &sink{limit: limit, changed: make(chan struct{}, 1)}
	source := p.Add(c, s)
	t.Cleanup(source.Remove)
	return s, source
}

func (s *sink) Space() []byte {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.space[:min(len(s.space), s.limit-len(s.got))]
}

func (s *sink) Filled(n int)    { s.change(func() { s.got = append(s.got, s.space[:n]...) }) }
func (s *sink) Ended(err error) { s.change(func() { s.err, s.ends = err, s.ends+1 }) }

func (s *sink) change(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
	wait.Signal(s.changed)
}

// await does not poll, so what it sees was delivered in the background.
func (s *sink) await(t *testing.T, want []byte, end error) {
	t.Helper()
	timeout := time.After(5 * time.Second)
	for {
		s.mu.Lock()
		got, err, ends := s.got, s.err, s.ends
		s.mu.Unlock()
		if bytes.Equal(got, want) && errors.Is(err, end) && ends <= 1 {
			return
		}
		select {
		case <-s.changed:
		case <-timeout:
			t.Fatalf("have %d bytes and %d ends (%v), want %d bytes and %v", len(got), ends, err, len(want), end)
		}
	}
}

func TestDeliversAllBytesAndThenTheEnd(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		peer, c := pair(t)
		want := conntest.Pattern(1, 1<<20)
		s, _ := add(t, p, c, len(want)+1)
		write(t, peer, want)
		must(t, peer.Close())
		s.await(t, want, io.EOF)
	})
}

func TestMoreReadySocketsThanOnePollReturns(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		var peers []net.Conn
		var sinks []*sink
		for range 150 {
			peer, c := pair(t)
			s, _ := add(t, p, c, 2)
			peers, sinks = append(peers, peer), append(sinks, s)
		}
		whileMuted(t, p, func() {
			for i, peer := range peers {
				write(t, peer, []byte{byte(i)})
			}
		})
		for i, s := range sinks {
			s.await(t, []byte{byte(i)}, nil)
		}
	})
}

// whileMuted runs do inside a Wait that has muted the pump, and then ends without a poll.
func whileMuted(t *testing.T, p *poll.Poller, do func()) {
	t.Helper()
	ready := make(chan struct{}, 1)
	p.Flush = func() {
		do()
		wait.Signal(ready)
	}
	must(t, p.Wait(t.Context(), ready, new(poll.Pace)))
}

func TestDataThatArrivesWhileMutedIsDelivered(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		peer, c := pair(t)
		s, _ := add(t, p, c, 1000)
		var want []byte
		for i := range byte(200) {
			whileMuted(t, p, func() { write(t, peer, []byte{i}) })
			want = append(want, i)
			s.await(t, want, nil)

			write(t, peer, []byte{i}) // and the pump is back at work
			want = append(want, i)
			s.await(t, want, nil)
		}
	})
}

func TestPauseResumeAndRemove(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		peer, c := pair(t)
		s, source := add(t, p, c, 3)
		write(t, peer, []byte("onetwothree"))
		must(t, peer.Close())
		s.await(t, []byte("one"), nil)
		s.change(func() { s.limit = 6 })
		source.Resume()
		s.await(t, []byte("onetwo"), nil)
		source.Remove()
		if rest, err := io.ReadAll(c); string(rest) != "three" || err != nil {
			t.Errorf("after Remove, read %q, %v", rest, err)
		}
	})
}

// Bytes that TLS has taken from the socket raise no event there.
func TestBytesBufferedInTLSAreDelivered(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		rawPeer, raw := pair(t)
		config, err := secure.ServerConfig(context.Background(), conntest.Secret, nil)
		must(t, err)
		peer, c := tls.Client(rawPeer, config), tls.Server(raw, config)
		shaken := make(chan error, 1)
		go func() { shaken <- peer.HandshakeContext(t.Context()) }()
		must(t, errors.Join(c.HandshakeContext(t.Context()), <-shaken))

		want := conntest.Pattern(2, 8000)
		write(t, peer, want) // one record
		_, err = c.Read(make([]byte, 1))
		must(t, err)
		s, source := add(t, p, c, 100)
		s.await(t, want[1:101], nil)
		s.change(func() { s.limit = 1 << 20 })
		source.Resume()
		s.await(t, want[1:], nil)

		write(t, peer, want) // the session has survived ErrWouldBlock
		must(t, peer.Close())
		s.await(t, append(want[1:], want...), io.EOF)
	})
}

func TestCloseWhilePolled(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		for range 100 {
			peer, c := pair(t)
			s, _ := add(t, p, c, 10)
			write(t, peer, []byte("x"))
			s.await(t, []byte("x"), nil)

			ctx, cancel := context.WithCancel(t.Context())
			waited := make(chan error, 1)
			go func() { waited <- p.Wait(ctx, make(chan struct{}, 1), new(poll.Pace)) }()
			must(t, c.Close())
			s.await(t, []byte("x"), net.ErrClosed)
			cancel()
			if err := <-waited; !errors.Is(err, context.Canceled) {
				t.Fatalf("Wait returned %v", err)
			}
		}
	})
}

func TestADeadlineDoesNotEndASource(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		peer, c := pair(t)
		s, _ := add(t, p, c, 10)
		must(t, c.SetDeadline(time.Unix(1, 0)))
		write(t, peer, []byte("a"))
		s.await(t, []byte("a"), nil)
		write(t, peer, []byte("b"))
		s.await(t, []byte("ab"), nil)
	})
}

func TestPushbackIsLastInFirstOut(t *testing.T) {
	var b poll.Pushback
	given := []byte("world")
	b.Unread(given)
	clear(given)
	b.Unread([]byte("hello "))
	var got []byte
	for p := make([]byte, 4); ; {
		n := b.Take(p)
		if n == 0 {
			break
		}
		got = append(got, p[:n]...)
	}
	if string(got) != "hello world" {
		t.Errorf("took %q", got)
	}
}

func TestThePumpTakesOverWhenATightLoopStops(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		peer, adopted := pair(t)
		s, _ := add(t, p, adopted, 1<<20)
		var pace poll.Pace
		var sent []byte
		for range 5 {
			for range 100 {
				write(t, peer, []byte{1})
				must(t, p.Wait(t.Context(), s.changed, &pace))
			}
			write(t, peer, []byte{2})
			sent = append(append(sent, bytes.Repeat([]byte{1}, 100)...), 2)
			s.await(t, sent, nil)
		}
	})
}
