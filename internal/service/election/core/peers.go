package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A Peer is a link to another node.
type Peer interface {
	Name() string
	// Send never waits, and keeps no part of the message.
	Send(message []byte)
}

// A peer is what a voter knows of a link.
type peer struct {
	Peer
	message               // its last, without the part for raft
	heard   bool          // it votes in this election
	agrees  bool          // on who the voters are
	since   time.Duration // this voter's age when it was first heard
	silence time.Duration // is counted in ticks, so that a voter that was itself frozen blames nobody
	told    status
	greeted bool // it has been sent that
}

func (v *Voter) find(link Peer) *peer {
	if i := slices.IndexFunc(v.peers, func(p *peer) bool { return p.Peer == link }); i >= 0 {
		return v.peers[i]
	}
	v.peers = append(v.peers, &peer{Peer: link})
	return v.peers[len(v.peers)-1]
}

func (v *Voter) isLive(p *peer) bool { return p.heard && p.silence < v.cfg.Patience*silenceTenths/10 }

// holder returns the peer that votes under a name: of those that are live, the first that was heard.
func (v *Voter) holder(name string) (first *peer) {
	for _, p := range v.peers {
		if p.Name() == name && p.agrees && v.isLive(p) && (first == nil || p.since < first.since) {
			first = p
		}
	}
	return first
}

// others lists the holders of the other names, in their order.
func (v *Voter) others() (list []*peer) {
	for _, name := range v.cfg.Voters {
		if p := v.holder(name); p != nil && name != v.cfg.Name {
			list = append(list, p)
		}
	}
	return list
}

// isTaken waits for a sign of life from the holder, which may else be the dead process that p replaces.
func (v *Voter) isTaken(p *peer) bool {
	holder := v.holder(p.Name())
	return p.heard && p.Name() != v.cfg.Name && holder != nil && holder != p && holder.echo > p.since
}

func (v *Voter) majority() int { return len(v.cfg.Voters)/2 + 1 }

// Mistake returns an error in the settings that has been noticed, and whether it keeps this voter from leading.
func (v *Voter) Mistake() (blocks bool, err error) {
	const together = 100 * time.Millisecond // two that start within this both count as the second
	for _, p := range v.peers {
		switch {
		case !v.isLive(p):
		case p.taken:
			return true, fmt.Errorf("two voters have the name %q: node %q knows another", v.cfg.Name, p.Name())
		case p.Name() == v.cfg.Name && p.age+together >= v.age:
			return true, fmt.Errorf("two voters have the name %q, and the other was first", v.cfg.Name)
		case p.Name() == v.cfg.Name || v.isTaken(p):
			err = cmp.Or(err, fmt.Errorf("two voters have the name %q, and the second is ignored", p.Name()))
		case !p.agrees:
			err = fmt.Errorf("the lists of voters differ: this node has %q, and node %q has %q", v.cfg.Voters, p.Name(), p.voters)
			blocks = !v.HasMajority()
		}
	}
	return blocks, err
}

// HasMajority reports whether enough voters are within reach.
func (v *Voter) HasMajority() bool { return 1+len(v.others()) >= v.majority() }

// Why says why this voter does not lead.
func (v *Voter) Why() string {
	for _, p := range v.others() {
		if p.epoch != 0 {
			return fmt.Sprintf("node %q leads, with epoch %d", p.Name(), p.epoch)
		}
	}
	var lacking []string
	for _, name := range v.cfg.Voters {
		if name != v.cfg.Name && v.holder(name) == nil {
			lacking = append(lacking, fmt.Sprintf("%q", name))
		}
	}
	switch {
	case !v.HasMajority():
		return fmt.Sprintf("a majority is %d of %d voters, and it lacks %s", v.majority(), len(v.cfg.Voters), strings.Join(lacking, " and "))
	case lacking != nil:
		return fmt.Sprintf("the election is not decided, and %s is out of reach", strings.Join(lacking, " and "))
	default:
		return "the election is not decided"
	}
}

// send gives a peer the present status, and a part for raft if there is one.
func (v *Voter) send(p *peer, s status, raft []byte) {
	m := message{s, v.cfg.Voters, v.cfg.Patience, v.age, p.age, v.isTaken(p), raft}
	v.scratch = m.append(v.scratch[:0])
	p.told, p.greeted = s, true
	p.Send(v.scratch)
}
