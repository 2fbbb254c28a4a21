package multicast_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/udp"
	"github.com/collage/collage/multicast"
)

var plain, secured = connection.Config{}, connection.Config{Secret: secret}

func TestOneWriteReachesAllReaders(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		for name, cfg := range map[string]connection.Config{"plain": plain, "secret": secured} {
			t.Run(name, func(t *testing.T) {
				const size = 10<<20 + 1 // more than two windows
				members := gather(t, 4, anyGroup+"&mtu=1500", cfg)
				transfer(t, members, size)
				if s := members[0].Stats(); s.Members != 3 || s.BytesSent != size || s.Window != 0 || s.Evictions != 0 {
					t.Errorf("the writer: %+v", s)
				}
				if s := members[1].Stats(); s.BytesReceived != size {
					t.Errorf("a reader: %+v", s)
				}
			})
		}
	})
}

func TestAllWriteAtOnceIntoSets(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		const count, size = 3, 1 << 20
		ctx := bounded(t)
		var all sync.WaitGroup
		for i, g := range gather(t, count, anyGroup, secured) {
			set := connection.NewSet()
			t.Cleanup(func() { must(t, set.Close()) })
			must(t, set.AddListener(g))
			all.Go(func() {
				if _, err := g.Write(append([]byte{byte(i)}, noise(byte(i), size)...)); err != nil {
					t.Error(err)
				}
			})
			all.Go(func() {
				got := map[connection.Connection][]byte{}
				for left := (count - 1) * (size + 1); left > 0; {
					e, err := set.Select(ctx)
					if err != nil || e.Err != nil {
						t.Errorf("member %d: %v, %v", i, err, e.Err)
						return
					}
					got[e.Conn], left = append(got[e.Conn], e.Data...), left-len(e.Data)
				}
				for _, p := range got {
					if len(p) == 0 || p[0] == byte(i) || string(p[1:]) != string(noise(p[0], size)) {
						t.Errorf("member %d got %d bytes that no other wrote", i, len(p))
					}
				}
			})
		}
		all.Wait()
	})
}

func TestLaterMemberStartsAtAWriteAndReadsToTheEnd(t *testing.T) {
	writer := join(t, anyGroup, plain)
	write(t, writer, []byte("unheard"))
	reader := join(t, writer.Description().String(), plain)
	want := noise(1, 1<<20)
	write(t, writer, want)
	must(t, writer.Close())

	stream := accept(t, reader)
	must(t, expect(stream, want))
	if n, err := stream.Read(make([]byte, 1)); n != 0 || !errors.Is(err, io.EOF) {
		t.Errorf("after the last byte: %d, %v", n, err)
	}
	if s := reader.Stats(); s.Members != 0 || s.Evictions != 0 {
		t.Errorf("after a goodbye: %+v", s)
	}
	if _, err := stream.Write([]byte{1}); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("writing to a stream: %v", err)
	}
}

func TestDeadlinesLoseNothing(t *testing.T) {
	members := gather(t, 2, anyGroup, plain)
	writer, stream := members[0], accept(t, members[1])
	must(t, stream.SetReadDeadline(time.Now().Add(10*time.Millisecond)))
	if _, err := stream.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("Read: %v", err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if _, err := members[1].Accept(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Accept: %v", err)
	}

	// Nobody reads, so both windows fill.
	want := noise(1, 12<<20)
	written := make(chan int)
	go func() {
		n, err := writer.Write(want)
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("Write: %v", err)
		}
		written <- n
	}()
	await(t, "a full window", func() bool { s := writer.Stats(); return s.BytesSent >= 4<<20 && s.Window >= 1<<20 })
	must(t, writer.SetWriteDeadline(time.Now().Add(10*time.Millisecond)))
	n := <-written
	if err := writer.Flush(ctx); n > 4<<20 && !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Flush: %v", err)
	}

	must(t, stream.SetReadDeadline(time.Now().Add(40*time.Second)))
	read := make(chan error)
	go func() { read <- expect(stream, want) }()
	write(t, writer, want[n:])
	must(t, <-read)
}

func TestClosedStreamHoldsNobodyUp(t *testing.T) {
	members := gather(t, 2, anyGroup, plain)
	must(t, accept(t, members[1]).Close())
	write(t, members[0], make([]byte, 12<<20))
	must(t, members[0].Flush(bounded(t)))
	if s := members[0].Stats(); s.Evictions != 0 || s.Members != 1 {
		t.Errorf("the writer: %+v", s)
	}
}

