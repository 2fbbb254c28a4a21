package link

import (
	"errors"
	"fmt"
	"time"

	"github.com/collage/collage/internal/encoding/wire"
)

const (
	beatsPerTimeout = 5
	// When one connection of a link breaks, the other has this long to deliver what it holds.
	drainTime = 100 * time.Millisecond
	// A reader that has paused is tried again this often.
	pauseTick = 5 * time.Millisecond
)

// supervise sends heartbeats, resumes a control reader that has paused, and returns why the link is over.
func (l *Link) supervise(paused <-chan struct{}, resume func()) error {
	timeout := l.host.cfg.Timeout
	interval := max(min(timeout, l.hello.Timeout)/beatsPerTimeout, time.Millisecond)
	beat := time.NewTicker(interval)
	defer beat.Stop()
	limit := time.NewTimer(timeout)
	limit.Stop()
	defer limit.Stop()

	var (
		// Silence is counted in beats, so that a process that was itself frozen blames nobody.
		silence time.Duration
		cause   error
		lanes   int
		beats   uint
		retry   <-chan time.Time
	)
	for leaving := l.leaving; ; {
		select {
		case <-beat.C:
			if silence += interval; l.heard.Swap(false) {
				silence = 0
			} else if silence >= timeout {
				return fmt.Errorf("silent for %v", timeout)
			}
			if beats++; beats%beatsPerPing == 0 {
				l.ping()
			} else {
				l.Urgent(wire.KindHeartbeat, nil)
			}
		case <-paused:
			if l.control.stalled(stallTicks) {
				return errors.New("it does not read the answers to its requests")
			}
			if silence = 0; retry == nil { // its heartbeats are not being read
				retry = time.After(pauseTick)
			}
		case <-retry:
			retry = nil
			resume()
		case err := <-l.laneEnded:
			if cause == nil || errors.Is(cause, ErrGoodbye) {
				cause = err
			}
			// After a writer's failure, the connection's reader may have more to deliver.
			if !errors.As(err, new(writeError)) {
				if lanes++; lanes == 2 {
					return cause
				}
			}
			if !errors.Is(err, ErrGoodbye) {
				limit.Reset(drainTime)
			}
		case <-leaving:
			leaving = nil
			if cause == nil {
				cause = ErrGoodbye
				limit.Reset(timeout)
			}
		case <-limit.C:
			return cause
		case <-l.ended:
			return l.err
		}
	}
}

// Suspect marks a peer that has stopped following a multicast group, until it shows that it is running.
func (l *Link) Suspect() {
	l.suspected.Store(true)
	l.ping()
}

// Suspected reports whether the peer has not answered since Suspect.
func (l *Link) Suspected() bool { return l.suspected.Load() }

// Stalled reports whether the peer has read nothing of a waiting message for half a second.
func (l *Link) Stalled() bool {
	if l.loop != nil {
		return false
	}
	ticks := int32(stallTicks)
	if l.Suspected() { // the group has used most of its time up
		ticks = 1
	}
	return l.control.stalled(ticks) || l.bulk.stalled(ticks)
}
