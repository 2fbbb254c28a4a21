package queue

import (
	"errors"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A delivery is an item as it reaches a consumer.
type delivery struct {
	number  uint64
	attempt int
	data    buffer.Slice
	err     error // why the master could not send the data
}

// A hand is a consumer's bookkeeping. Like the ledger, it has no locks, clocks or sockets.
// Small messages overtake large ones, so it can know of a delivery that has not arrived.
type hand struct {
	known    uint64   // the newest delivery
	pending  []uint64 // deliveries neither started nor returned, in order
	arrived  map[uint64]delivery
	waiting  int
	prefetch int
	ticket   uint64
	emptyAt  uint64 // the newest ticket that was answered "empty"
}

var errUnasked = errors.New("it sends more items than were asked for")

// learn notes that the master has made sent deliveries.
func (h *hand) learn(sent uint64) error {
	if sent > h.known && sent-h.known > uint64(maxPrefetch+maxWaiting-len(h.pending)) {
		return errUnasked
	}
	for h.known < sent {
		h.known++
		h.pending = append(h.pending, h.known)
	}
	return nil
}

// receive takes over d's data. It drops a repeat, and one that was recalled on its way.
func (h *hand) receive(d delivery) error {
	err := h.learn(d.number)
	_, wanted := slices.BinarySearch(h.pending, d.number)
	if _, repeated := h.arrived[d.number]; repeated || !wanted {
		d.data.Release()
		return err
	}
	if h.arrived == nil {
		h.arrived = map[uint64]delivery{}
	}
	h.arrived[d.number] = d
	return nil
}

// take starts the oldest delivery, if it has arrived.
func (h *hand) take() (d delivery, ok bool) {
	if len(h.pending) > 0 {
		if d, ok = h.arrived[h.pending[0]]; ok {
			delete(h.arrived, d.number)
			h.pending = h.pending[1:]
		}
	}
	return d, ok
}

// dry reports whether the waiting Pop with this ticket has nothing to wait for.
func (h *hand) dry(ticket uint64) bool { return ticket <= h.emptyAt && len(h.pending) < h.waiting }

// shed gives up the deliveries that no call waits for.
func (h *hand) shed() []uint64 {
	keep := min(h.waiting, maxWaiting, len(h.pending))
	returned := slices.Clone(h.pending[keep:])
	h.pending = h.pending[:keep]
	for _, number := range returned {
		h.arrived[number].data.Release()
		delete(h.arrived, number)
	}
	return returned
}

func (h *hand) report(recalled bool, returned []uint64) report {
	return report{
		taken:    h.known - uint64(len(h.pending)),
		waiting:  min(h.waiting, maxWaiting),
		prefetch: h.prefetch,
		ticket:   h.ticket,
		recalled: recalled,
		returned: returned,
	}
}

func (h *hand) drop() {
	for _, d := range h.arrived {
		d.data.Release()
	}
	h.pending, h.arrived = nil, nil
}