func TestCloseWakesBlockedCalls(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		g := gather(t, 2, anyGroup, plain)[0]
		stream, ctx := accept(t, g), bounded(t)
		errs := make(chan error, 4)
		go func() { _, err := g.Accept(ctx); errs <- err }()
		go func() { _, err := stream.Read(make([]byte, 1)); errs <- err }()
		must(t, g.Close())
		must(t, g.Close())
		_, err := g.Write([]byte{1})
		errs <- err
		errs <- g.Flush(ctx)
		for range cap(errs) {
			if err := <-errs; !errors.Is(err, net.ErrClosed) {
				t.Errorf("got %v", err)
			}
		}
	})
}

func TestStrayDatagramsAreCountedAndDropped(t *testing.T) {
	conntest.BothPaths(t, func(t *testing.T) {
		members := gather(t, 2, anyGroup, secured)
		bystander, err := udp.Open(members[0].Description())
		must(t, err)
		defer bystander.Close()
		write(t, members[0], []byte("first"))
		stream := accept(t, members[1])
		must(t, expect(stream, []byte("first")))
		var heard []byte
		must(t, bystander.Receive(func(d []byte) { heard = append(heard[:0], d...) }))

		dropped := func() uint64 { return members[0].Stats().Dropped + members[1].Stats().Dropped }
		want := dropped()
		for _, c := range []struct {
			name     string
			datagram []byte
			counts   uint64 // a member ignores what bears its own id
		}{
			{"stray", []byte("M-SEARCH * HTTP/1.1\r\n"), 2},
			{"shortest", []byte{0}, 2},
			{"large", noise(1, 8000), 2},
			{"truncated", heard[:len(heard)-1], 1},
			{"replayed", heard, 1},
		} {
			want += c.counts
			must(t, bystander.Send(c.datagram, len(c.datagram)))
			await(t, "the count of the "+c.name+" datagram", func() bool { return dropped() >= want })
		}
		write(t, members[0], []byte("second"))
		must(t, expect(stream, []byte("second")))
	})
}

func TestOtherSecretsMakeOtherGroups(t *testing.T) {
	members := gather(t, 2, anyGroup, secured)
	for _, cfg := range []connection.Config{plain, {Secret: strings.ToUpper(secret)}} {
		before := members[0].Stats().Dropped
		stranger := join(t, members[0].Description().String(), cfg)
		write(t, members[0], []byte("private"))
		await(t, "both to drop datagrams", func() bool { return members[0].Stats().Dropped > before && stranger.Stats().Dropped > 0 })
		if s := stranger.Stats(); s.Members != 0 || s.BytesReceived != 0 || members[0].Stats().Members != 1 {
			t.Errorf("the stranger: %+v", s)
		}
	}
}

func TestListenJoinsAndDialRefuses(t *testing.T) {
	l, err := connection.Listen(bounded(t), anyGroup, plain)
	must(t, err)
	defer l.Close()
	if _, ok := l.(*multicast.Group); !ok || l.Description().Port == 0 {
		t.Errorf("got a %T at %v", l, l.Description())
	}
	if _, err := connection.Dial(bounded(t), l.Description().String(), plain); err == nil || !strings.Contains(err.Error(), "multicast.Join") {
		t.Errorf("Dial: %v", err)
	}
}

func TestJoinNamesWhatIsWrong(t *testing.T) {
	for _, c := range []struct {
		address string
		cfg     connection.Config
		want    string
	}{
		{anyGroup, connection.Config{TLS: conntest.SiteTLS(t)}, "use a Secret"},
		{anyGroup, connection.Config{Secret: "short"}, "32"},
		{"tcp://127.0.0.1:0", plain, "not a multicast group"},
		{"rsp://127.0.0.1:0?interface=lo", plain, "not a multicast group"},
		{anyGroup + "&ttl=-1", plain, "ttl"},
		{anyGroup + "&mtu=100", plain, "mtu"},
		{anyGroup + "&window=1", plain, "window"},
	} {
		if g, err := multicast.Join(bounded(t), c.address, c.cfg); g != nil || err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want an error with %q", c.address, err, c.want)
		}
	}
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Millisecond)
	defer cancel()
	if _, err := multicast.Join(ctx, anyGroup, plain); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("with too little time: %v", err)
	}
}
