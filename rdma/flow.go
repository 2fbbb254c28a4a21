package rdma

// flow is the bookkeeping of one end, with no device, lock or clock.
//
// There are two credits. Room in the peer's ring bounds the bytes, and the peer's free
// receive buffers bound the notices: iWARP drops a connection that sends without one.
type flow struct {
	ring, slots uint64
	dialled     bool

	written   uint64 // bytes that Write has taken
	consumed  uint64 // bytes that Read has given
	closing   bool
	sent      uint64 // notices posted
	completed uint64 // notices that the device is known to be done with
	heard     uint64 // notices received
	told      notice // the latest sent
	peer      notice // the latest received
}

func newFlow(s sizes, dialled bool) flow {
	return flow{ring: uint64(s.ring), slots: uint64(s.slots()), dialled: dialled}
}

// room is what Write may take. All of it fits the peer's ring, so Close never waits for a reader.
func (f *flow) room() int { return int(f.ring - (f.written - f.peer.consumed)) }

// unread is what Read may give.
func (f *flow) unread() int { return int(f.peer.written - f.consumed) }

// maySend is false until the dialler has spoken, as iWARP requires.
func (f *flow) maySend() bool { return f.dialled || f.heard > 0 }

// pending reports whether there is news that the peer may be waiting for.
func (f *flow) pending() bool {
	return f.written > f.told.written || f.consumed-f.told.consumed >= f.ring/4 ||
		f.closing != f.told.last || f.dialled && f.sent == 0
}

// next returns the notice to send now, if any, and counts it as sent.
func (f *flow) next() (notice, bool) {
	if !f.maySend() || f.told.last || f.sent-f.completed == f.slots {
		return notice{}, false
	}
	// The last credit is kept for a notice that returns credits, or both ends could run dry.
	// It takes at least two to earn such a notice, or they would answer each other for ever.
	credits, owing := f.slots-(f.sent-f.peer.heard), f.heard-f.told.heard >= f.slots/2
	if credits == 0 || !owing && (credits == 1 || !f.pending()) {
		return notice{}, false
	}
	f.sent++
	f.told = notice{written: f.written, consumed: f.consumed, heard: f.heard, last: f.closing}
	return f.told, true
}

// signal reports whether the latest notice should ask for a completion, which covers all before it.
func (f *flow) signal() bool { return f.sent%(f.slots/2) == 0 }

// receive checks n against all that this end has said, and takes it in.
func (f *flow) receive(n notice) error {
	switch {
	case f.peer.last:
		return violation("a notice after its last")
	case f.heard-f.told.heard >= f.slots:
		return violation("a notice without a credit")
	case n.written < f.peer.written || n.written > f.told.consumed+f.ring:
		return violation("it wrote up to byte %d, outside %d to %d", n.written, f.peer.written, f.told.consumed+f.ring)
	case n.consumed < f.peer.consumed || n.consumed > f.told.written:
		return violation("it read up to byte %d, outside %d to %d", n.consumed, f.peer.consumed, f.told.written)
	case n.heard < f.peer.heard || n.heard > f.sent:
		return violation("it heard %d notices, outside %d to %d", n.heard, f.peer.heard, f.sent)
	}
	f.heard++
	f.peer = n
	return nil
}
