package link_test

import (
	"bytes"
	"errors"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/linktest"
	"github.com/collage/collage/internal/transport/shm"
)

const large = 1<<20 + 5

// A ringConn counts the bytes that are copied through it.
type ringConn struct {
	*shm.Conn
	copied  atomic.Int64
	refuses bool
}

func (*ringConn) Description() connection.Description {
	return connection.Description{Transport: "shm"}
}

func (c *ringConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.copied.Add(int64(n))
	return n, err
}

func (c *ringConn) TakeFile(wanted bool) ([]byte, error) {
	return c.Conn.TakeFile(wanted && !c.refuses)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// sharedPair also returns the two ends of the bulk connection.
func sharedPair(t *testing.T) (near, far *linktest.End, out, in *ringConn) {
	door := must(net.Listen("unix", filepath.Join(t.TempDir(), "s")))
	defer door.Close()
	var dialled, accepted [2]connection.Connection
	for i := range dialled {
		out = &ringConn{Conn: must(shm.Offer(must(net.Dial("unix", door.Addr().String())).(*net.UnixConn), []byte("t"), 64<<10, i == 1))}
		in = &ringConn{Conn: must(shm.Take(must(door.Accept()).(*net.UnixConn), []byte("t")))}
		dialled[i], accepted[i] = out, in
	}
	near, far = linktest.Over(linktest.NewHost(t, 1<<30), linktest.NewHost(t, 1<<30), dialled, accepted)
	return near, far, out, in
}

func outgoing(seed byte) buffer.Slice {
	b := buffer.Outgoing()
	_, _ = b.Write(conntest.Pattern(seed, large))
	return buffer.Slice{Data: b.B, Buf: b}
}

func send(t *testing.T, e *linktest.End, head string, body buffer.Slice) {
	t.Helper()
	var room link.Room
	if s := e.NewSender(); s.Await(t.Context(), &room, len(body.Data)) != nil {
		t.Fatal("no room")
	}
	room.Send(kind, []byte(head), body)
}

// hold makes an end keep its messages where they are.
func hold(e *linktest.End) <-chan buffer.Slice {
	held := make(chan buffer.Slice, 1<<10)
	e.Handle = func(m link.Message) bool {
		held <- buffer.Slice{Data: m.Data, Buf: m.Buf}.Retain()
		return true
	}
	return held
}

func TestOneCopyOfAMessageServesAllPeers(t *testing.T) {
	near1, far1, _, in1 := sharedPair(t)
	near2, far2, _, in2 := sharedPair(t)
	near3, far3, _, in3 := sharedPair(t)
	in3.refuses = true
	linktest.Run(t, near1, far1, near2, far2, near3, far3)
	for seed := range byte(4) { // the later ones find the views, and the heads, of the earlier
		body := outgoing(seed)
		heads := []string{strings.Repeat("a", 5000>>seed), "b", "c"}
		for i, near := range []*linktest.End{near1, near2, near3} {
			send(t, near, heads[i], body)
		}
		body.Release()
		for i, far := range []*linktest.End{far1, far2, far3} {
			if m := <-far.Messages; m.Kind != kind || !bytes.Equal(m.Data, append([]byte(heads[i]), conntest.Pattern(seed, large)...)) {
				t.Fatalf("peer %d got other bytes for message %d: %v", i, seed, far.Err())
			}
		}
	}
	if a, b, c := in1.copied.Load(), in2.copied.Load(), in3.copied.Load(); a > 20_000 || b > 20_000 || c < 4*large {
		t.Errorf("%d and %d bytes were copied to those who borrow, and %d to the one that refuses", a, b, c)
	}
}

func TestALoanKeepsItsBytesAfterTheLinkHasEnded(t *testing.T) {
	near, far, _, _ := sharedPair(t)
	other, otherFar, _, _ := sharedPair(t) // so that later messages are in shared memory too
	held := hold(far)
	linktest.Run(t, near, far, other, otherFar)
	body := outgoing(1)
	send(t, near, "", body)
	body.Release()
	kept := <-held
	defer kept.Release()
	for _, when := range []string{"before", "after"} {
		var later []buffer.Slice
		for range 8 {
			later = append(later, outgoing(2))
		}
		for _, s := range later {
			s.Release()
		}
		if !bytes.Equal(kept.Data, conntest.Pattern(1, large)) {
			t.Fatalf("the lender has used the memory again %s the link's end", when)
		}
		near.Fail(errors.New("enough"))
		for range near.Messages {
		}
	}
}

func TestAPeerThatReturnsNoLoanGetsCopies(t *testing.T) {
	near, far, _, in := sharedPair(t)
	held := hold(far)
	linktest.Run(t, near, far)
	body := outgoing(1)
	defer body.Release()
	for range 256 + 2 {
		send(t, near, "", body)
		m := <-held
		defer m.Release()
		if len(m.Data) != large || m.Data[large-1] != body.Data[large-1] {
			t.Fatal("a message differs")
		}
	}
	if copies := in.copied.Load() / large; copies != 2 {
		t.Errorf("%d messages were copied, want 2", copies)
	}
}

func TestBadLoansEndTheLink(t *testing.T) {
	loan := func(offset, size uint64, head string) []byte {
		return wire.AppendFrame(nil, wire.KindLoan, wire.Fields{}.Uint(1).Uint(1).Uint(offset).Uint(size).Uint(uint64(kind)), []byte(head))
	}
	for name, frame := range map[string][]byte{
		"cut short":         wire.AppendFrame(nil, wire.KindLoan, []byte{1}, nil),
		"no room for head":  loan(2, 1, "head"),
		"starts too late":   loan(1<<29, 1, ""),
		"ends too late":     loan(0, 1<<29, ""),
		"overflows":         loan(1<<64-1, 1, ""),
		"answer to no loan": wire.AppendFrame(nil, wire.KindLoanAnswer, wire.Fields{}.Uint(7).Uint(2), nil),
	} {
		t.Run(name, func(t *testing.T) {
			near, far, out, _ := sharedPair(t)
			body := outgoing(1)
			defer body.Release()
			file, _ := body.File()
			if err := out.SendFile(file.Descriptor); err != nil {
				t.Fatal(err)
			}
			must(out.Write(frame))
			linktest.Run(t, near, far)
			if m, ok := <-far.Messages; ok || !strings.Contains(far.Err().Error(), "malformed") {
				t.Errorf("got %d bytes, and %v", len(m.Data), far.Err())
			}
		})
	}
	t.Run("on a socket", func(t *testing.T) {
		near, far := pair(t, 1<<20)
		linktest.Run(t, near, far)
		near.Urgent(wire.KindLoanAnswer, wire.Fields{}.Uint(1).Uint(1))
		if _, ok := <-far.Messages; ok || !strings.Contains(far.Err().Error(), "malformed") {
			t.Error(far.Err())
		}
	})
}
