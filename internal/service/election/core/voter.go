// Package core is one voter of an election, as a state machine without sockets, goroutines or clocks.
//
// Raft chooses the leader, and commits each term's epoch. Around it the voter does what raft leaves to
// a program without disks. A voter that starts has a new id, which the leader puts in the old one's place.
// If too few of a group's members are left for that, a majority of the voters found a new group. No voter is
// ever in two, so at most one group can have a leader.
package core

import (
	"slices"
	"time"

	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/collage/collage/internal/encoding/wire"
)

const (
	ticksPerPatience = 20
	// A follower gives its leader up after so many tenths of its patience. The leader relies on it for less,
	// as each may be a tick off.
	silenceTenths = 9
	leaseTenths   = 7
	maxEpoch      = 1 << 63
)

// Config describes a voter.
type Config struct {
	Name     string
	Voters   []string      // sorted, with Name among them
	Patience time.Duration // the node's PeerTimeout
	Random   func() uint64
}

// A Voter is told what happens and when, and sends through its peers.
type Voter struct {
	cfg   Config
	born  time.Time
	now   time.Time
	age   time.Duration
	peers []*peer

	id    uint64
	group *group // nil while it has none
	floor uint64
	hold  int // ticks before it may campaign, or found a group

	wants    bool
	epoch    uint64        // of its term, or zero
	leading  time.Duration // its age when it became raft's leader, or zero
	proposed uint64        // an epoch that it waits for
	replaced uint64        // the member that it has proposed since the last tick
	term     uint64        // raft's, when it last looked
	scratch  wire.Fields
}

// New returns a voter that has no peers yet.
func New(cfg Config, now time.Time) *Voter {
	v := &Voter{cfg: cfg, born: now}
	v.reset()
	return v
}

// reset is as safe as a restart, and the way out of any group that can't go on.
func (v *Voter) reset() {
	place := uint64(slices.Index(v.cfg.Voters, v.cfg.Name) + 1)
	v.id = v.cfg.Random()>>2&^placeMask | (placeMask + 1) | place
	v.group, v.epoch, v.leading, v.proposed, v.term, v.hold = nil, 0, 0, 0, 0, v.holdTicks()
}

// Epoch is that of this voter's term, or zero if it does not lead.
func (v *Voter) Epoch() uint64 { return v.epoch }

// Interval is the time between two ticks. It suits the least patient voter.
func (v *Voter) Interval() time.Duration {
	least := v.cfg.Patience
	for _, p := range v.others() {
		least = min(least, p.patience)
	}
	return max(least/ticksPerPatience, time.Millisecond)
}

// Awaited reports whether another voter waits in Lead, and none leads.
func (v *Voter) Awaited() bool {
	others := v.others()
	return v.HasMajority() && slices.ContainsFunc(others, func(p *peer) bool { return p.wants }) &&
		!slices.ContainsFunc(others, func(p *peer) bool { return p.epoch != 0 })
}

// Want says whether the application waits in Lead.
func (v *Voter) Want(wants bool, now time.Time) { v.do(now, func() { v.wants = wants }) }

// Resign ends the term. The next goes to whoever wants it.
func (v *Voter) Resign(now time.Time) { v.do(now, func() { v.epoch = 0 }) }

// Raise tells of an epoch that the election has had. A term with a lower one ends.
func (v *Voter) Raise(epoch uint64, now time.Time) {
	v.do(now, func() { v.floor = max(v.floor, min(epoch, maxEpoch-2)) })
}

// Linked adds a peer that has a voter's name.
func (v *Voter) Linked(link Peer, now time.Time) { v.do(now, func() { v.find(link) }) }

// Lost follows a peer's last message.
func (v *Voter) Lost(link Peer, now time.Time) {
	v.do(now, func() { v.peers = slices.DeleteFunc(v.peers, func(p *peer) bool { return p.Peer == link }) })
}

// Leave tells the others, so that they need not wait for silence. No call follows it.
func (v *Voter) Leave() {
	v.epoch = 0
	for _, p := range v.peers {
		v.send(p, status{left: true}, nil)
	}
}

