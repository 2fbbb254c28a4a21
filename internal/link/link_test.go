package link_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/testutil/linktest"
	"github.com/collage/collage/internal/testutil/waittest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const kind = wire.CommandKinds + 1

func pair(t *testing.T, queue int64) (near, far *linktest.End) {
	return linktest.Connect(t, linktest.NewHost(t, queue), linktest.NewHost(t, queue))
}

func TestEachSendersMessagesArriveInOrderBeforeTheGoodbye(t *testing.T) {
	const each, queue = 300, 200_000
	near, far := pair(t, queue)
	linktest.Run(t, near, far)
	sizes := []int{0, 100, link.Small, link.Small + 1, 300_000}
	var senders sync.WaitGroup
	for i, size := range sizes {
		senders.Go(func() {
			s, body := near.NewSender(), buffer.Slice{Data: make([]byte, size)}
			for n := range each {
				var room link.Room
				if err := s.Await(t.Context(), &room, size); err != nil {
					t.Error(err)
					return
				}
				room.Send(kind, wire.Fields{}.Count(i).Count(n), body)
				if _, _, queued := near.Traffic(); queued > 3*queue {
					t.Errorf("%d bytes are queued", queued)
				}
			}
		})
	}
	go func() { senders.Wait(); near.Goodbye() }()
	next := make([]int, len(sizes))
	for m := range far.Messages {
		r := wire.Read(m.Data)
		if i, n := r.Uint(), r.Uint(); int(n) != next[i] || len(r.Rest()) != sizes[i] {
			t.Fatalf("sender %d: message %d of %d bytes came in place of %d", i, n, len(r.Rest()), next[i])
		} else {
			next[i]++
		}
	}
	for i, n := range next {
		if n != each || !far.Left() {
			t.Errorf("sender %d: %d messages came before: %v", i, n, far.Err())
		}
	}
}

func TestAWaitForRoomEndsWithItsContextOrTheLink(t *testing.T) {
	near, far := pair(t, 1000)
	linktest.Run(t, near, far)
	s := near.NewSender()
	var held link.Room
	s.Reserve(&held, 1000, nil)
	ctx, cancel := context.WithCancel(t.Context())
	for _, c := range []struct {
		ctx  context.Context
		end  func()
		want error
	}{{ctx, cancel, context.Canceled}, {t.Context(), far.Goodbye, fault.ErrPeerLost}} {
		ctx, waiting := waittest.Watch(c.ctx)
		go func() { <-waiting; c.end() }()
		if err := s.Await(ctx, new(link.Room), 1000); !errors.Is(err, c.want) {
			t.Errorf("got %v, want %v", err, c.want)
		}
	}
}

// ask sends requests whose answers take more than any bound on what is unsent.
func ask(t *testing.T) (asker, answerer *linktest.End, answered *atomic.Int32) {
	asker, answerer = pair(t, 1000)
	answer, answered := make([]byte, 1<<20), new(atomic.Int32)
	answerer.Handle = func(link.Message) bool {
		answerer.Notify(kind, answer)
		answered.Add(1)
		return true
	}
	for range requests {
		asker.Notify(kind, nil)
	}
	return asker, answerer, answered
}

const requests = 400

func TestAPeerThatAsksFasterThanItReadsIsSlowedDown(t *testing.T) {
	asker, answerer, answered := ask(t)
	all, got := make(chan struct{}), int32(0)
	asker.Handle = func(link.Message) bool {
		if got++; answered.Load()-got > 100 {
			t.Errorf("%d MiB of answers are on their way", answered.Load()-got)
		}
		if got == requests {
			close(all)
		}
		return true
	}
	linktest.Run(t, asker, answerer)
	select {
	case <-all:
	case <-answerer.Ended():
		t.Fatal(answerer.Err())
	}
}

func TestAPeerThatAsksAndNeverReadsIsLost(t *testing.T) {
	asker, answerer, answered := ask(t)
	frozen := make(chan struct{})
	defer close(frozen)
	asker.Handle = func(link.Message) bool { <-frozen; return true }
	linktest.Run(t, asker, answerer)
	select {
	case <-answerer.Ended():
	case <-time.After(20 * time.Second):
	}
	if err := answerer.Err(); err == nil || !strings.Contains(err.Error(), "does not read the answers") || answered.Load() > 100 {
		t.Errorf("after %d answers: %v", answered.Load(), err)
	}
}
