package directory_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"testing"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/directory"
)

func TestFindsNamesAndIDsTwoLinksAway(t *testing.T) {
	hub := start(t)
	owner := start(t, hub)
	a, b := owner.publish("a"), owner.publish("")
	self := directory.Entry{Key: directory.Key{ID: owner.ID()}, Kind: directory.Node}
	for _, asker := range []member{owner, hub, start(t, hub), start(t, hub)} {
		asker.find(named("a"), b.Key, self.Key, named("a"), a.Key).expect(owner, a, b, self, a, a)
	}
}

func TestWithdrawnIDIsNotFound(t *testing.T) {
	hub := start(t)
	owner := start(t, hub)
	e := owner.publish("")
	start(t, hub).find(e.Key).expect(owner, e)
	owner.Withdraw(e)
	if err := start(t, hub).find(named("waits"), e.Key).wait(); !errors.Is(err, fault.ErrNotFound) || errors.Is(err, context.DeadlineExceeded) {
		t.Fatal(err)
	}
}

func TestIDThatHasMovedIsFound(t *testing.T) {
	hub := start(t)
	first, second := start(t, hub), start(t, hub)
	e := first.publish("")
	start(t, hub).find(e.Key).expect(first, e)
	first.Withdraw(e)
	if err := second.Publish(e, nil, 0); err != nil {
		t.Fatal(err)
	}
	start(t, hub).find(e.Key).expect(second, e)
}

// The hub leaves the asker out of a relay, and must not count that as a miss.
func TestNameOnAnEarlierAskerIsFound(t *testing.T) {
	hub := start(t)
	first, second := start(t, hub), start(t, hub)
	own := first.find(named("frame"))
	hub.awaitWatchers("frame", 1)
	e := first.publish("frame")
	own.expect(first, e)
	second.find(named("frame")).expect(first, e)
}

func TestNameBehindANewPeerIsFound(t *testing.T) {
	hub, tile := start(t), start(t)
	owner := start(t, hub)
	e := owner.publish("frame")
	waiting := tile.find(named("frame"))
	until(t, "the tile waits", func() bool { return tile.Counts().Missing == 1 })
	if _, err := hub.Connect(t.Context(), tile.Addr()); err != nil {
		t.Fatal(err)
	}
	waiting.expect(owner, e)
}

// Each round races two askers against a name's next owner, with whatever the hub remembers of the last ones.
func TestNameThatKeepsMovingIsFound(t *testing.T) {
	hub := start(t)
	owners := []member{hub, start(t, hub), start(t, hub), start(t, hub)}
	random := rand.New(rand.NewPCG(1, 2))
	for range 30 {
		a, b, owner := start(t, hub), start(t, hub), owners[random.IntN(len(owners))]
		first := a.find(named("frame"))
		if random.IntN(2) == 0 {
			until(t, "the hub is asked", func() bool { return a.Counts().Sent >= 2 })
		}
		second, e := b.find(named("frame")), owner.publish("frame")
		first.expect(owner, e)
		second.expect(owner, e)
		owner.Withdraw(e)
		_, _ = a.Node.Close(), b.Node.Close()
	}
}

func TestStalledPeerHoldsNoNameUp(t *testing.T) {
	hub := start(t)
	owner, stalled, tile := start(t, hub), start(t, hub), start(t, hub)
	defer stalled.Stall()()
	waiting := tile.find(named("frame"))
	until(t, "the hub is asked", func() bool { return hub.DeepWatchers("frame") == 1 })
	waiting.expect(owner, owner.publish("frame"))
}

// The second query is answered at once, as the first is still with the owner.
func TestTwoSearchesOfOneNodeBothFindAName(t *testing.T) {
	hub := start(t)
	owner, tile := start(t, hub), start(t, hub)
	e := owner.publish("frame")
	resume := owner.Stall()
	first, second := tile.find(named("frame")), tile.find(named("frame"))
	until(t, "one has missed", func() bool { c := tile.Counts(); return c.Sent == 4 && c.Open == 1 })
	resume()
	first.expect(owner, e)
	second.expect(owner, e)
}

func TestBusyHubIsAskedAgain(t *testing.T) {
	hub := start(t)
	owner, tile := start(t, hub), start(t, hub)
	e := owner.publish("")
	hub.SetBusy(true)
	waiting := tile.find(e.Key)
	until(t, "the tile has been turned away", func() bool { return tile.Counts().Sent >= 4 })
	hub.SetBusy(false)
	waiting.expect(owner, e)
}

func TestSearchEndsWithItsContextOrNode(t *testing.T) {
	hub := start(t)
	tile := start(t, hub)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := tile.Find(ctx, named("frame"), directory.Key{ID: uuid.New()}); !errors.Is(err, fault.ErrNotFound) {
		t.Error(err)
	}
	if c := tile.Counts(); c.Missing != 0 {
		t.Errorf("left behind: %+v", c)
	}
	waiting := tile.find(named("other"))
	hub.awaitWatchers("other", 1)
	_ = tile.Node.Close()
	if err := waiting.wait(); !errors.Is(err, net.ErrClosed) {
		t.Error(err)
	}
}
