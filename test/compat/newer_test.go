package compat

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func TestErrorBits(t *testing.T) {
	t.Parallel()
	byBit := []error{
		co.ErrPeerLost, co.ErrNoHandler, co.ErrTooLarge, co.ErrOverloaded,
		object.ErrNotFound, object.ErrExists, object.ErrGone, object.ErrMasterGone, object.ErrType,
		barrier.ErrBroken, barrier.ErrStale, barrier.ErrBusy,
	}
	const unknown = uint64(1<<40 | 1<<63)
	ctx, n := startNode(t)
	fail := co.NewCommand[int, int]("fail")
	fail.Handle(n, func(_ context.Context, _ *co.Peer, bit int) (int, error) { return 0, byBit[bit] })
	c := newClient(t)
	c.dial(n.Addr(), plainOpening())
	for bit := range byBit {
		c.send(control, 0x0201, 1+bit, "fail", pack(t, bit))
		c.next(0x0203).expect(1+bit, 1, 1<<bit)

		failed := start(t, func() (error, error) { _, err := fail.Call(ctx, n.Peers()[0], 0); return err, nil })
		c.send(control, 0x0203, c.next(0x0201).number(), 0, unknown|1<<bit, "why")
		err := failed()
		for i, sentinel := range byBit {
			equal(t, errors.Is(err, sentinel), i == bit)
		}
	}
}

// The node reaches a third one through an address that a newer release has written.
func TestAddressWithUnknownOption(t *testing.T) {
	t.Parallel()
	ctx, n := startNode(t)
	_, third := startNode(t)
	c := newClient(t)
	c.dial(n.Addr(), plainOpening())
	connected := start(t, func() (*co.Peer, error) { return n.ConnectID(ctx, third.ID()) })
	c.send(control, 0x0102, c.next(0x0101).number(), 1, id(third.ID()),
		2, "warp://a:1", third.Addr()+"?bandwidth=1Gbit&future=1", 1, 0, 1, id(third.ID()), "", 0)
	equal(t, connected().ID(), third.ID())
}

func TestCreditOnUnknownAccount(t *testing.T) {
	t.Parallel()
	_, n := startNode(t)
	c := newClient(t)
	c.dial(n.Addr(), plainOpening())
	c.send(control, 0x0206, 1000, 7)
	c.send(control, 0x0201, 1, "echo", pack(t, "alive"))
	c.next(0x0202).expect(1, pack(t, "alive"))
}

const onlyLater = "\x89CoL\xe9\x03\xe8\x03" // versions 1001 back to 1000

func TestDiallerWithNoCommonVersionLearnsTheNodes(t *testing.T) {
	t.Parallel()
	_, n := startNode(t)
	conn, err := net.Dial("tcp", strings.TrimPrefix(n.Addr(), "tcp://"))
	check(t, err)
	defer conn.Close()
	check(t, conn.SetDeadline(time.Now().Add(patience)))
	_, err = io.WriteString(conn, onlyLater)
	check(t, err)
	answer, err := io.ReadAll(conn)
	check(t, err)
	equal(t, len(answer), 8)
	equal(t, string(answer[:4])+string(answer[6:]), "\x89CoL\x01\x00")
}

func TestListenerWithNoCommonVersionIsNamed(t *testing.T) {
	t.Parallel()
	ctx, n := startNode(t)
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	failed := start(t, func() (error, error) { _, err := n.Connect(ctx, l.Addr().String()); return err, nil })
	conn, err := l.Accept()
	check(t, err)
	defer conn.Close()
	_, err = io.WriteString(conn, onlyLater)
	check(t, err)
	if err := failed(); err == nil || !strings.Contains(err.Error(), "protocol version 1001 (and back to 1000), this node") {
		t.Fatalf("the error does not name the versions: %v", err)
	}
}
