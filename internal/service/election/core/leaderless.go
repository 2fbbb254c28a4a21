package core

import (
	"cmp"
	"slices"

	"go.etcd.io/raft/v3"
)

// checkLeader gives up one that is lost, is silent, or has stepped down.
func (v *Voter) checkLeader() {
	if v.group == nil {
		return
	}
	leader := v.group.node.BasicStatus().Lead
	if p := v.member(leader); leader == raft.None || leader == v.id || p != nil && p.leader == leader {
		return
	}
	must(v.group.node.ForgetLeader())
	if v.hold = v.holdTicks(); v.isFavourite() {
		v.hold = 0
	}
	v.campaign()
}

// isFavourite picks one to campaign at once, so that the votes are not split. Raft elects none whose log is behind.
func (v *Voter) isFavourite() bool {
	me := v.status()
	rank := func(s status) uint64 {
		if s.wants {
			return s.id & placeMask
		}
		return s.id&placeMask + MaxVoters
	}
	return !slices.ContainsFunc(v.others(), func(p *peer) bool {
		return p.group == me.group && p.leader != p.id &&
			cmp.Or(cmp.Compare(p.logTerm, me.logTerm), cmp.Compare(p.logIndex, me.logIndex), cmp.Compare(rank(me), rank(p.status))) > 0
	})
}

func (v *Voter) campaign() {
	s := v.group.node.BasicStatus()
	if s.Lead != raft.None || v.group.members == nil || v.hold > 0 {
		return
	}
	if must(v.group.node.Campaign()); !v.isFavourite() {
		v.hold = v.holdTicks()
	}
}

// regroup leaves a group that can't have a leader again, and founds one if a majority have none.
func (v *Voter) regroup() {
	others := v.others()
	if v.group != nil && v.isStranded(others) {
		v.reset()
	}
	if v.group != nil {
		return
	}
	members := make([]uint64, len(v.cfg.Voters))
	for i := range members {
		members[i] = uint64(i + 1)
	}
	members[v.id&placeMask-1] = v.id
	free, first := 1, true
	for _, p := range others {
		if p.group == 0 {
			members[p.id&placeMask-1] = p.id
			free, first = free+1, first && v.id&placeMask < p.id&placeMask
		}
	}
	switch blocked, _ := v.Mistake(); {
	case blocked || free < v.majority():
		v.hold = v.holdTicks()
	case first || v.hold == 0: // the first may not see a majority itself
		v.group, v.hold = newGroup(v.id, v.id, members), 0
		v.campaign()
	}
}

func (v *Voter) isStranded(others []*peer) bool {
	g := v.group
	if g.leads() && v.epoch == 0 {
		// A member has died during a change of members, which now can't be committed. Raft would take long to notice.
		return v.HasMajority() && !g.hasQuorum(v.available(others))
	}
	if g.node.BasicStatus().Lead != raft.None || slices.ContainsFunc(others, func(p *peer) bool { return p.group == g.id && p.leader != 0 }) {
		return false
	}
	informed := false
	for _, p := range others {
		if p.leader != 0 {
			return true
		}
		informed = informed || p.group == g.id && p.configured
	}
	if g.members == nil {
		return v.HasMajority() && !informed
	}
	return v.HasMajority() && !g.hasQuorum(v.available(others))
}

// available lists this voter, and the others that are in its group or in none.
func (v *Voter) available(others []*peer) []uint64 {
	ids := []uint64{v.id}
	for _, p := range others {
		if p.group == v.group.id || p.group == 0 {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// holdTicks is how long a voter holds back. It differs between voters, so that they do not stand at once.
func (v *Voter) holdTicks() int { return 2 + int(v.id&placeMask) }
