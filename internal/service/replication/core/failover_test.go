package core_test

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/replication/core"
	"github.com/collage/collage/internal/testutil/race"
)

// A succession is masters of one name, which may all be running, and the replicas that follow them.
// A value is a number that no other has, and a change names the values before and after it.
type succession struct {
	world
	calm      bool // no standby is late, and no link is lost
	apps      []*app
	followers []*follower
	contents  map[numbered]uint64
	values    uint64
}

type numbered struct {
	object  uuid.UUID
	version core.Version
}

type app struct {
	*core.Master
	*succession
	object    uuid.UUID
	epoch     uint64
	value     uint64
	inherited map[uint64]bool // the values whose next change it had when it was promoted
	after     uint64          // the epoch of the master that it has them from
	paused    []*core.Cursor
	ended     bool
}

type follower struct {
	*core.Replica
	*succession
	name     string
	standby  bool
	slow     bool     // its link is
	mirrored []uint64 // the values since its snapshot, before the present one
	wire     *connection
	number   uint64
	floor    uint64 // the highest epoch that its node knows
	value    uint64
	held     numbered
	calling  bool
	goal     core.Goal
	applying *core.Step
}

// A connection is a core.Peer for both of its ends.
type connection struct {
	app            *app
	follower       *follower
	subscribers    map[uint64]*core.Subscriber
	up, down, bulk []packet
	received       map[core.Version]bool
	inStepAt       core.Version // where it started, if that was the newest version
	needsNone      bool         // no snapshot, as the master has inherited all that the follower lacks
	lost           bool
}

func (c *connection) Notify(kind wire.Kind, fields []byte) {
	if p := (packet{kind: kind, fields: slices.Clone(fields)}); kind >= core.KindSnapshot && kind <= core.KindNewer {
		c.down = append(c.down, p)
	} else {
		c.up = append(c.up, p)
	}
}

func (c *connection) Urgent(kind wire.Kind, fields []byte) { c.Notify(kind, fields) }
func (*connection) Supports(uint64) bool                   { return true }
func (*connection) Fits(int) error                         { return nil }
func (*connection) Stalled() bool                          { return false }
func (*connection) SharesGroup() bool                      { return false }

// An app is its master's Sink. Room is the other schedules' concern.

func (*app) Reserve(*core.Cursor, int) bool { return true }
func (*app) Release(*core.Cursor)           {}
func (*app) Gone(s *core.Subscriber)        { delete(s.Feed.Peer.(*connection).subscribers, s.Number) }

func (a *app) ResumeSoon(c *core.Cursor) { a.paused = append(a.paused, c) }

func (*app) Narrow(*core.Feed, *buffer.Buffer) (buffer.Slice, error) {
	return buffer.Slice{}, errors.ErrUnsupported
}

func (a *app) Send(kind wire.Kind, to []*core.Cursor, v core.Version, body buffer.Slice) {
	for _, cursor := range to {
		c := cursor.Feed.Peer.(*connection)
		p := packet{kind: kind, number: cursor.Feed.Number, version: v, body: body.Retain()}
		c.bulk = append(c.bulk, p)
		for _, f := range a.followers {
			w := f.wire
			if a.calm && !c.follower.standby && f.standby && w.app == a && !w.lost && w.inStepAt != 0 && v > w.inStepAt && !w.received[v] {
				a.fail("version %d goes to %s before %s has it", v, c.follower.name, f.name)
			}
		}
		if kind != core.KindChange && v == a.Newest() {
			c.inStepAt = v
		}
	}
}

func (s *succession) message(before, after uint64) *buffer.Buffer {
	b := buffer.Copy(wire.Fields{}.Uint(before).Uint(after))
	s.buffers = append(s.buffers, b.Retain())
	return b
}

func (s *succession) holds(who string, at numbered, value uint64) {
	if other, ok := s.contents[at]; ok && other != value {
		s.fail("%s has %d as version %d, which was %d", who, value, at.version, other)
	}
	s.contents[at] = value
}

func (s *succession) newApp(object uuid.UUID, epoch, value uint64) *app {
	a := &app{succession: s, object: object, epoch: epoch, value: value}
	s.apps = append(s.apps, a)
	return a
}

