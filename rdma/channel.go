package rdma

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/collage/collage/internal/transport/verbs"
)

// The top bits of a work request's ID say what it is.
const (
	idReceive = 1 << 63 // the rest is the buffer's number
	idProbe   = 1 << 62
	// Otherwise, the ID is the number of notices sent.
)

// A channel carries a flow over a queue pair. Its methods must be called one at a time.
type channel struct {
	flow
	queue   *verbs.Queue
	in      *verbs.Region // the ring that the peer writes
	out     *verbs.Region // a mirror of the peer's ring, from which the device sends
	notices *verbs.Region // buffers to send from, then as many to receive in
	offer   hello         // this end's
	target  hello         // the peer's
	probing bool
	work    [verbs.Batch]verbs.Work
}

// A notice follows at most two writes, as its bytes may wrap around.
const workPerNotice = 3

// newChannel makes what a connection needs before the peer may send. It lowers the depth to the device's.
func newChannel(e *verbs.Endpoint, s sizes) (*channel, error) {
	work, completions, err := e.Limits()
	if err != nil {
		return nil, err
	}
	// Devices round their queues up, so only half of each limit is safe.
	most := min(work/workPerNotice, completions/(workPerNotice+1)) / 2
	s.depth = max(minDepth, min(s.depth, most))

	l := &channel{}
	if l.queue, err = e.NewQueue(workPerNotice*s.slots()+1, s.slots()); err != nil {
		return nil, err
	}
	if err := l.register(s); err != nil {
		l.queue.Close()
		return nil, err
	}
	return l, nil
}

func (l *channel) register(s sizes) (err error) {
	if l.in, err = l.queue.Register(s.ring, true); err != nil {
		return err
	}
	if l.out, err = l.queue.Register(s.ring, false); err != nil {
		return err
	}
	if l.notices, err = l.queue.Register(2*s.slots()*noticeSize, false); err != nil {
		return err
	}
	l.offer = hello{s, l.in.Address, l.in.Key}
	buffers := make([]verbs.Work, s.slots())
	for i := range buffers {
		buffers[i] = l.buffer(s.slots() + i)
	}
	for batch := range slices.Chunk(buffers, verbs.Batch) {
		if err := l.queue.Receive(batch); err != nil {
			return err
		}
	}
	return nil
}

func (l *channel) buffer(i int) verbs.Work {
	return verbs.Work{ID: idReceive | uint64(i), Region: l.notices, Offset: i * noticeSize, Length: noticeSize}
}

func (l *channel) begin(peer hello, dialled bool) {
	l.target, l.flow = peer, newFlow(l.offer.agree(peer.sizes), dialled)
}

// exchange takes in what has completed, and sends what is due.
func (l *channel) exchange() error {
	if err := l.collect(); err != nil || l.peer.last {
		return err
	}
	if err := l.send(); err != nil {
		return cmp.Or(l.collect(), refused(err)) // a completion knows the cause better
	}
	return nil
}

// collect empties the completion queue. It goes on after a failed request, as notices that
// arrived in time may follow. It ends, since nothing gives the peer new credits meanwhile.
func (l *channel) collect() (failure error) {
	for {
		batch, err := l.queue.Poll()
		if err != nil {
			return err
		}
		free := l.work[:0]
		for i := range batch {
			switch c := &batch[i]; {
			case c.Status != 0:
				failure = cmp.Or(failure, c.Err())
			case c.ID == idProbe:
				l.probing = false
			case c.ID&idReceive == 0:
				l.completed = c.ID
			default:
				buffer := l.buffer(int(c.ID &^ idReceive))
				n, err := parseNotice(l.notices.Bytes[buffer.Offset:][:min(c.Length, noticeSize)])
				if err == nil {
					err = l.receive(n)
				}
				if err != nil {
					return err
				}
				free = append(free, buffer)
			}
		}
		if len(free) > 0 {
			failure = cmp.Or(failure, refused(l.queue.Receive(free)))
		}
		if len(batch) < verbs.Batch {
			return failure
		}
	}
}

// send posts all new bytes and their notice in one call. The queue pair keeps their order.
// A message stands in for a write's immediate data, which iWARP lacks.
func (l *channel) send() error {
	from := l.told.written
	n, ok := l.next()
	if !ok {
		return nil
	}
	work := l.work[:0]
	for from < n.written {
		offset := from % l.ring
		length := min(n.written-from, l.ring-offset)
		work = append(work, verbs.Work{
			Region: l.out, Offset: int(offset), Length: int(length),
			Write: true, Address: l.target.address + offset, Key: l.target.key,
		})
		from += length
	}
	offset := int(l.sent%l.slots) * noticeSize
	n.encode(l.notices.Bytes[offset:])
	work = append(work, verbs.Work{ID: l.sent, Region: l.notices, Offset: offset, Length: noticeSize, Signal: l.signal()})
	return l.queue.Send(work)
}

// probe posts an empty write. It needs no credit and nothing of the peer's process, and
// fails if the peer's host is gone.
func (l *channel) probe() error {
	if l.probing || !l.maySend() {
		return nil
	}
	l.probing = true
	l.work[0] = verbs.Work{ID: idProbe, Region: l.out, Signal: true, Write: true, Address: l.target.address, Key: l.target.key}
	return refused(l.queue.Send(l.work[:1]))
}

// refused explains an error from posting. The queues never overflow, so the pair is down.
func refused(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w (%w)", verbs.ErrDown, err)
}
