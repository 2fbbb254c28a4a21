package main

// #include "private.h"
import "C"

import (
	"context"
	"sync"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/object"
)

type participant struct {
	scope
	*barrier.Barrier
}

func (*participant) kind() string { return "barrier" }

func (p *participant) close() error {
	p.end(p.kind())
	return p.Close()
}

func giveRound(to *C.collage_round, r barrier.Round, err error) error {
	round := C.collage_round{number: C.uint64_t(r.Number), version: C.uint64_t(r.Version), entered: C.size_t(r.Entered), dropped: C.size_t(len(r.Dropped))}
	if r.Number > 0 {
		round.time = C.int64_t(r.Time.UnixNano())
	}
	return give(to, round, err)
}

func onBarrier(h C.collage_barrier, timeout C.int, f func(context.Context, *barrier.Barrier) error) C.collage_status {
	return export(func() error {
		p := find[*participant](h.id)
		return p.wait(timeout, func(ctx context.Context) error { return f(ctx, p.Barrier) })
	})
}

//export collage_barrier_new
func collage_barrier_new(
	h C.collage_node, name *C.const_char, height C.int, options *C.const_barrier_options, out *C.collage_barrier,
) C.collage_status {
	return export(func() error {
		n := findNode(h)
		need(out, "barrier")
		var opts []barrier.Option
		if name != nil {
			opts = append(opts, barrier.Name(optionalText(name)))
		}
		if options != nil {
			opts = append(opts, barrier.Epoch(uint64(options.epoch)))
			if options.grace != 0 {
				opts = append(opts, barrier.Elastic(milliseconds(options.grace)))
			}
			if options.start_within != 0 {
				opts = append(opts, barrier.StartWithin(milliseconds(options.start_within)))
			}
		}
		b, err := barrier.New(n.Node, int(height), opts...)
		if err == nil {
			out.id = newHandle(&participant{newScope(n.ctx), b})
		}
		return err
	})
}

//export collage_barrier_map
func collage_barrier_map(h C.collage_node, reference *C.const_char, flags C.uint, timeout C.int, out *C.collage_barrier) C.collage_status {
	return export(func() error {
		n, ref, opts := findNode(h), refOf(reference), chosen(flags, barrier.Follow(), barrier.Standby())
		need(out, "barrier")
		return n.wait(timeout, func(ctx context.Context) error {
			b, err := barrier.Map(ctx, n.Node, ref, opts...)
			if err == nil {
				out.id = newHandle(&participant{newScope(n.ctx), b})
			}
			return err
		})
	})
}

//export collage_barrier_enter
func collage_barrier_enter(h C.collage_barrier, timeout C.int, out *C.collage_round) C.collage_status {
	return onBarrier(h, timeout, func(ctx context.Context, b *barrier.Barrier) error {
		round, err := b.Enter(ctx)
		return giveRound(out, round, err)
	})
}

//export collage_barrier_show
func collage_barrier_show(h C.collage_barrier, frames C.collage_master, timeout C.int, out *C.collage_round) C.collage_status {
	return onBarrier(h, timeout, func(ctx context.Context, b *barrier.Barrier) error {
		round, err := b.Show(ctx, find[*master](frames.id).Master)
		return giveRound(out, round, err)
	})
}

//export collage_barrier_set_height
func collage_barrier_set_height(h C.collage_barrier, height, timeout C.int) C.collage_status {
	return onBarrier(h, timeout, func(ctx context.Context, b *barrier.Barrier) error {
		err := b.SetHeight(int(height))
		if err == nil {
			_, err = b.Commit(ctx)
		}
		return err
	})
}

//export collage_barrier_sync
func collage_barrier_sync(h C.collage_barrier, version C.uint64_t, timeout C.int, reached *C.uint64_t) C.collage_status {
	return onBarrier(h, timeout, func(ctx context.Context, b *barrier.Barrier) error {
		at, err := b.Sync(ctx, object.Version(version))
		return give(reached, C.uint64_t(at), err)
	})
}

//export collage_barrier_promote
func collage_barrier_promote(h C.collage_barrier, epoch C.uint64_t, timeout C.int) C.collage_status {
	return onBarrier(h, timeout, func(ctx context.Context, b *barrier.Barrier) error { return b.Promote(ctx, uint64(epoch)) })
}

//export collage_barrier_state
func collage_barrier_state(h C.collage_barrier, state *C.collage_state) C.collage_status {
	return export(func() error {
		p := find[*participant](h.id)
		return give(need(state, "state"), stateOf(p.Ref(), p.Epoch(), p.HasMaster()), nil)
	})
}

//export collage_barrier_close
func collage_barrier_close(h C.collage_barrier) C.collage_status {
	return closeHandle[*participant](h.id)
}

type frameLock struct {
	scope
	frames *replica
	inUse  sync.Mutex
	lock   *barrier.FrameLock
}

func (*frameLock) kind() string { return "frame lock" }

func (l *frameLock) close() error {
	l.end(l.kind())
	return nil
}

func onFrameLock(h C.collage_frame_lock, timeout C.int, f func(context.Context, *frameLock) error) C.collage_status {
	return export(func() error {
		l := find[*frameLock](h.id)
		if !l.inUse.TryLock() {
			refuse(errBusy, "another thread uses the frame lock")
		}
		defer l.inUse.Unlock()
		return l.wait(timeout, func(ctx context.Context) error { return f(ctx, l) })
	})
}

//export collage_frame_lock_new
func collage_frame_lock_new(swap C.collage_barrier, frames C.collage_replica, out *C.collage_frame_lock) C.collage_status {
	return export(func() error {
		p, r := find[*participant](swap.id), find[*replica](frames.id)
		need(out, "lock")
		out.id = newHandle(&frameLock{scope: newScope(r.ctx), frames: r, lock: barrier.NewFrameLock(p.Barrier, r.Replica)})
		return nil
	})
}

//export collage_frame_lock_next
func collage_frame_lock_next(h C.collage_frame_lock, timeout C.int) C.collage_status {
	return onFrameLock(h, timeout, func(ctx context.Context, l *frameLock) error {
		defer l.frames.value.reserve(syncing)()
		l.lock.Next(ctx)
		return l.lock.Err()
	})
}

//export collage_frame_lock_swap
func collage_frame_lock_swap(h C.collage_frame_lock, timeout C.int, show *C.bool, out *C.collage_round) C.collage_status {
	return onFrameLock(h, timeout, func(ctx context.Context, l *frameLock) error {
		need(show, "show")
		round, ok := l.lock.Swap(ctx)
		return giveRound(out, round, give(show, C.bool(ok), l.lock.Err()))
	})
}

//export collage_frame_lock_close
func collage_frame_lock_close(h C.collage_frame_lock) C.collage_status {
	return closeHandle[*frameLock](h.id)
}
