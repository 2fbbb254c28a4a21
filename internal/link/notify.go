package link

import (
	"context"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/wait"
)

// A notice is a message of fields alone, such as an acknowledgement. It needs no room, as whoever reads a
// link can't wait for any. So what causes notices is held back instead, once this many bytes of them wait.
const (
	throttleNotices = 16 << 20  // calls of the application, in Throttle
	pauseNotices    = 64 << 20  // the peer's requests, which are no longer read
	maxNotices      = 256 << 20 // the link ends
)

// MaxNotice is the largest frame on the control connection.
const MaxNotice = 8 << 20

// Notify queues a notice behind the small messages that were sent before it.
func (l *Link) Notify(kind wire.Kind, fields []byte) {
	if l.loop != nil {
		l.loop.post(Room{}, kind, fields, buffer.Slice{})
		return
	}
	l.control.post(0, kind, fields, nil)
}

// NotifyAfter is Notify for a notice that must not overtake an earlier message with a body of size bytes.
func (l *Link) NotifyAfter(size int, kind wire.Kind, fields []byte) {
	if l.loop == nil && size > Small {
		l.bulk.post(Room{}, kind, fields, buffer.Slice{})
		return
	}
	l.Notify(kind, fields)
}

// Urgent sends a notice at once, ahead of all that is queued. Urgent ones keep their order among themselves.
func (l *Link) Urgent(kind wire.Kind, fields []byte) {
	if l.loop != nil {
		l.Notify(kind, fields)
		return
	}
	l.control.postUrgent(kind, fields)
}

// Throttle is for a call that causes notices without waiting for their answers, and so could be repeated
// faster than the link carries them. It waits while very many are unsent.
func (l *Link) Throttle(ctx context.Context) error { return l.awaitNotices(ctx, throttleNotices) }

// Congested reports whether Throttle would wait.
func (l *Link) Congested() bool { return l.noticesExceed(throttleNotices) }

func (l *Link) noticesExceed(most int64) bool {
	return l.loop == nil && l.control.notices.Load() > most && l.Err() == nil
}

// Pause is a [wait.Sleeper] for a call that waits while a link is Congested, and that other things may wake.
type Pause struct{}

// Sleep returns when it is time to look at the link again, or with a signal from ready.
func (Pause) Sleep(ctx context.Context, ready chan struct{}) error {
	tick := time.NewTimer(pauseTick)
	defer tick.Stop()
	select {
	case <-ready:
	case <-tick.C:
	case <-ctx.Done():
		return ctx.Err()
	}
	return nil
}

func (l *Link) awaitNotices(ctx context.Context, most int64) error {
	for l.noticesExceed(most) {
		if l.host.ctx.Err() != nil {
			return fault.ErrClosed
		}
		if err := wait.Sleep(ctx, pauseTick); err != nil {
			return err
		}
	}
	return nil
}
