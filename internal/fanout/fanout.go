// Package fanout sends one message to many links: once through a multicast group to the peers that are
// known to receive it, and over its link to each other. A group is only a short cut. A message is kept
// until its recipients have acknowledged it over their links, and goes that way to those who don't.
package fanout

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/compress"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/transport/address"
	"github.com/collage/collage/internal/transport/group"
	"github.com/collage/collage/internal/wait"
)

// A reader that makes no progress for this long stops pacing the group, and catches up by unicast.
const groupPatience = 400 * time.Millisecond

// Gathering is how long a sender that has had to wait keeps its room on some links of a group, for the
// others to have room too. They are acknowledged at about the same time, and can then share one multicast.
const Gathering = 100 * time.Millisecond

// Config describes the node.
type Config struct {
	ID         uuid.UUID
	Name       string
	Connection connection.Config
	Timeout    time.Duration // that of its links
	Host       *link.Host
	Log        *slog.Logger
}

// A Fanout is a node's multicast groups, of which there may be none.
type Fanout struct {
	cfg     Config
	writers atomic.Pointer[[]*writer] // replaced, and never changed
	ctx     context.Context           // ends with Close
	cancel  context.CancelFunc
	epochs  atomic.Uint64

	rejoining  sync.Mutex // lets one SetSecret run at a time
	membership sync.Mutex // keeps links from coming and going while a writer is replaced

	mu    sync.Mutex
	links map[uint64]*link.Link // those that share a group, by their tags
	tasks sync.WaitGroup
}

// New returns a Fanout without groups.
func New(cfg Config) *Fanout {
	f := &Fanout{cfg: cfg, links: map[uint64]*link.Link{}}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.writers.Store(new([]*writer))
	return f
}

func (f *Fanout) groups() []*writer { return *f.writers.Load() }

// Join makes the node a member of a group. It comes before the first Add.
func (f *Fanout) Join(ctx context.Context, d connection.Description) error {
	w, err := f.newWriter(ctx, d, f.cfg.Connection.Secret)
	if err == nil {
		f.writers.Store(new(append(slices.Clip(f.groups()), w)))
	}
	return err
}

func (f *Fanout) newWriter(ctx context.Context, d connection.Description, secret string) (w *writer, err error) {
	w = &writer{fanout: f, secret: secret, wake: make(chan struct{}, 1), watching: make(chan struct{}, 1), receivers: map[uuid.UUID]*receiver{}}
	cfg := f.cfg.Connection
	cfg.Secret = secret
	w.group, err = group.Join(ctx, d, group.Config{
		Connection: cfg, Tag: f.cfg.ID, Name: f.cfg.Name, Patience: groupPatience, Evicted: w.evicted, Barred: w.barred,
		Linger: min(groupPatience, f.cfg.Timeout/2), // Settle may have used the other half
	})
	if err != nil {
		return nil, fmt.Errorf("listen on %v: %w", d, err)
	}
	w.ctx, w.stop = context.WithCancel(f.ctx)
	if !f.spawn(w.write) {
		_ = w.group.Close() // it has sent nothing
		return nil, net.ErrClosed
	}
	f.spawn(w.watch)
	f.spawn(func() { f.accept(w.group) })
	return w, nil
}

// spawn runs task on a goroutine that Close waits for, and reports false after Close.
func (f *Fanout) spawn(task func()) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		return false
	}
	f.tasks.Go(task)
	return true
}

// Add starts to probe the peer in each group that it lists too, and reports whether there is one.
// The tag stands for the link at both of its ends. It is not the peer's id, so that what was multicast
// for a link that has ended can't reach the next one between the same two nodes.
func (f *Fanout) Add(l *link.Link, tag uint64) (shared bool) {
	f.membership.Lock()
	defer f.membership.Unlock()
	for _, w := range f.groups() {
		mine := w.group.Description()
		if slices.ContainsFunc(l.Hello().Addresses, func(text string) bool {
			d, err := address.ParseTold(text)
			return err == nil && address.IsGroup(d) && d.Host == mine.Host && d.Port == mine.Port
		}) {
			w.add(l, tag)
			shared = true
		}
	}
	if shared {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.links[tag] = l
	}
	return shared
}

