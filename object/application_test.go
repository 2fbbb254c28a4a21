package object_test

import (
	"context"
	"errors"
	"net"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/object"
)

// These tests are of the application's code that the library calls: marshalers and Packers.

// A gate stops the next marshaler or unmarshaler that comes to it.
type gate struct{ reached, open chan struct{} }

var nextGate atomic.Pointer[gate]

func closeGate(t *testing.T) (reached <-chan struct{}, open func()) {
	g := &gate{make(chan struct{}), make(chan struct{})}
	nextGate.Store(g)
	open = sync.OnceFunc(func() { close(g.open) })
	t.Cleanup(open)
	return g.reached, open
}

func passGate() {
	if g := nextGate.Swap(nil); g != nil {
		close(g.reached)
		<-g.open
	}
}

type gated struct{ X byte }

func (g gated) MarshalBinary() ([]byte, error)  { passGate(); return []byte{g.X}, nil }
func (g *gated) UnmarshalBinary(b []byte) error { passGate(); g.X = b[0]; return nil }

// A journal packs the line that was last written. It refuses "bad", and panics on "worse".
type journal struct {
	Last   string
	Writes int
	Gated  gated
	packs  []byte
}

func (j *journal) write(line string) { j.Last, j.Writes, j.packs = line, j.Writes+1, []byte(line) }

func (j *journal) Pack() (pack []byte, _ error) {
	pack, j.packs = j.packs, nil
	return pack, nil
}

var errBadLine = errors.New("a bad line")

func (j *journal) Unpack(pack []byte) error {
	switch string(pack) {
	case "bad":
		return errBadLine
	case "worse":
		panic("a worse line")
	}
	j.Last, j.Writes = string(pack), j.Writes+1
	return nil
}

func TestASlowMarshalerHoldsUpNothingButItsSnapshot(t *testing.T) {
	nodes := cotest.Cluster(t, 3)
	var sent journal
	m, other := register(t, nodes[0], &sent), register(t, nodes[0], &frame{Number: 3})
	r := mapped(t, nodes[2], m.Ref(), new(journal))
	reached, open := closeGate(t)
	mapping := later(func() error { return errorOf(object.Fetch(bounded(t), nodes[1], m.Ref(), new(any))) })
	<-reached

	syncs(t, r, object.Newest, 1)
	mapped(t, nodes[1], other.Ref(), new(frame))
	is(t, errorOf(object.ListPeer(bounded(t), nodes[2].Peers()[0])), nil)
	sent.write("a")
	is(t, errorOf(m.Commit(briefly(t))), context.DeadlineExceeded)
	is(t, m.Push(briefly(t), "topic", nodes[0].Peers()[0]), context.DeadlineExceeded)

	open()
	is(t, mapping(), nil)
	syncs(t, r, commit(t, m), 2)
}

func TestCloseWaitsUntilTheValueIsNoLongerWritten(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	type value struct{ Gated gated }
	var sent, got value
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), &got, object.Writable())
	check := func(v *value, want byte, sync func() error, changed <-chan struct{}, closeIt func() error) {
		reached, open := closeGate(t)
		syncing := later(sync)
		<-reached
		closing := later(func() error {
			if err := closeIt(); err != nil || v.Gated.X != want {
				return errors.Join(err, errors.New("Close returned before the value was written"))
			}
			return nil
		})
		<-changed // Close has begun
		open()
		is(t, closing(), nil)
		is(t, syncing(), net.ErrClosed)
	}

	sent.Gated.X = 1
	commit(t, m)
	changed := r.Changed()
	<-changed
	closed := make(chan struct{})
	go func() {
		for range changed {
		}
		close(closed)
	}()
	check(&got, 1, func() error { return errorOf(r.Sync(bounded(t), object.Next)) }, closed, r.Close)

	writer := mapped(t, nodes[1], m.Ref(), &got, object.Writable())
	got.Gated.X = 2
	is(t, writer.Commit(bounded(t)), nil)
	<-m.Changed()
	changed = m.Changed()
	<-changed
	check(&sent, 2, func() error { return errorOf(m.Sync(bounded(t), object.Next)) }, changed, m.Close)
}

func TestAPackThatCannotBeUsedMakesNoVersionAndLosesNothing(t *testing.T) {
	for line, want := range map[string]error{strings.Repeat("x", 2000): co.ErrTooLarge, "bad": errBadLine} {
		for _, afterAnother := range []bool{false, true} {
			nodes := cotest.Cluster(t, 2, func(_ int, cfg *co.Config) { cfg.Limits.Message = 1000 })
			var sent, got, late journal
			m := register(t, nodes[0], &sent, object.Keep(1))
			r := mapped(t, nodes[1], m.Ref(), &got, object.MaxVersions(1))
			sent.write("a")
			commit(t, m)
			if afterAnother { // whose commit has failed, so that both go together
				sent.write("b")
				is(t, errorOf(m.Commit(briefly(t))), context.DeadlineExceeded)
			}
			syncs(t, r, 2, 2)
			sent.write(line)
			v, err := m.Commit(bounded(t))
			if is(t, err, want); v != 2 || m.Version() != 2 {
				t.Fatalf("the failed commit left version %d", m.Version())
			}
			if mapped(t, nodes[1], m.Ref(), &late); late.Writes != 1 {
				t.Fatalf("a late joiner gets %+v as version 2", late)
			}
			for v := object.Version(3); v <= 5; v++ {
				sent.write("c")
				if syncs(t, r, commit(t, m), v); !reflect.DeepEqual(got, sent) {
					t.Fatalf("the replica has %+v, and the master %+v", got, sent)
				}
			}
		}
	}
}

func TestAPanicInTheMastersUnpackClosesTheObjectWithoutAVersion(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	var sent journal
	m := register(t, nodes[0], &sent)
	r := mapped(t, nodes[1], m.Ref(), new(journal))
	sent.write("worse")
	if v, err := m.Commit(bounded(t)); v != 1 || err == nil || !strings.Contains(err.Error(), "a worse line") {
		t.Fatalf("version %d, %v", v, err)
	}
	is(t, errorOf(r.Sync(bounded(t), object.Next)), object.ErrMasterGone)
}

func TestAReplicasCommitToAPackerIsPassedOn(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	var sent, mine, got journal
	m := register(t, nodes[0], &sent)
	writer, r := mapped(t, nodes[1], m.Ref(), &mine, object.Writable()), mapped(t, nodes[1], m.Ref(), &got)
	mine.Last = "from the replica"
	is(t, errors.Join(writer.Commit(bounded(t)), errorOf(m.Sync(bounded(t), object.Next))), nil)
	if syncs(t, r, commit(t, m), 2); got.Last != mine.Last {
		t.Fatalf("the other replica has %+v", got)
	}
}

func TestAPackerInAGroupIsComparedAndLoggedOnce(t *testing.T) {
	var log testlog.Log
	n := start(t, co.Config{Logger: log.Logger()})
	var sent, got object.Group
	var member, seen journal
	is(t, errors.Join(sent.Add("journal", &member), got.Add("journal", &seen)), nil)
	m := register(t, n, &sent)
	r := mapped(t, n, m.Ref(), &got)
	for v := object.Version(2); v <= 3; v++ {
		member.write("a")
		syncs(t, r, commit(t, m), v)
	}
	if lines := log.Lines("Pack is never called"); seen.Writes != 2 || len(lines) != 1 || !strings.Contains(lines[0], "journal") {
		t.Fatalf("the replica has %+v, and the log %q", seen, lines)
	}
}
