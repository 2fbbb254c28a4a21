package core

import (
	"slices"
	"time"
)

// lead is what raft's leader does: it keeps the members current, and gets a term for itself or hands over.
func (v *Voter) lead() {
	g := v.group
	if g == nil || !g.leads() {
		v.leading = 0
		return
	}
	if v.leading == 0 {
		v.leading = v.age
	}
	successor := v.id
	for _, p := range v.others() {
		switch isMember := slices.Contains(g.members.Voters, p.id); {
		case !isMember && p.group == 0 && v.replaced == 0 && len(g.members.VotersOutgoing) == 0:
			v.replaced = p.id
			g.replace(p.id)
		case isMember && p.wants && p.leader == v.id && p.silence <= 3*v.Interval() && successor == v.id:
			successor = p.id
		}
	}
	if v.epoch != 0 || v.wantsTerm() {
		successor = v.id
	}
	if now := g.node.BasicStatus().LeadTransferee; now != successor && (now != 0 || successor != v.id) {
		g.node.TransferLeader(successor)
	}
	if v.wantsTerm() && v.proposed == 0 && v.age < v.leaseEnd() {
		// A new group may know nothing of the epochs before it. The clock has gone on since them.
		epoch := max(v.floor, g.epoch) + 1
		if g.epoch == 0 {
			epoch = max(epoch, uint64(max(v.now.UnixMilli(), 0)))
		}
		if g.propose(epoch) {
			v.proposed = epoch
		}
	}
}

func (v *Voter) onEpoch(epoch, term uint64) {
	if epoch == v.proposed && term == v.term && epoch > v.floor && v.wantsTerm() && v.age < v.leaseEnd() {
		v.epoch = epoch
	}
	if v.floor = max(v.floor, epoch); epoch >= v.proposed {
		v.proposed = 0
	}
}

// leaseEnd is the age up to which a majority will not give this leader up, unless their links close.
func (v *Voter) leaseEnd() time.Duration {
	ends := []time.Duration{1<<63 - 1}
	for _, p := range v.others() {
		if p.leader == v.id {
			ends = append(ends, min(p.echo, v.age)+min(p.patience, v.cfg.Patience)/10*leaseTenths)
		}
	}
	if slices.Sort(ends); len(ends) < v.majority() {
		return 0
	}
	return ends[len(ends)-v.majority()]
}

func (v *Voter) checkLease() {
	if v.epoch < v.floor {
		v.epoch = 0
	}
	if v.leading == 0 || v.group == nil || v.age < v.leaseEnd() {
		return
	}
	if v.epoch != 0 || v.age > v.leading+v.cfg.Patience/10*leaseTenths {
		v.epoch, v.leading = 0, 0
		v.group.stepDown()
	}
}
