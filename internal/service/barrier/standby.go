package barrier

import (
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/lineage"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

// A tracker tells its standbys of each round before it releases anyone, and does not wait for them.
// What they miss, the participants bring to the successor.

// An identity is a follower's, and stays the same from one tracker to the next. Others have the serial 0.
type identity struct {
	node   uuid.UUID
	serial uint64
}

// An origin is what a tracker tells of itself. It is never changed.
type origin struct {
	lineage.Lineage
	tracker.Config
}

func (o *origin) append(f wire.Fields) wire.Fields {
	return o.Lineage.Append(f).Int(int64(o.Grace)).Int(int64(o.StartWithin))
}

func readOrigin(r *wire.Reader) *origin {
	return &origin{lineage.Read(r), tracker.Config{Grace: time.Duration(r.Int()), StartWithin: time.Duration(r.Int())}}
}

// A standby is how far a tracker has informed one.
type standby struct {
	*registration
	version, round, roster uint64
	informed               bool
}

// inform is called with d.mu held.
func (d *driver) inform() {
	t := d.tracker
	members, roster := t.Members()
	for _, s := range d.standbys {
		last := t.Last()
		if s.informed && s.version == t.Newest() && s.round == last.Number && s.roster == roster || s.peer.Congested() {
			continue
		}
		first := max(s.version+1, t.Oldest())
		f := appendHeights(d.scratch[:0].Uint(t.Oldest()).Uint(first), t.HeightsFrom(first))
		if f = f.Bool(!s.informed || s.roster != roster); !s.informed || s.roster != roster {
			f = f.Count(len(members))
			for _, p := range members {
				reg := p.Owner.(*registration)
				f = f.ID(p.Node).Uint(reg.serial).Text(p.Name).Bool(reg.master)
			}
		}
		f = appendWholeRound(f, last)
		outside := 0
		for _, p := range members {
			if !t.InLastRound(p) {
				outside++
			}
		}
		f = f.Count(outside)
		for i := 0; i < len(members) && outside > 0; i++ {
			if !t.InLastRound(members[i]) {
				f = f.Count(i)
			}
		}
		s.to.tell(kindMirror, f)
		d.scratch, s.informed, s.version, s.round, s.roster = f, true, t.Newest(), last.Number, roster
	}
}

// A mirror is a standby's record of its tracker. Participant.mu guards it.
type mirror struct {
	object uuid.UUID
	origin *origin
	tracker.State
	members []member
	outside []int // the members that were not in the last round
}

type member struct {
	identity
	name   string
	master bool
}

// read takes what inform has sent, or nothing of it.
func (m *mirror) read(r *wire.Reader) {
	oldest, first, heights := r.Uint(), r.Uint(), readHeights(r)
	members := m.members
	if r.Bool() {
		members = make([]member, r.Below(tracker.MaxParticipants+2))
		for i := range members {
			members[i] = member{identity{r.ID(), r.Uint()}, r.Text(), r.Bool()}
		}
	}
	last := readWholeRound(r)
	var outside []int
	for range r.Below(len(members) + 1) {
		outside = append(outside, r.Below(len(members)))
	}
	if first != oldest { // it goes on from the versions that are here
		if known := uint64(len(m.Heights)); oldest < m.Oldest || oldest > first || first != m.Oldest+known {
			r.Fail()
		} else {
			heights = append(m.Heights[oldest-m.Oldest:], heights...)
		}
	}
	if oldest == 0 || len(heights) == 0 || len(heights) > tracker.MaxVersions {
		r.Fail()
	}
	if r.Err() == nil {
		m.State, m.members, m.outside = tracker.State{Oldest: oldest, Heights: heights, Last: last, Members: len(members)}, members, outside
	}
}
