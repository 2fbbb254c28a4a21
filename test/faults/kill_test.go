package faults

import (
	"context"
	"strings"
	"testing"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
)

func TestAKilledHoldersTokenGoesToTheNext(t *testing.T) {
	r := newRig(t)
	receiver := r.start(co.Config{})
	holder := proctest.Start(t, "holder", receiver.Addr())
	holder.Expect("ready")
	peer := got(r.start(co.Config{}).Connect(r.ctx, receiver.Addr()))(r)
	next := later(func() error { return errorOf(peer.AcquireToken(r.ctx)) })
	r.is("while it is held", errorOf(peer.AcquireToken(r.briefly())), context.DeadlineExceeded)
	holder.Kill()
	r.ok(next())
}

func TestAKilledParticipantBreaksTheRoundAndNoneIsShort(t *testing.T) {
	r := newRig(t)
	app := r.start(co.Config{})
	swap := got(barrier.New(app, 2, barrier.Name("swap")))(r)
	victim := proctest.Start(t, "participant", app.Addr())
	got(swap.Enter(r.ctx))(r)

	waiting := later(func() error { return errorOf(swap.Enter(r.ctx)) })
	victim.Kill()
	err := waiting()
	if r.is("the survivor", err, barrier.ErrBroken); err != nil && !strings.Contains(err.Error(), `"participant"`) {
		t.Errorf("%q does not name the node", err)
	}
	for range 2 {
		r.is("entering alone", errorOf(swap.Enter(r.briefly())), context.DeadlineExceeded)
	}
	proctest.Start(t, "participant", app.Addr())
	if round := got(swap.Enter(r.ctx))(r); round.Number != 2 || round.Entered != 2 {
		t.Errorf("with a replacement the round is %+v", round)
	}
}