// Tick is due after each Interval.
func (v *Voter) Tick(now time.Time) {
	v.do(now, func() {
		interval := v.Interval()
		for _, p := range v.peers {
			p.silence, p.greeted = min(p.silence+interval, v.cfg.Patience), false
		}
		v.hold, v.replaced = max(v.hold-1, 0), 0
		switch g := v.group; {
		case g == nil:
		case g.leads():
			g.node.TransferLeader(v.id) // ends one that has not worked, so that it is tried again
			g.node.Tick()
		default:
			v.campaign()
		}
	})
}

// Receive takes a peer's message.
func (v *Voter) Receive(from Peer, data []byte, now time.Time) error {
	m, err := readMessage(data)
	part := new(pb.Message)
	if err != nil || proto.Unmarshal(m.raft, part) != nil {
		return wire.ErrMalformed
	}
	v.do(now, func() {
		p := v.find(from)
		if !p.heard || m.age < p.age { // it has joined, or done so again
			p.since, p.greeted = v.age, false
		}
		news := p.status != m.status
		p.message, p.raft, p.heard, p.silence = m, nil, !m.left, 0
		place := slices.Index(v.cfg.Voters, p.Name()) + 1
		if p.agrees = slices.Equal(m.voters, v.cfg.Voters) && place > 0 && m.id&placeMask == uint64(place); v.holder(p.Name()) != p || p.Name() == v.cfg.Name {
			return
		}
		v.floor = max(v.floor, m.floor)
		if len(m.raft) > 0 {
			v.step(m.status, part)
		} else if news && m.leader == 0 && v.group != nil { // it may have refused a vote while it had a leader
			v.checkLeader()
			v.campaign()
		}
	})
	return nil
}

func (v *Voter) step(from status, m *pb.Message) {
	if m.GetTo() != v.id || m.GetFrom() != from.id || m.GetType() == pb.MsgProp || from.group == 0 {
		return
	}
	if v.group == nil {
		v.group = newGroup(from.group, v.id, nil)
	}
	if v.group.id != from.group {
		return
	}
	_ = v.group.node.Step(m) // it refuses one from a former member
	if m.GetType() == pb.MsgVoteResp && m.GetReject() && v.isFavourite() {
		// The vote is split, as another took itself for the favourite before it had heard of this one.
		v.hold = 0
		v.campaign()
	}
}

// do runs an event, and then all that follows from it.
func (v *Voter) do(now time.Time, event func()) {
	v.now, v.age = now, max(now.Sub(v.born), v.age+1)
	defer func() {
		if recover() != nil { // raft panics at what no sound peer sends
			v.reset()
		}
		s := v.status()
		for _, p := range v.peers {
			if !p.greeted || p.told != s {
				v.send(p, s, nil)
			}
		}
	}()
	v.checkLease() // first, so that what a frozen leader reads on waking can't prolong its term
	event()
	v.advance()
	v.checkLease()
	v.checkLeader()
	v.regroup()
	v.lead()
	v.advance()
}

func (v *Voter) status() status {
	s := status{id: v.id, wants: v.wantsTerm(), epoch: v.epoch, floor: v.floor}
	if g := v.group; g != nil {
		s.group, s.leader, s.configured = g.id, g.node.BasicStatus().Lead, g.members != nil
		s.logTerm, s.logIndex = g.lastEntry()
	}
	return s
}

func (v *Voter) wantsTerm() bool {
	if !v.wants || v.epoch != 0 {
		return false
	}
	blocked, _ := v.Mistake()
	return !blocked
}

func (v *Voter) advance() {
	for g := v.group; g != nil && g.node.HasReady(); v.lead() {
		out := g.advance(v.onEpoch)
		if term := g.node.BasicStatus().GetTerm(); term != v.term { // the votes need time to come
			v.term, v.hold, v.proposed = term, v.holdTicks()+1, 0
		}
		if v.epoch < v.floor || !g.leads() {
			v.epoch = 0
		}
		s := v.status()
		for _, m := range out {
			if p := v.member(m.GetTo()); p != nil {
				data, err := proto.Marshal(m)
				must(err)
				v.send(p, s, data)
			}
		}
	}
}

// member returns the peer that has a raft id, or nil.
func (v *Voter) member(id uint64) *peer {
	for _, p := range v.others() {
		if p.id == id {
			return p
		}
	}
	return nil
}
