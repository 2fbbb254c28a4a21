package fanout_test

import (
	"bytes"
	"log/slog"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fanout"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/linktest"
	"github.com/collage/collage/internal/testutil/waittest"
)

const (
	kind = wire.ObjectKinds + 7
	size = 1 << 20
)

// A star is a writer and three peers, of which the last lists no group.
type star struct {
	t         *testing.T
	writer    *fanout.Fanout
	readers   []*fanout.Fanout
	near, far []*linktest.End
}

func newStar(t *testing.T) *star {
	group := conntest.Group(t)
	member := func(joins bool) (*linktest.Host, *fanout.Fanout) {
		h := linktest.NewHost(t, 64<<20)
		f := fanout.New(fanout.Config{ID: h.Hello.Node, Timeout: time.Minute, Host: h.Host, Log: slog.New(slog.DiscardHandler)})
		t.Cleanup(f.Close)
		if d, _ := connection.Parse(group); joins {
			if err := f.Join(t.Context(), d); err != nil {
				t.Fatal(err)
			}
		}
		h.Hello.Addresses = f.Addresses()
		return h, f
	}
	center, writer := member(true)
	s := &star{t: t, writer: writer}
	for i := range 3 {
		h, reader := member(i < 2)
		near, far := linktest.Connect(t, center, h)
		near.Handle = func(m link.Message) bool { return writer.Acknowledged(near.Link, m) == nil }
		far.Handle = func(m link.Message) bool { return m.Kind == wire.KindCastAck || m.Kind == wire.KindCastLost }
		if reader.Add(far.Link, uint64(i)) != (i < 2) || writer.Add(near.Link, uint64(i)) != (i < 2) {
			t.Fatalf("peer %d is misjudged", i)
		}
		linktest.Run(t, near, far)
		t.Cleanup(reader.Close) // before its link, through which it delivers
		s.readers, s.near, s.far = append(s.readers, reader), append(s.near, near), append(s.far, far)
	}
	waittest.Eventually(s.t, "both answered a probe", func() bool { return writer.Stats()[0].Peers == 2 })
	return s
}

func (s *star) send() []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body)
	to := make([]fanout.Recipient, len(s.near))
	for i, l := range s.near {
		to[i].Number = uint64(i)
		new(l.NewSender()).Reserve(&to[i].Room, size, nil)
	}
	s.writer.Send(kind, to, []byte("head"), buffer.Slice{Data: body})
	return body
}

// expect checks that each peer gets the message with its own number, and whose link carried it.
func (s *star) expect(body []byte, unicast ...bool) {
	s.t.Helper()
	for i, far := range s.far {
		if m := <-far.Messages; m.Kind != kind || !bytes.Equal(m.Data, append(wire.Fields{}.Count(i), append([]byte("head"), body...)...)) {
			s.t.Fatalf("peer %d got %d other bytes, of kind %#x", i, len(m.Data), m.Kind)
		}
		waittest.Eventually(s.t, "the room came back", func() bool { _, _, queued := s.near[i].Traffic(); return queued == 0 })
		if sent, _, _ := s.near[i].Traffic(); sent > size != unicast[i] {
			s.t.Errorf("the link to peer %d carried %d bytes", i, sent)
		}
	}
}

func TestAMessageGoesOnceToThoseInTheGroup(t *testing.T) {
	s := newStar(t)
	s.expect(s.send(), false, false, true)
}

func TestWhatAPeerDoesNotAcknowledgeGoesOverItsLink(t *testing.T) {
	s := newStar(t)
	s.readers[0].Remove(s.far[0].Link, 0) // it still reads the group, and takes nothing from it
	s.expect(s.send(), true, false, true)
}

func TestAFenceFollowsWhatWasMulticast(t *testing.T) {
	s := newStar(t)
	s.send()
	s.writer.Fence(s.near[0].Link, kind+1, nil)
	for _, want := range []wire.Kind{kind, kind + 1, kind + 1} {
		if m := <-s.far[0].Messages; m.Kind != want {
			t.Fatalf("got kind %#x in place of %#x", m.Kind, want)
		}
	}
}
