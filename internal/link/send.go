package link

import (
	"context"
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/wait"
)

const (
	// Small is the largest body that travels on the control connection.
	Small = 32 << 10
	// fieldsRoom is reserved for a message's header and fields, so that small ones count for what they take.
	fieldsRoom = 32
)

// A Sender is one source of messages on a link, such as an object's changes. Its small messages keep
// their order, and so do its large ones. Senders of large ones get equal shares of the link.
// It is safe for concurrent use, and must not be copied once it is used.
type Sender struct {
	link  *Link
	large share
	next  uint64 // where its next large message starts in the bulk lane's order, whose lock guards it
}

// NewSender returns a Sender, which needs no closing.
func (l *Link) NewSender() Sender { return Sender{link: l} }

// A Room is the right to send one message, or a place in the line for that right. The zero value is neither.
// It ends with Send or Release, and is for one goroutine at a time.
type Room struct {
	sender  *Sender
	size    int64
	large   bool
	request *request // set until it is seen to be granted
}

// A Waker is told, on a goroutine of its own, when a Reserve that failed will succeed.
type Waker interface{ RoomGranted() }

// Reserve reports whether r is room for a body of size bytes. If it is not yet, r keeps a place in the
// line, and waker, which may be nil, hears when it is. Room that r has on the right connection is kept.
func (s *Sender) Reserve(r *Room, size int, waker Waker) bool {
	if large := size > Small; r.sender != s || r.large != large {
		r.Release()
		*r = Room{sender: s, size: int64(size) + fieldsRoom, large: large}
		b, share := r.account()
		r.request = b.reserve(share, r.size, waker)
	}
	if r.request != nil && wait.Closed(r.request.granted) {
		r.request = nil
	}
	return r.request == nil
}

// Await is Reserve for a caller that can wait. After an error r is neither room nor a place.
func (s *Sender) Await(ctx context.Context, r *Room, size int) (err error) {
	if s.Reserve(r, size, nil) {
		return nil
	}
	l := s.link
	select {
	case <-r.request.granted:
		r.request, err = nil, l.Err()
	case <-ctx.Done():
		err = ctx.Err()
	case <-l.host.ctx.Done():
	}
	if l.host.ctx.Err() != nil {
		err = fault.ErrClosed
	}
	if err != nil {
		r.Release()
	}
	return err
}

func (r *Room) account() (*budget, *share) {
	l := r.sender.link
	if r.large {
		return &l.large, &r.sender.large
	}
	return &l.small, &l.smallShare
}

// Link is the one that r is on.
func (r *Room) Link() *Link { return r.sender.link }

// Take moves the room to the value that it returns.
func (r *Room) Take() (taken Room) {
	taken, *r = *r, Room{}
	return taken
}

// Release gives up the room, or the place in the line.
func (r *Room) Release() {
	if r.sender == nil {
		return
	}
	if b, share := r.account(); r.request != nil {
		b.withdraw(share, r.request)
	} else {
		b.release(share, r.size)
	}
	*r = Room{}
}

// Send queues a message in room that Reserve or Await has confirmed, and never waits.
// It copies head and retains body. After the link has ended it does nothing.
func (r *Room) Send(kind wire.Kind, head []byte, body buffer.Slice) {
	if size := int64(len(body.Data)) + fieldsRoom; size != r.size {
		b, share := r.account()
		b.release(share, r.size-size)
		r.size = size
	}
	room := r.Take()
	switch l := room.Link(); {
	case l.loop != nil:
		l.loop.post(room, kind, head, body)
	case room.large:
		l.bulk.post(room, kind, head, body)
	default:
		l.control.post(room.size, kind, head, body.Data)
	}
}

// Unlimit grants all room that is or will be asked for. It is for a link that is about to end:
// what its senders still owe is in memory anyway, and must be queued before the goodbye.
func (l *Link) Unlimit() {
	l.small.unlimit()
	l.large.unlimit()
}

// Fits returns ErrTooLarge if either node's Limits.Message is less than size.
func (l *Link) Fits(size int) error {
	if err := l.host.Fits(size); err != nil {
		return err
	}
	if int64(size) > l.hello.Message {
		return fmt.Errorf("%w: %d bytes, and Limits.Message is %d on %v", fault.ErrTooLarge, size, l.hello.Message, l)
	}
	return nil
}
