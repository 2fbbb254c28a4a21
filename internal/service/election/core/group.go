package core

import (
	"encoding/binary"
	"io"
	"log"
	"slices"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/quorum"
	pb "go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"
)

// An id's low bits are its voter's place in the list, from 1. With no other bits it stands for a voter that has not come yet.
const placeMask = MaxVoters

// A group is one raft cluster, as a member sees it. It lives in memory, and its state is the last epoch that was given.
// Its methods panic as raft does.
type group struct {
	id      uint64
	node    *raft.RawNode
	storage *raft.MemoryStorage
	members *pb.ConfState // nil until the first snapshot
	epoch   uint64
}

var silent = &raft.DefaultLogger{Logger: log.New(io.Discard, "", 0)}

// newGroup is given members by the founder. The others get them from the first leader.
func newGroup(id, self uint64, members []uint64) *group {
	g := &group{id: id, storage: raft.NewMemoryStorage()}
	if members != nil {
		g.members = &pb.ConfState{Voters: members}
		first := &pb.SnapshotMetadata{ConfState: g.members, Index: new(uint64(1)), Term: new(uint64(1))}
		must(g.storage.ApplySnapshot(&pb.Snapshot{Metadata: first}))
		must(g.storage.SetHardState(&pb.HardState{Term: new(uint64(1)), Commit: new(uint64(1))}))
	}
	var err error
	// Only a leader ticks. The Voter decides when to campaign, since it knows of links that close.
	g.node, err = raft.NewRawNode(&raft.Config{
		ID: self, ElectionTick: ticksPerPatience, HeartbeatTick: 1, Storage: g.storage, Logger: silent,
		MaxSizePerMsg: 4 << 10, MaxInflightMsgs: 16, MaxUncommittedEntriesSize: 4 << 10,
		CheckQuorum: true, PreVote: true, DisableProposalForwarding: true,
	})
	must(err)
	return g
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func (g *group) leads() bool { return g.node.BasicStatus().RaftState == raft.StateLeader }

func (g *group) lastEntry() (term, index uint64) {
	index, _ = g.storage.LastIndex()
	term, _ = g.storage.Term(index)
	return term, index
}

// hasQuorum reports whether these members could elect a leader.
func (g *group) hasQuorum(ids []uint64) bool {
	votes := map[uint64]bool{}
	for _, id := range ids {
		votes[id] = true
	}
	return g.node.Status().Config.Voters.VoteResult(votes) == quorum.VoteWon
}

// replace proposes a new member for the one in its place. Raft ignores that while another change is under way.
func (g *group) replace(id uint64) {
	if i := slices.IndexFunc(g.members.Voters, func(old uint64) bool { return old&placeMask == id&placeMask }); i >= 0 {
		_ = g.node.ProposeConfChange(&pb.ConfChangeV2{Changes: []*pb.ConfChangeSingle{ // it is tried again
			{Type: pb.ConfChangeRemoveNode.Enum(), NodeId: new(g.members.Voters[i])},
			{Type: pb.ConfChangeAddNode.Enum(), NodeId: new(id)},
		}})
	}
}

func (g *group) propose(epoch uint64) bool {
	return g.node.Propose(binary.AppendUvarint(nil, epoch)) == nil
}

// stepDown has a leader check its quorum without hearing from anyone.
func (g *group) stepDown() {
	for i := 0; i < 2*ticksPerPatience && g.leads(); i++ {
		g.node.Tick()
	}
	if !g.leads() {
		g.advance(func(uint64, uint64) {}) // its heartbeats are dropped
	}
}

// advance does all that raft asks for, and returns the messages to send. It calls given with each epoch that
// is committed and above those before, and with the raft term in which it was proposed.
func (g *group) advance(given func(epoch, term uint64)) (out []*pb.Message) {
	for g.node.HasReady() {
		ready := g.node.Ready()
		if !raft.IsEmptySnap(ready.Snapshot) {
			must(g.storage.ApplySnapshot(ready.Snapshot))
			g.members = ready.Snapshot.GetMetadata().GetConfState()
			g.epoch, _ = binary.Uvarint(ready.Snapshot.GetData())
		}
		if !raft.IsEmptyHardState(ready.HardState) {
			must(g.storage.SetHardState(ready.HardState))
		}
		must(g.storage.Append(ready.Entries))
		for _, e := range ready.CommittedEntries {
			g.apply(e, given)
		}
		out = append(out, ready.Messages...)
		g.node.Advance(ready)
		if n := len(ready.CommittedEntries); n > 0 { // the state is so small that no log is worth keeping
			applied := ready.CommittedEntries[n-1].GetIndex()
			_, err := g.storage.CreateSnapshot(applied, g.members, binary.AppendUvarint(nil, g.epoch))
			must(err)
			must(g.storage.Compact(applied))
		}
		for _, m := range ready.Messages {
			if m.GetType() == pb.MsgSnap { // one that is lost goes again after the next heartbeat
				g.node.ReportSnapshot(m.GetTo(), raft.SnapshotFinish)
			}
		}
	}
	return out
}

func (g *group) apply(e *pb.Entry, given func(epoch, term uint64)) {
	if e.GetType() == pb.EntryConfChangeV2 {
		change := new(pb.ConfChangeV2)
		must(proto.Unmarshal(e.GetData(), change))
		g.members = g.node.ApplyConfChange(change)
	} else if epoch, _ := binary.Uvarint(e.GetData()); epoch > g.epoch && epoch < maxEpoch {
		g.epoch = epoch
		given(epoch, e.GetTerm())
	}
}