func (s *succession) register() {
	s.values++
	a := s.newApp(uuid.UUID{byte(len(s.apps) + 1)}, s.newest().epoch+1, s.values)
	s.note("epoch %d is registered", a.epoch)
	a.Master = core.NewMaster(core.MasterConfig{Epoch: a.epoch, Backlog: s.backlog}, a)
}

func (s *succession) newest() *app {
	if len(s.apps) == 0 {
		return new(app)
	}
	return s.apps[len(s.apps)-1]
}

func (a *app) commit() {
	if a.ended || !a.CanCommit() {
		return
	}
	a.values++
	change := a.message(a.value, a.values)
	defer change.Release()
	a.value = a.values
	a.note("epoch %d commits %d as %d", a.epoch, a.value, a.Newest()+1)
	a.Commit(change, 0)
	a.holds("a master", numbered{a.object, a.Version(a.Newest())}, a.value)
}

func (a *app) serve() bool {
	if len(a.paused) > 0 {
		c := a.paused[0]
		a.paused = a.paused[1:]
		a.Resume(c)
		return true
	}
	if a.Withheld() || !a.HasJobs() {
		return false
	}
	if job, ok := a.NextJob(10); ok {
		var snapshot buffer.Slice
		if !job.Held {
			snapshot = buffer.Whole(a.message(0, a.value))
		}
		a.Serve(job, snapshot, nil)
		snapshot.Release()
	}
	return true
}

func (a *app) end(superseded bool) {
	if !a.ended {
		a.note("epoch %d ends", a.epoch)
		if a.ended = true; superseded {
			a.Halt()
		}
		a.Close(errClosed)
	}
}

func (c *connection) deliver() bool {
	a, f := c.app, c.follower
	switch n := a.rand.IntN(3); {
	case c.lost || len(c.up)+len(c.down)+len(c.bulk) == 0:
		return false
	case n == 0 && len(c.up) > 0:
		p := c.up[0]
		c.up = c.up[1:]
		r := wire.Read(p.fields)
		if number := r.Uint(); p.kind == core.KindRankedSubscribe {
			q, replaced := core.ReadRequest(p.kind, number, &r)
			c.subscribers[q.Number] = new(core.Subscriber)
			a.Subscribe(c.subscribers[q.Number], c, q, c.subscribers[replaced])
		} else if s := c.subscribers[number]; s != nil {
			a.Receive(s, p.kind, &r)
		}
	case n == 1 && len(c.down) > 0:
		p := c.down[0]
		c.down = c.down[1:]
		if r := wire.Read(p.fields); r.Uint() == f.number {
			f.Receive(p.kind, &r)
		}
	case n == 2 && len(c.bulk) > 0:
		i := a.rand.IntN(min(len(c.bulk), 2))
		p := c.bulk[i]
		if c.bulk = slices.Delete(c.bulk, i, i+1); p.number == f.number {
			c.received[p.version] = true
			f.take(c, p)
		}
		p.body.Release()
	}
	return true
}

func (f *follower) take(c *connection, p packet) {
	if p.kind == core.KindChange {
		f.Change(p.version, p.body)
		return
	}
	if len(p.body.Data) == 0 {
		f.seen["resumed"]++
	} else if c.needsNone {
		f.fail("%s is in step at %d, and gets a snapshot", f.name, f.value)
	}
	f.Snapshot(p.version, &core.Origin{Lineage: *c.app.Lineage()}, p.body)
}

func (c *connection) lose() {
	if c.lost {
		return
	}
	c.lost = true
	for _, number := range slices.Sorted(maps.Keys(c.subscribers)) {
		c.app.Unsubscribe(c.subscribers[number])
	}
	for _, p := range c.bulk {
		p.body.Release()
	}
	if c.bulk = nil; c.follower.wire == c {
		c.follower.Lost(errLost)
	}
}

func (f *follower) request(a *app) core.Request {
	old := f.wire
	f.wire = &connection{app: a, follower: f, subscribers: map[uint64]*core.Subscriber{}, received: map[core.Version]bool{}}
	if old != nil {
		old.lose()
	}
	f.number++
	f.floor = a.epoch
	f.note("%s subscribes to epoch %d", f.name, a.epoch)
	return core.Request{Number: f.number, Feed: f.number, Ranked: true, Object: a.object}
}

