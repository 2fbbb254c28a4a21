package clustertest_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"net"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/udp"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bounded turns a hang into a failure.
func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

// await polls for what has no event to wait on.
func await(t *testing.T, what string, done func() bool) {
	t.Helper()
	ctx := bounded(t)
	for tick := time.Tick(2 * time.Millisecond); !done(); <-tick {
		if ctx.Err() != nil {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// A tap records traffic. Its flows are kept apart, so that one can't split a marker in another.
type tap struct {
	mu    sync.Mutex
	flows []*bytes.Buffer
}

type flow struct {
	tap *tap
	to  *bytes.Buffer
}

func (f flow) Write(p []byte) (int, error) {
	f.tap.mu.Lock()
	defer f.tap.mu.Unlock()
	return f.to.Write(p)
}

func (r *tap) flow() flow {
	r.mu.Lock()
	defer r.mu.Unlock()
	f := flow{r, new(bytes.Buffer)}
	r.flows = append(r.flows, f.to)
	return f
}

func (r *tap) holds(marker string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flows {
		if bytes.Contains(f.Bytes(), []byte(marker)) {
			return true
		}
	}
	return false
}

func (r *tap) size() (n int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, f := range r.flows {
		n += f.Len()
	}
	return n
}

// proxy returns an address that leads to a node's through the tap, for one other node.
func (r *tap) proxy(t *testing.T, address string) string {
	d, err := connection.Parse(address)
	must(t, err)
	target := netip.AddrPortFrom(netip.MustParseAddr(d.Host), uint16(d.Port))
	if d.Transport == "quic" {
		return "quic://" + r.relayUDP(t, target)
	}
	return "tcp://" + r.relayTCP(t, target)
}

func (r *tap) relayTCP(t *testing.T, target netip.AddrPort) string {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	var all sync.WaitGroup
	t.Cleanup(func() { _ = l.Close(); all.Wait() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, io.TeeReader(from, r.flow()))
		_ = to.(*net.TCPConn).CloseWrite()
	}
	all.Go(func() {
		for {
			near, err := l.Accept()
			if err != nil {
				return
			}
			all.Go(func() {
				defer near.Close()
				far, err := net.Dial("tcp", target.String())
				if err != nil {
					return
				}
				defer far.Close()
				var up sync.WaitGroup
				up.Go(func() { pass(far, near) })
				pass(near, far)
				up.Wait()
			})
		}
	})
	return l.Addr().String()
}

func (r *tap) relayUDP(t *testing.T, target netip.AddrPort) string {
	near, err := net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	var all sync.WaitGroup
	t.Cleanup(func() { _ = near.Close(); all.Wait() })
	all.Go(func() {
		clients, up, p := map[netip.AddrPort]*net.UDPConn{}, r.flow(), make([]byte, 1<<16)
		for {
			n, client, err := near.ReadFromUDPAddrPort(p)
			if err != nil {
				break
			}
			far := clients[client]
			if far == nil {
				if far, err = net.DialUDP("udp4", nil, net.UDPAddrFromAddrPort(target)); err != nil {
					t.Error(err)
					break
				}
				clients[client] = far
				all.Go(func() {
					down, p := r.flow(), make([]byte, 1<<16)
					for n, err := far.Read(p); err == nil; n, err = far.Read(p) {
						_, _ = down.Write(p[:n])
						_, _ = near.WriteToUDPAddrPort(p[:n], client)
					}
				})
			}
			_, _ = up.Write(p[:n])
			_, _ = far.Write(p[:n])
		}
		for _, far := range clients {
			_ = far.Close()
		}
	})
	return near.LocalAddr().String()
}

// overhear records a group's datagrams with a bare socket. The function that it returns
// waits until those sent so far have been read.
func (r *tap) overhear(t *testing.T, group string) (drain func()) {
	d, err := connection.Parse(group)
	must(t, err)
	socket, err := udp.Open(d)
	must(t, err)
	var reader sync.WaitGroup
	t.Cleanup(func() { _ = socket.Close(); reader.Wait() })
	reader.Go(func() {
		f := r.flow()
		for socket.Receive(func(p []byte) { _, _ = f.Write(p) }) == nil {
		}
	})
	return func() {
		last := rand.Text()
		await(t, "the tap's own datagram", func() bool {
			must(t, socket.Send([]byte(last), len(last)))
			return r.holds(last)
		})
	}
}
