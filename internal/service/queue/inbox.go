package queue

import (
	"errors"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/wait"
)

// A Delivery is an item as it reaches a consumer.
type Delivery struct {
	Number  uint64
	Attempt int
	Data    buffer.Slice
	Err     error // why the master could not send the data

	binding uint64 // the consumer's, as each master numbers its own deliveries
}

// A call is a Pop or a Next that has to wait.
type call struct {
	ticket   uint64 // 0 for a Next
	answered bool
	delivery Delivery // its number is 0 if the answer is "empty"
	woken    wait.Cond

	amongCalls, amongPops place[call]
}

// An inbox is a consumer's bookkeeping. Like the ledger, it has no locks, clocks or sockets.
// Small messages overtake large ones, so it can know of a delivery that has not arrived, and even return it.
// Those holes are why it is no reorder.Buffer.
type inbox struct {
	known    uint64   // the newest delivery
	pending  []uint64 // deliveries neither started nor returned, in order
	arrived  map[uint64]Delivery
	prefetch int

	calls, pops chain[call] // the second is a part of the first
	waiting     int         // calls
	ticket      uint64
	emptyAt     uint64 // the newest ticket that was answered "empty"
}

var errUnasked = errors.New("it sends more items than were asked for")

// learn notes that the master has made sent deliveries.
func (in *inbox) learn(sent uint64) error {
	if sent > in.known && sent-in.known > uint64(MaxPrefetch+maxWaiting-len(in.pending)) {
		return errUnasked
	}
	for in.known < sent {
		in.known++
		in.pending = append(in.pending, in.known)
	}
	return nil
}

// receive takes over d's data. It drops a repeat, and one that was recalled on its way.
func (in *inbox) receive(d Delivery) error {
	err := in.learn(d.Number)
	_, wanted := slices.BinarySearch(in.pending, d.Number)
	if _, repeated := in.arrived[d.Number]; repeated || !wanted {
		d.Data.Release()
		return err
	}
	if in.arrived == nil {
		in.arrived = map[uint64]Delivery{}
	}
	in.arrived[d.Number] = d
	in.answer()
	return nil
}

// empty takes the master's word that it had nothing after sent deliveries, for the Pops up to ticket.
func (in *inbox) empty(sent, ticket uint64) error {
	if err := in.learn(sent); err != nil {
		return err
	}
	in.emptyAt = ticket
	in.answer()
	return nil
}

// ready reports whether the oldest delivery has arrived. No call waits then.
func (in *inbox) ready() bool {
	if len(in.pending) == 0 {
		return false
	}
	_, ok := in.arrived[in.pending[0]]
	return ok
}

// take starts the oldest delivery, which must be ready.
func (in *inbox) take() Delivery {
	d := in.arrived[in.pending[0]]
	delete(in.arrived, d.Number)
	in.pending = in.pending[1:]
	return d
}

// await adds a call, which stays until it is answered or cancelled.
func (in *inbox) await(pop bool) *call {
	c := &call{}
	in.waiting++
	if in.calls.add(&c.amongCalls, c); pop {
		in.ticket++
		c.ticket = in.ticket
		in.pops.add(&c.amongPops, c)
	}
	return c
}

func (in *inbox) cancel(c *call) {
	in.waiting--
	in.calls.remove(&c.amongCalls)
	in.pops.remove(&c.amongPops)
}

// answer wakes the calls that can return, and no others.
func (in *inbox) answer() {
	for in.waiting > 0 && in.ready() {
		in.finish(in.calls.front(), in.take())
	}
	for c := in.pops.front(); c != nil && c.ticket <= in.emptyAt && len(in.pending) < in.waiting; c = in.pops.front() {
		in.finish(c, Delivery{})
	}
}

func (in *inbox) finish(c *call, d Delivery) {
	in.cancel(c)
	c.answered, c.delivery = true, d
	c.woken.Signal()
}

// shed gives up the deliveries that no call waits for.
func (in *inbox) shed() []uint64 {
	keep := min(in.waiting, maxWaiting, len(in.pending))
	returned := slices.Clone(in.pending[keep:])
	in.pending = in.pending[:keep]
	for _, number := range returned {
		in.arrived[number].Data.Release()
		delete(in.arrived, number)
	}
	in.answer()
	return returned
}

func (in *inbox) report(recalled bool, returned []uint64) report {
	return report{
		taken:    in.known - uint64(len(in.pending)),
		waiting:  min(in.waiting, maxWaiting),
		prefetch: in.prefetch,
		ticket:   in.ticket,
		recalled: recalled,
		returned: returned,
	}
}

// forget drops the deliveries of a master that is gone. The calls go on waiting.
func (in *inbox) forget() {
	for _, d := range in.arrived {
		d.Data.Release()
	}
	in.known, in.pending, in.arrived, in.emptyAt = 0, nil, nil, 0
}

// close drops the deliveries, and answers each call with none.
func (in *inbox) close() {
	in.forget()
	for in.waiting > 0 {
		in.finish(in.calls.front(), Delivery{})
	}
}
