package queue

import (
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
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

func begin(at attach.Address) wire.Fields { return make(wire.Fields, 0, 48).Uint(at.Number) }

func sendEnded(to attach.Address, err error) { to.Peer.Notify(kindEnded, fault.Append(begin(to), err)) }

func appendReport(f wire.Fields, r report) wire.Fields {
	f = f.Uint(r.taken).Count(r.waiting).Count(r.prefetch).Uint(r.ticket).Bool(r.recalled).Count(len(r.returned))
	for _, number := range r.returned {
		f = f.Uint(number)
	}
	return f
}

func readReport(r *wire.Reader) report {
	rep := report{taken: r.Uint(), waiting: r.Below(maxWaiting + 1), prefetch: r.Below(MaxPrefetch + 1), ticket: r.Uint(), recalled: r.Bool()}
	for n := r.Below(MaxPrefetch + maxWaiting + 2); n > 0 && r.Err() == nil; n-- {
		rep.returned = append(rep.returned, r.Uint())
	}
	return rep
}