// Unicast repeats over the link what the peer has not acknowledged, and sends it nothing more through a group.
func (f *Fanout) Unicast(l *link.Link) {
	f.membership.Lock()
	defer f.membership.Unlock()
	f.each(l, func(r *receiver) {
		delete(r.writer.receivers, l.ID())
		r.fallBack()
	})
}

// Remove undoes Add.
func (f *Fanout) Remove(l *link.Link, tag uint64) {
	f.Unicast(l)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.links[tag] == l {
		delete(f.links, tag)
	}
}

// each calls do, under its writer's lock, for the peer in each group that it shares.
func (f *Fanout) each(l *link.Link, do func(*receiver)) {
	for _, w := range f.groups() {
		w.mu.Lock()
		if r := w.receiverAt(l); r != nil {
			do(r)
		}
		w.mu.Unlock()
	}
}

// Acknowledged takes a KindCastAck or KindCastLost.
func (f *Fanout) Acknowledged(from *link.Link, m link.Message) error {
	fields := wire.Read(m.Data)
	epoch, messages, read := fields.Uint(), fields.Uint(), fields.Uint()
	if fields.Err() == nil {
		f.each(from, func(r *receiver) { r.onAck(m.Kind, epoch, messages, read) })
	}
	return fields.Err()
}

// Paced takes a peer's report of how fast it receives.
func (f *Fanout) Paced(from *link.Link, pace compress.Pace) {
	f.each(from, func(r *receiver) { r.writer.compressor.Paced(pace) })
}

// A Recipient is room on a link, and the number that starts that link's copy of a message.
type Recipient struct {
	Room   link.Room
	Number uint64
}

// Send uses each recipient's room for its number followed by head and body.
// Where two or more of them receive a group, it goes out once. It reorders to.
func (f *Fanout) Send(kind wire.Kind, to []Recipient, head []byte, body buffer.Slice) {
	for _, w := range f.groups() {
		if len(to) > 1 {
			to = w.offer(kind, to, head, body)
		}
	}
	for i := range to {
		to[i].send(kind, head, body)
	}
}

func (r *Recipient) send(kind wire.Kind, head []byte, body buffer.Slice) {
	r.Room.Send(kind, append(make(wire.Fields, 0, 128).Uint(r.Number), head...), body)
}

// Settle gives large messages time to arrive, since a goodbye repeats them to each peer.
func (f *Fanout) Settle() {
	ctx, cancel := context.WithTimeout(context.Background(), f.cfg.Timeout/2)
	defer cancel()
	for _, w := range f.groups() {
		for w.awaitsLarge() && wait.Sleep(ctx, time.Millisecond) == nil {
		}
	}
}

// Close leaves the groups.
func (f *Fanout) Close() {
	f.rejoining.Lock()
	defer f.rejoining.Unlock()
	for _, w := range f.groups() {
		_ = w.group.Close() // all that matters has gone by unicast
	}
	f.mu.Lock()
	f.cancel()
	f.mu.Unlock()
	f.tasks.Wait()
}

// Addresses lists the groups.
func (f *Fanout) Addresses() (list []string) {
	for _, w := range f.groups() {
		list = append(list, w.group.Description().String())
	}
	return list
}

// Stats is the state of one group.
type Stats struct {
	Address string
	Peers   int      // that are known to receive it
	Unheard []string // the names of those that have not for a while
	group.Stats
}

// Stats describes each group.
func (f *Fanout) Stats() (list []Stats) {
	for _, w := range f.groups() {
		s := Stats{Address: w.group.Description().String(), Stats: w.group.Stats()}
		w.mu.Lock()
		for _, r := range w.receivers {
			if r.confirmed {
				s.Peers++
			} else if r.waited >= probeWarning {
				s.Unheard = append(s.Unheard, r.link.Name())
			}
		}
		w.mu.Unlock()
		list = append(list, s)
	}
	return list
}
