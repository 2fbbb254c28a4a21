// Package core is the replication protocol as two state machines, a Master and a Replica. They pass
// snapshots and changes as bytes, and hold no Go value of the application's, no lock and no clock.
//
// A master, and what it sends, count versions by position: see package lineage.
package core

import (
	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
)

// A Version counts an object's commits.
type Version uint64

// These are explained in package object.
const (
	Head   Version = wire.Head
	First  Version = 1
	Next   Version = wire.Next
	Newest Version = wire.Newest
	Oldest Version = wire.Oldest
)

// IsNumber reports whether v is one particular version.
func (v Version) IsNumber() bool { return wire.IsNumber(uint64(v)) }

// A subscription's number is chosen by the replica's node, and is its messages' first field.
const (
	// To the master.
	KindSubscribe   = wire.ObjectKinds + iota + 1 // see Request
	KindUnsubscribe                               // subscription
	KindPause                                     // subscription
	KindSynced                                    // subscription, version
	KindAsk                                       // subscription, ticket

	// To replicas.
	KindSnapshot // subscription, version, value
	KindChange   // feed, version, difference
	KindEnd      // subscription, last version sent, error
	KindNewest   // subscription, ticket, version
	KindNewer    // subscription, version

	// To a master that has wire.FeatureResubscribe.
	KindResubscribe // the subscription that ends, then a Request

	// With wire.FeatureFailover.
	KindRankedSubscribe // the subscription that ends or 0, whether it resumes, whether it is a standby, then a Request
	KindRankedSnapshot  // the answer to that: subscription, version, Origin, value
	KindReceived        // from a standby: subscription, version
)

// A Mode is what a subscriber is sent after its snapshot.
type Mode uint8

// The modes.
const (
	Stream Mode = iota // each change
	Once               // nothing
	Latest             // word of the next version, once
)

// MaxSelection bounds the members that a Request can name.
const MaxSelection = 1 << 20

// A Request starts a subscription.
type Request struct {
	Number      uint64
	Handle      uint64
	Version     Version // of the snapshot
	Mode        Mode
	MaxVersions uint64   // that the replica may be behind; zero for any number
	Held        Version  // of which it needs no snapshot
	Slot        uint64   // tells a node's replicas of one object apart, for commands
	Feed        uint64   // a node's subscriptions with the same feed share each change
	Selection   []string // the members of a group that it wants; nil for the whole value
	Unnumbered  bool     // what is held is the value alone, without the numbers of a graph's pointees

	Ranked  bool // it goes as a KindRankedSubscribe
	Resume  bool // it starts from what is held if the master has the changes since, and else from the Head
	Standby bool
	Object  uuid.UUID // is not sent
}

func (q *Request) append(f wire.Fields) wire.Fields {
	f = f.Uint(q.Number).Uint(q.Handle).Uint(uint64(q.Version)).Uint(uint64(q.Mode)).Uint(q.MaxVersions).
		Uint(uint64(q.Held)).Uint(q.Slot).Uint(q.Feed).Bool(q.Selection != nil).Texts(q.Selection)
	if q.Unnumbered {
		f = f.Bool(true)
	}
	return f
}

// ReadRequest reads a subscribe of any kind, whose first field has been read. Replaced is the subscription that ends, or 0.
func ReadRequest(kind wire.Kind, first uint64, r *wire.Reader) (q Request, replaced uint64) {
	number, ranked := first, kind == KindRankedSubscribe
	resume, standby := ranked && r.Bool(), ranked && r.Bool()
	if kind != KindSubscribe {
		replaced, number = first, r.Uint()
	}
	q = Request{
		Number: number, Handle: r.Uint(), Version: Version(r.Uint()), Mode: Mode(r.Below(int(Latest) + 1)),
		MaxVersions: r.Uint(), Held: Version(r.Uint()), Slot: r.Uint(), Feed: r.Uint(),
	}
	if r.Bool() {
		q.Selection = append([]string{}, r.Texts(MaxSelection)...)
	} else if len(r.Rest()) > 0 {
		r.Uint() // the count of members
	}
	q.Unnumbered = len(r.Rest()) > 0 && r.Rest()[0] == 1
	if q.Ranked = ranked; q.Mode == Stream {
		q.Resume, q.Standby = resume, standby
	}
	return q, replaced
}

// A Peer is the node at the other end. None of its methods waits, and none keeps fields.
type Peer interface {
	Notify(kind wire.Kind, fields []byte)
	Urgent(kind wire.Kind, fields []byte)
	Supports(feature uint64) bool
	// Fits returns why a message of that size can never be sent.
	Fits(size int) error
	// Stalled reports that the node has stopped reading.
	Stalled() bool
	// SharesGroup reports that the node may get a message together with others, by multicast.
	SharesGroup() bool
}

// A scratch is where notices are built, so that those of each frame allocate nothing.
type scratch [32]byte

func (s *scratch) begin(number uint64) wire.Fields { return wire.Fields(s[:0]).Uint(number) }
