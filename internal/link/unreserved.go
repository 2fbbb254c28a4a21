package link

import (
	"context"
	"errors"
	"time"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
)

// These serve objects and queues until they reserve their room.

// Overdraw takes room whether or not there is any.
func (l *Link) Overdraw(size int) Room {
	r := Room{sender: &Sender{link: l}, size: int64(size) + fieldsRoom, large: size > Small}
	b, s := r.account()
	b.release(s, -r.size)
	return r
}

// Post sends without waiting for room.
func (l *Link) Post(kind wire.Kind, head []byte, body buffer.Slice) {
	r := l.Overdraw(len(body.Data))
	r.Send(kind, head, body)
}

// HasRoom reports whether size bytes fit now.
func (l *Link) HasRoom(size int) bool {
	var r Room
	defer r.Release()
	return (&Sender{link: l}).Reserve(&r, size, nil)
}

// Room waits until they do.
func (l *Link) Room(ctx context.Context, size int) error {
	var r Room
	defer r.Release()
	return (&Sender{link: l}).Await(ctx, &r, size)
}

// RoomOrStall is Room, but gives up on a peer that has stalled.
func (l *Link) RoomOrStall(ctx context.Context, size int) error {
	for !l.Stalled() {
		brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
		err := l.Room(brief, size)
		if cancel(); ctx.Err() != nil || !errors.Is(err, context.DeadlineExceeded) {
			return err
		}
	}
	return errors.New("peer has stopped reading")
}
