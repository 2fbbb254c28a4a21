package queue

import (
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
)

// Each message starts with the consumer's number on its own node.
// All keep their order, except that a large item is overtaken.
const (
	// To the master.
	kindJoin   = wire.QueueKinds + iota + 1 // handle
	kindReport                              // taken, waiting, prefetch, ticket, recalled, returned
	kindDone                                // delivery
	kindLeave                               //

	// To a consumer.
	kindJoined   //
	kindItem     // delivery, attempt, value
	kindWithheld // delivery, error
	kindRecall   // deliveries so far
	kindEmpty    // deliveries so far, ticket
	kindEnded    // error
)

// An address is a consumer's number, and the node at the other end of its messages.
// On the master's side it is the consumer's ear.
type address struct {
	peer   *node.Peer
	number uint64
}

func (a address) begin() wire.Fields { return make(wire.Fields, 0, 48).Uint(a.number) }

func (a address) hasRoom(size int) bool { return a.peer.HasRoom(size) }

func (a address) deliver(number uint64, j *job) {
	if err := a.peer.Fits(len(j.data)); err != nil {
		a.peer.Notify(kindWithheld, fault.Append(a.begin().Uint(number), err))
		return
	}
	a.peer.Post(kindItem, a.begin().Uint(number).Count(j.attempt), buffer.Slice{Data: j.data})
}

func (a address) recall(sent uint64) { a.peer.Notify(kindRecall, a.begin().Uint(sent)) }

func (a address) empty(sent, ticket uint64) {
	a.peer.Notify(kindEmpty, a.begin().Uint(sent).Uint(ticket))
}

func (a address) ended(err error) { a.peer.Notify(kindEnded, fault.Append(a.begin(), err)) }

func (a address) report(r report) {
	f := a.begin().Uint(r.taken).Count(r.waiting).Count(r.prefetch).Uint(r.ticket).Bool(r.recalled).Count(len(r.returned))
	for _, number := range r.returned {
		f = f.Uint(number)
	}
	a.peer.Notify(kindReport, f)
}

func readReport(r *wire.Reader) report {
	rep := report{taken: r.Uint(), waiting: r.Below(maxWaiting + 1), prefetch: r.Below(maxPrefetch + 1), ticket: r.Uint(), recalled: r.Bool()}
	for n := r.Below(maxPrefetch + maxWaiting + 2); n > 0 && r.Err() == nil; n-- {
		rep.returned = append(rep.returned, r.Uint())
	}
	return rep
}