func (s *succession) follow(standby bool) {
	f := &follower{succession: s, standby: standby, name: fmt.Sprint("tile ", len(s.trace)), calling: true, goal: core.Mapping()}
	if standby {
		f.name, f.slow = fmt.Sprint("standby ", len(s.trace)), !s.calm && !s.oneIn(8)
	}
	f.Replica = core.NewReplica(core.ReplicaConfig{Backlog: s.backlog, Follow: true, Standby: standby})
	s.followers = append(s.followers, f)
	q := f.request(s.newest())
	f.Subscribe(f.wire, q)
}

// search may find any master that its node does not know to be superseded.
func (f *follower) search(a *app) bool {
	if !f.NeedsMaster() || a.ended || a.epoch < f.floor {
		return false
	}
	q := f.request(a)
	f.wire.needsNone = f.backlog > 1<<20 && !f.HasNewer() && f.applying == nil && a.inherited[f.value] && a.after == f.Origin().Epoch
	f.Resume(f.wire, q)
	return true
}

func (f *follower) hear() {
	if epoch := f.newest().epoch; f.floor < epoch {
		f.floor = epoch
		f.Lost(errLost)
	}
}

func (f *follower) apply(s core.Step) {
	r := wire.Read(s.Data.Data)
	before, after, at := r.Uint(), r.Uint(), numbered{f.held.object, s.Version}
	switch {
	case !s.Snapshot && before != f.value:
		f.fail("%s has %d, and is to apply the change from %d", f.name, f.value, before)
	case !s.Snapshot && f.standby:
		f.mirrored = append(f.mirrored, f.value)
	case s.Snapshot && len(s.Data.Data) == 0:
		after = f.value
	case s.Snapshot && f.standby:
		f.mirrored = nil
	}
	if s.Snapshot {
		at.object = s.Origin.Object
	}
	if at.object == f.held.object && (at.version < f.held.version || at.version == f.held.version && after != f.value) {
		f.fail("%s goes from version %d to %d", f.name, f.held.version, at.version)
	}
	if s.Snapshot && at.object == f.held.object {
		if _, inherited := s.Origin.Position(uint64(f.FirstNumber())); !inherited {
			f.seen["lost version"]++
		}
	}
	f.note("%s applies %d as %d", f.name, after, at.version)
	f.value, f.held = after, at
	f.holds(f.name, at, after)
	f.Applied(&f.goal, s, nil)
	s.Data.Release()
}

// step is a turn of the replica's driver. It reports false if the call has to wait.
func (f *follower) step() bool {
	if s := f.applying; s != nil {
		f.applying = nil
		f.apply(*s)
		return true
	}
	switch action, s, err := f.Next(&f.goal); action {
	case core.Wait:
		return false
	case core.Apply:
		f.applying = &s
	case core.Subscribe:
		q := f.request(f.wire.app)
		f.Subscribe(f.wire, q)
	default:
		if f.calling = false; f.value == 0 {
			f.close()
		} else if err != nil && (!errors.Is(err, fault.ErrGone) || f.standby || f.backlog > 1<<20) {
			f.fail("%s fails: %v", f.name, err)
		}
	}
	return true
}

func (f *follower) close() {
	f.Close()
	f.wire.lose()
	f.followers = slices.DeleteFunc(f.followers, func(other *follower) bool { return other == f })
}

func (f *follower) act() {
	switch {
	case !f.calling:
		v := pick(&f.world, core.Next, core.Next, core.Head, core.Newest)
		f.calling, f.goal = true, f.Syncing(v)
		for v == core.Head && f.calling {
			if !f.step() {
				f.fail("%s waits in a Sync to Head", f.name)
			}
		}
	case !f.step() && f.value != 0 && f.oneIn(4):
		f.calling = false
	}
}

