package udp

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
)

const local = "rsp://239.255.42.43:0?interface=lo"

func open(t *testing.T, address string) *Socket {
	t.Helper()
	d, err := connection.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Open(d)
	if err != nil {
		t.Fatal(err)
	}
	watchdog := time.AfterFunc(10*time.Second, func() { s.Close() })
	t.Cleanup(func() {
		watchdog.Stop()
		s.Close()
	})
	return s
}

func send(t *testing.T, s *Socket, batch []byte, size int) {
	t.Helper()
	if err := s.Send(batch, size); err != nil {
		t.Error(err)
	}
}

func receive(t *testing.T, s *Socket, n int) (got [][]byte) {
	t.Helper()
	for len(got) < n {
		if err := s.Receive(func(p []byte) { got = append(got, slices.Clone(p)) }); err != nil {
			t.Fatalf("after %d of %d datagrams: %v", len(got), n, err)
		}
	}
	return got
}

// expect fails unless batch is the next that s hears.
func expect(t *testing.T, s *Socket, batch []byte, size int) {
	t.Helper()
	want := slices.Collect(slices.Chunk(batch, size))
	if got := receive(t, s, len(want)); !slices.EqualFunc(got, want, bytes.Equal) {
		t.Fatalf("%d bytes in datagrams of %d: got %d datagrams that differ, the first %.20q", len(batch), size, len(got), got[0])
	}
}

func noise(n int) []byte {
	p := make([]byte, n)
	_, _ = rand.NewChaCha8([32]byte{byte(n)}).Read(p)
	return p
}

// exchange sends batches of many shapes, each small enough for a default receive buffer.
func exchange(t *testing.T, from *Socket, to ...*Socket) {
	t.Helper()
	most := from.MaxDatagram()
	for _, c := range [][2]int{{1, 1}, {5, 1000}, {3000, 1000}, {3001, 1000}, {1300, 10}, {100_000, 1400}, {most, most}, {9*most + 7, most}} {
		batch := noise(c[0])
		send(t, from, batch, c[1])
		for _, s := range to {
			expect(t, s, batch, c[1])
		}
	}
}

func TestMembersHearEveryDatagramOnce(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		a := open(t, local)
		t.Setenv("CO_PORTABLE", "0")
		fast := open(t, a.Description().String())
		t.Setenv("CO_PORTABLE", "1")
		exchange(t, a, a, fast, open(t, a.Description().String()))
	})
}

func TestHearsOnlyItsGroup(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		s := open(t, local)
		port := s.Description().Port
		other := open(t, fmt.Sprintf("rsp://239.255.42.44:%d?interface=lo", port))
		send(t, other, []byte("other"), 5)
		expect(t, other, []byte("other"), 5)
		unicast, err := net.DialUDP("udp4", nil, &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			t.Fatal(err)
		}
		defer unicast.Close()
		if _, err := unicast.Write([]byte("unicast")); err != nil {
			t.Fatal(err)
		}
		send(t, s, []byte("ours"), 4)
		expect(t, s, []byte("ours"), 4)
	})
}

func TestConcurrentSends(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		s := open(t, local)
		var senders sync.WaitGroup
		for i := range 8 {
			senders.Go(func() { send(t, s, bytes.Repeat([]byte{byte(i)}, 10*(100+i)), 100+i) })
		}
		senders.Wait()
		for _, p := range receive(t, s, 80) {
			if !bytes.Equal(p, bytes.Repeat(p[:1], 100+int(p[0]))) {
				t.Fatalf("mixed up: %v", p)
			}
		}
	})
}

func TestNoAllocation(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		s, batch, got := open(t, local), noise(10_000), 0
		each := func(p []byte) { got += len(p) }
		allocations := testing.AllocsPerRun(100, func() {
			err := s.Send(batch, 1000)
			for got = 0; err == nil && got < len(batch); {
				err = s.Receive(each)
			}
			if err != nil {
				t.Fatal(err)
			}
		})
		if allocations != 0 {
			t.Errorf("%v allocations for each batch", allocations)
		}
	})
}

func TestClose(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		s, ended := open(t, local), make(chan error)
		go func() { ended <- s.Receive(func([]byte) {}) }()
		if err := errors.Join(s.Close(), s.Close()); err != nil {
			t.Fatal(err)
		}
		for _, err := range []error{<-ended, s.Receive(nil), s.Send([]byte{1}, 1)} {
			if !errors.Is(err, net.ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestSizes(t *testing.T) {
	s := open(t, local+"&mtu=1500&ttl=0")
	if s.MaxDatagram() != 1472 || !s.Loopback() || s.Buffer() < 64<<10 || s.Description().Port == 0 {
		t.Errorf("datagram %d, loopback %v, buffer %d, %v", s.MaxDatagram(), s.Loopback(), s.Buffer(), s.Description())
	}
	if on, err := OnLoopback(s.Description()); !on || err != nil {
		t.Errorf("OnLoopback: %v, %v", on, err)
	}
	for _, size := range []int{-1, 0, 1473} {
		if err := s.Send(make([]byte, 2000), size); err == nil || !strings.Contains(err.Error(), "1 to 1472") {
			t.Errorf("size %d: %v", size, err)
		}
	}
	exchange(t, s, s)
	if got := open(t, "rsp://239.255.42.43:0?interface=127.0.0.1").MaxDatagram(); got != 8972 {
		t.Errorf("the default on loopback is %d", got)
	}
}

func TestBadDescriptions(t *testing.T) {
	for want, d := range map[string]connection.Description{
		"address is missing":    {Interface: "lo"},
		"not a multicast group": {Host: "127.0.0.1", Interface: "lo"},
		"port 70000":            {Host: "239.255.42.43", Port: 70000, Interface: "lo"},
		`no interface "nil0"`:   {Host: "239.255.42.43", Interface: "nil0"},
		`the zone is "nil0"`:    {Host: "ff02::42%nil0", Interface: "lo"},
		`ttl "256"`:             {Host: "239.255.42.43", Interface: "lo", Options: "ttl=256"},
		`mtu "100"`:             {Host: "239.255.42.43", Interface: "lo", Options: "mtu=100"},
	} {
		d.Transport = "rsp"
		_, opening := Open(d)
		_, asking := OnLoopback(d)
		for _, err := range []error{opening, asking} {
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}
