package poll_test

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"

	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/transport/poll"
)

func TestAdoptFollowsThePortableSwitch(t *testing.T) {
	bothPaths(t, func(t *testing.T, _ *poll.Poller) {
		_, c := pair(t)
		if _, adopted := c.(*poll.Socket); adopted == poll.Portable() {
			t.Errorf("got a %T with CO_PORTABLE=%s", c, os.Getenv("CO_PORTABLE"))
		}
	})
}

func TestWriteBlocksAndFinishesWhilePolled(t *testing.T) {
	bothPaths(t, func(t *testing.T, p *poll.Poller) {
		peer, c := pair(t)
		s, _ := add(t, p, c, 10)
		want := conntest.Pattern(3, 16<<20) // more than the kernel buffers
		sent := make(chan error, 1)
		go func() {
			_, err := c.Write(want)
			sent <- err
		}()
		write(t, peer, []byte("x"))
		s.await(t, []byte("x"), nil)
		_, err := io.CopyN(io.Discard, peer, int64(len(want)))
		must(t, errors.Join(err, <-sent))
	})
}

func TestNoDescriptorLeaks(t *testing.T) {
	t.Setenv("CO_PORTABLE", "0")
	cycle := func() int {
		p, err := poll.New()
		must(t, err)
		peer, c := pair(t)
		blocked := make(chan error, 1)
		go func() {
			_, err := c.Read(make([]byte, 1))
			blocked <- err
		}()
		write(t, peer, []byte("x"))
		must(t, <-blocked)
		s, _ := add(t, p, c, 10)
		must(t, c.Close())
		s.await(t, nil, net.ErrClosed)
		must(t, errors.Join(peer.Close(), p.Close()))
		open, err := os.ReadDir("/proc/self/fd")
		must(t, err)
		return len(open)
	}
	before := cycle()
	for range 20 {
		if after := cycle(); after > before {
			t.Fatalf("%d descriptors are open, after %d at first", after, before)
		}
	}
}