func (f *follower) promote() {
	if !f.standby || f.calling {
		return
	}
	for f.calling, f.goal = true, f.Promoting(); f.calling; {
		if !f.step() {
			f.fail("%s waits in its promotion", f.name)
		}
	}
	if w := f.wire; f.oneIn(2) && !w.lost { // the driver lets go of its lock while it publishes
		w.app.commit()
		for range 5 {
			w.deliver()
		}
		if f.calm && w.inStepAt != 0 && !w.app.ended && w.app.value != f.value && !w.app.Withheld() {
			f.fail("%s is promoted without a version that has gone to the others", f.name)
		}
	}
	if f.oneIn(5) {
		f.KeepStanding()
		return
	}
	origin := f.Origin()
	a := f.newApp(origin.Object, f.newest().epoch+1, f.value)
	f.note("%s is promoted to epoch %d, with %d", f.name, a.epoch, f.value)
	at, _ := origin.Position(uint64(f.FirstNumber()))
	a.Master, a.inherited = core.NewMaster(core.MasterConfig{Backlog: f.backlog, Mirror: true}, a), map[uint64]bool{f.value: true}
	a.after = origin.Epoch
	for i, before := range f.mirrored {
		change := f.message(before, append(f.mirrored, f.value)[i+1])
		a.Commit(change, 0)
		change.Release()
		a.inherited[before] = true
	}
	if err := a.Promote(&origin.Lineage, core.Version(at), a.epoch, 0, true); err != nil {
		f.fail("%v", err)
	}
	f.holds(f.name, numbered{a.object, a.Version(a.Newest())}, f.value)
	if f.seen["promotion"]++; !f.wire.lost { // the claim goes ahead of the subscription's end
		f.wire.app.end(true)
	}
	f.close()
}

func (s *succession) act() {
	if len(s.followers) < 2 {
		s.follow(s.oneIn(2))
	}
	a, f := s.apps[max(len(s.apps)-1-s.rand.IntN(5)/3, 0)], pick(&s.world, s.followers...)
	switch n := s.rand.IntN(1000); {
	case n < 100:
		a.commit()
	case n < 115 && len(s.followers) < 6:
		s.follow(s.oneIn(2))
	case n < 140:
		if !f.slow || s.oneIn(3) {
			f.promote()
		}
	case n < 141:
		s.register()
	case n < 160:
		f.hear()
	case n < 170 && a != s.newest():
		a.end(true)
	case n < 180 && !s.calm && s.oneIn(3):
		s.note("%s loses its link", f.name)
		f.wire.lose()
	case n < 220 && !s.calm:
		for range 1 + s.rand.IntN(3) {
			a.TickStandbys()
		}
	case n < 280:
		f.search(a)
	case n < 350:
		a.serve()
	case n < 800:
		if !f.slow || f.wire.inStepAt == 0 || len(f.wire.received) == 0 || s.oneIn(100) {
			f.wire.deliver()
		}
	default:
		f.act()
	}
}

// finish checks that all come to the last master's value, and that nothing is left over.
func (s *succession) finish() {
	last := s.newest()
	for try := range 3 {
		for _, f := range s.followers {
			if f.hear(); !f.calling || try > 0 {
				f.calling, f.goal = true, f.Syncing(core.Newest)
			}
		}
		for busy, turns := true, 0; busy; turns++ {
			if turns > 100_000 {
				s.fail("it never comes to rest")
			}
			busy = last.serve()
			for _, f := range slices.Clone(s.followers) {
				busy = f.wire.deliver() || f.search(last) || f.calling && f.step() || busy || len(f.wire.up) > 0 && !f.wire.lost
			}
		}
	}
	if !last.CanCommit() {
		s.fail("version %d is never sent", last.Newest())
	}
	for _, f := range slices.Clone(s.followers) {
		if f.calling || f.value != last.value {
			s.fail("%s stays at %d, and the master has %d", f.name, f.value, last.value)
		}
		f.close()
	}
	for _, a := range s.apps {
		if a.end(false); !a.Done() {
			s.fail("epoch %d is never done", a.epoch)
		}
	}
	for _, b := range s.buffers {
		if b.Release(); b.B != nil {
			s.fail("a message is never released")
		}
	}
}

func TestRandomSuccessions(t *testing.T) {
	seen := map[string]int{}
	count := race.Seeds(*schedules / 4)
	for seed := *firstSeed; seed < *firstSeed+count; seed++ {
		s := &succession{world: world{t: t, seed: seed, rand: rand.New(rand.NewPCG(seed, 0)), seen: seen}, contents: map[numbered]uint64{}}
		if s.calm, s.backlog = s.oneIn(2), 1<<30; !s.calm && s.oneIn(2) {
			s.backlog = 700
		}
		s.register()
		for range 3000 {
			s.act()
		}
		s.finish()
	}
	t.Log(seen)
	for _, event := range []string{"promotion", "resumed", "lost version"} {
		if seen[event] < int(count) {
			t.Errorf("too few schedules had a %s", event)
		}
	}
}
