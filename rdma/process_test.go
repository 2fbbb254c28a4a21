package rdma

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/testutil/conntest"
)

// roleVariable makes the test program the other end of a test.
const roleVariable = "CO_TEST_RDMA_ROLE"

// roles are what that other end does with an address.
var roles = map[string]func(address string) error{
	"flood": dialling(func(c connection.Connection) (err error) {
		for p := conntest.Pattern(7, 64<<20); len(p) > 0 && err == nil; p = p[64<<10:] {
			_, err = c.Write(p[:64<<10])
		}
		return err
	}),
	"send and exit": dialling(func(c connection.Connection) error {
		_, err := c.Write(conntest.Pattern(8, 900<<10))
		return errors.Join(err, c.Close())
	}),
	"receive": dialling(func(c connection.Connection) error {
		if _, err := c.Write([]byte{1}); err != nil {
			return err
		}
		got, err := io.ReadAll(c)
		if err == nil && !bytes.Equal(got, conntest.Pattern(9, 100_000)) {
			err = fmt.Errorf("got %d bytes that differ from those sent", len(got))
		}
		return errors.Join(err, c.Close())
	}),
}

func dialling(use func(connection.Connection) error) func(string) error {
	return func(address string) error {
		c, err := connection.Dial(context.Background(), address, plain)
		if err != nil {
			return err
		}
		return use(c)
	}
}

func play(role, address string) error { return roles[role](address) }

// start runs role in a process that ends with the test.
func start(t *testing.T, role, address string) (p *os.Process, wait func() error) {
	t.Helper()
	self, err := os.Executable()
	must(t, err)
	var output strings.Builder
	cmd := exec.CommandContext(bounded(t), self, address)
	cmd.Env = append(os.Environ(), roleVariable+"="+role)
	cmd.Stdout, cmd.Stderr = &output, &output
	must(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return cmd.Process, func() error {
		if err := cmd.Wait(); err != nil {
			return fmt.Errorf("%w: %s", err, &output)
		}
		return nil
	}
}

func TestPeerKilledMidTransfer(t *testing.T) {
	l := listen(t, onDevice(t, "?ring=64KiB"))
	defer noLeak(t)()
	peer, wait := start(t, "flood", l.Description().String())
	c := accept(t, l)
	blocked := make(chan error)
	go func() {
		_, err := c.Write(make([]byte, 1<<20)) // which the peer never reads
		blocked <- err
	}()
	got := make([]byte, 300_000)
	_, err := io.ReadFull(c, got)
	must(t, errors.Join(err, peer.Kill()))
	if wait() == nil {
		t.Fatal("the peer finished before it was killed")
	}

	rest, err := io.ReadAll(c)
	wantError(t, err, syscall.ECONNRESET, "without closing")
	wantError(t, <-blocked, syscall.ECONNRESET)
	got = slices.Concat(got, rest)
	wantBytes(t, got, conntest.Pattern(7, len(got)))
	must(t, c.Close())
}

func TestBytesOutliveTheirProcess(t *testing.T) {
	l := listen(t, onDevice(t, ""))
	_, wait := start(t, "send and exit", l.Description().String())
	must(t, wait())
	got, err := io.ReadAll(accept(t, l))
	must(t, err)
	wantBytes(t, got, conntest.Pattern(8, 900<<10))
}
