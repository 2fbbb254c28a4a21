package link

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collage/collage/internal/testutil/race"
)

func testLink(limit int64) *Link { return (&Host{cfg: Config{Queue: limit}}).New(nil, nil) }

func TestSmallRequestsDoNotPassALargeOne(t *testing.T) {
	const unit = 64 << 10
	l := testLink(10 * unit)
	a, b, c := l.NewSender(), l.NewSender(), l.NewSender()
	var first, large, small Room
	if !a.Reserve(&first, 5*unit, nil) || b.Reserve(&large, 8*unit, nil) || c.Reserve(&small, unit, nil) {
		t.Fatal("only the first has room, although the last would fit")
	}
	first.Release()
	if !b.Reserve(&large, 8*unit, nil) || !c.Reserve(&small, unit, nil) {
		t.Fatal("both fit now")
	}
	large.Release()
	if b.Reserve(&large, 100*unit, nil) {
		t.Fatal("one beyond the limit goes alone")
	}
	if small.Release(); !b.Reserve(&large, 100*unit, nil) {
		t.Fatal("the link is empty")
	}
}

type wakeUp chan struct{}

func (w wakeUp) RoomGranted() { close(w) }

func TestGivingUpAPlaceLetsTheNextOneIn(t *testing.T) {
	l := testLink(1000)
	s := l.NewSender()
	var first, second, third Room
	woken := make(wakeUp)
	if !s.Reserve(&first, 500, nil) || s.Reserve(&second, 900, nil) || s.Reserve(&third, 10, woken) {
		t.Fatal("only the first has room")
	}
	second.Release()
	if <-woken; !s.Reserve(&third, 10, nil) {
		t.Fatal("it was woken without room")
	}
}

// Senders that always have more to send, in messages of any sizes, get the same bytes through.
func TestBusySendersShareALinkEqually(t *testing.T) {
	const limit = 64 << 20
	for seed := range race.Seeds(200) {
		rng := rand.New(rand.NewPCG(seed, 0))
		l := testLink(limit)
		type busy struct {
			Sender
			room       Room
			size, sent int
		}
		senders := map[*Sender]*busy{}
		var order []*busy
		for range 2 + rng.IntN(3) {
			s := &busy{Sender: l.NewSender(), size: 256 << 10 << rng.IntN(6)}
			senders[&s.Sender], order = s, append(order, s)
		}
		var queue fairQueue
		for total := 0; total < 16*limit; {
			for _, s := range order {
				for s.Reserve(&s.room, s.size, nil) {
					queue.push(&bulkMessage{room: s.room.Take()})
				}
			}
			if used := l.large.inUse(); used > limit {
				t.Fatalf("seed %d: %d bytes are queued", seed, used)
			}
			m := queue.pop()
			s := senders[m.room.sender]
			s.sent, total = s.sent+s.size, total+s.size
			m.room.Release()
		}
		sent := make([]int, len(order))
		for i, s := range order {
			sent[i] = s.sent
		}
		if slices.Max(sent)-slices.Min(sent) > limit/2 {
			t.Fatalf("seed %d: they have sent %v bytes", seed, sent)
		}
	}
}

func TestAnIdleSenderGoesNextAndANoticeLast(t *testing.T) {
	l := testLink(1 << 30)
	stream, other := l.NewSender(), l.NewSender()
	var queue fairQueue
	push := func(s *Sender, name string) {
		m := &bulkMessage{head: []byte(name)}
		if s != nil {
			s.Reserve(&m.room, 1<<20, nil)
		}
		queue.push(m)
	}
	for _, name := range []string{"1", "2", "3"} {
		push(&stream, name)
	}
	got := string(queue.pop().head)
	push(nil, "!")
	push(&other, "a")
	for m := queue.pop(); m != nil; m = queue.pop() {
		got += string(m.head)
	}
	if got != "1a23!" {
		t.Errorf("they left in the order %s", got)
	}
}
