package fanout

import (
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/wait"
)

const (
	watchTick    = 25 * time.Millisecond
	slowestProbe = time.Second
	// The group evicts a stuck reader sooner than this. It is for one that reads and does not answer.
	ackPatience = 2 * time.Second
	// A living peer that has not answered a probe for this long is worth a warning.
	probeWarning = 1500 * time.Millisecond
)

// A receiver is a peer that lists a writer's group. Many networks drop multicast silently,
// so it gets nothing that way until it has answered a probe. The writer's lock guards it.
type receiver struct {
	writer    *writer
	link      *link.Link
	tag       uint64
	epoch     uint64 // names the present probe, and the run of messages that follows it
	confirmed bool   // it has answered that probe

	unacked  []unacked
	large    int       // how many of those are
	deferred []unacked // to go over the link once the group has sent them
	acked    uint64    // messages in this epoch
	read     uint64    // bytes of the stream that the peer has read in it

	// Counted in ticks, so that a process that was itself frozen blames nobody.
	waited   time.Duration // for a sign of progress, or for an answer to the probes
	probedAt time.Duration // on the scale of waited
}

// An unacked message keeps its room on the link, in case it has to go that way.
type unacked struct {
	*message
	Recipient
}

func (w *writer) add(l *link.Link, tag uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	r := &receiver{writer: w, link: l, tag: tag}
	w.receivers[l.ID()] = r
	r.fallBack()
	w.probe([]*receiver{r})
}

func (r *receiver) await(m *message, to Recipient) {
	if len(r.unacked) == 0 {
		r.waited = 0
		wait.Signal(r.writer.watching)
	}
	m.body.Retain()
	r.unacked = append(r.unacked, unacked{m, to})
	if m.isLarge() {
		r.large++
	}
}

func (r *receiver) forgetFirst() {
	first := r.unacked[0]
	r.unacked[0], r.unacked = unacked{}, r.unacked[1:]
	first.Room.Release()
	first.body.Release()
	if first.isLarge() {
		r.large--
	}
}

// sendDeferred sends the copies of m, or of all messages if that is nil.
func (r *receiver) sendDeferred(m *message) {
	for len(r.deferred) > 0 && (m == nil || r.deferred[0].message == m) {
		first := r.deferred[0]
		r.deferred[0], r.deferred = unacked{}, r.deferred[1:]
		first.send(first.kind, first.head, first.body)
		first.body.Release()
	}
}

// fallBack repeats by unicast what the peer may have missed, and starts to probe.
func (r *receiver) fallBack() {
	r.sendDeferred(nil)
	for len(r.unacked) > 0 {
		m := &r.unacked[0]
		m.send(m.kind, m.head, m.body)
		r.forgetFirst()
	}
	if r.confirmed {
		r.link.Suspect()
	}
	r.epoch = r.writer.fanout.epochs.Add(1)
	r.confirmed, r.acked, r.read, r.waited, r.probedAt = false, 0, 0, 0, 0
	wait.Signal(r.writer.watching)
}

func (r *receiver) onAck(kind wire.Kind, epoch, messages, read uint64) {
	if epoch != r.epoch {
		return
	}
	if kind == wire.KindCastLost {
		r.fallBack()
		return
	}
	if w := r.writer; !r.confirmed {
		r.confirmed, r.waited = true, 0
		w.fanout.cfg.Log.Debug("peer hears the multicast group", "peer", r.link.Name(), "group", w.group.Description())
	}
	if read != r.read {
		r.read, r.waited = read, 0
	}
	for ; r.acked < messages && len(r.unacked) > 0; r.acked++ {
		r.forgetFirst()
	}
}

func (w *writer) evicted(node uuid.UUID, _ string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if r := w.receivers[node]; r != nil && r.confirmed {
		r.fallBack()
	}
}

func (w *writer) barred(_ uuid.UUID, name string, cause error) {
	w.fanout.cfg.Log.Warn("a peer would hold up the multicast group, and gets unicast until it passes a test",
		"peer", name, "group", w.group.Description(), "cause", cause)
}

func (w *writer) probe(receivers []*receiver) {
	m := &message{kind: wire.KindProbe}
	for _, r := range receivers {
		r.probedAt = r.waited
		m.address(r, r.epoch)
	}
	w.probing = true
	w.enqueue(m)
}

// watch ticks while any peer is being probed or owes an acknowledgement.
func (w *writer) watch() {
	for ctx := w.ctx; ctx.Err() == nil && wait.For(ctx, w.watching) == nil; {
		for wait.Sleep(ctx, watchTick) == nil && w.tick() {
		}
	}
}

func (w *writer) tick() (busy bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var due []*receiver
	unconfirmed := false
	for _, r := range w.receivers {
		if r.confirmed && len(r.unacked) == 0 {
			continue
		}
		busy = true
		if r.waited += watchTick; r.confirmed && r.waited > ackPatience {
			r.fallBack()
		}
		if r.confirmed {
			continue
		}
		unconfirmed = true
		if r.waited-r.probedAt >= min(r.probedAt/2, slowestProbe) {
			due = append(due, r)
		}
		// One that answers nothing at all is about to be lost, which is not the group's fault.
		if r.link.Suspected() {
			r.waited, r.probedAt = min(r.waited, probeWarning/2), 0
		} else if r.waited >= probeWarning && !w.warned && !w.group.Barred(r.link.ID()) {
			w.warned = true
			w.fanout.cfg.Log.Warn("a peer does not hear the multicast group, and gets unicast until it does",
				"peer", r.link.Name(), "group", w.group.Description())
		}
	}
	w.warned = w.warned && unconfirmed
	if len(due) > 0 && !w.probing {
		w.probe(due)
	}
	return busy
}
