package poll

import (
	"errors"
	"net"
	"os"
	"sync"
	"time"

	"github.com/collage/collage/internal/wait"
)

// A feeder reads a connection that has no descriptor to poll.
type feeder struct {
	conn    net.Conn
	resume  chan struct{}
	removed chan struct{}
	done    chan struct{}
	once    sync.Once
}

func feed(c net.Conn, r Receiver) *feeder {
	f := &feeder{
		conn:    c,
		resume:  make(chan struct{}, 1),
		removed: make(chan struct{}),
		done:    make(chan struct{}),
	}
	_ = c.SetReadDeadline(time.Time{}) // a closed connection says so in Read
	go f.run(r)
	return f
}

func (f *feeder) run(r Receiver) {
	defer close(f.done)
	for !f.isRemoved() {
		space := r.Space()
		if len(space) == 0 {
			select {
			case <-f.resume:
			case <-f.removed:
			}
			continue
		}
		n, err := f.conn.Read(space)
		noteWoken()
		if n > 0 {
			r.Filled(n)
		}
		switch {
		case err == nil || f.isRemoved():
		case errors.Is(err, os.ErrDeadlineExceeded):
			// The owner's SetDeadline was meant for its writes.
			_ = f.conn.SetReadDeadline(time.Time{})
		default:
			r.Ended(err)
			return
		}
	}
}

func (f *feeder) isRemoved() bool {
	select {
	case <-f.removed:
		return true
	default:
		return false
	}
}

func (f *feeder) Resume() { wait.Signal(f.resume) }

func (f *feeder) Remove() {
	f.once.Do(func() {
		close(f.removed)
		_ = f.conn.SetReadDeadline(time.Unix(1, 0))
		<-f.done
		_ = f.conn.SetReadDeadline(time.Time{})
	})
}
