package poll

import (
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// lingerTime is the longest that arrivals go unread when a waiter does not come back.
const lingerTime = time.Millisecond

// muting is whether arrivals wake the pump. They don't while a waiter polls, nor between
// the waits of a tight loop, where that would cost a fifth of a barrier round.
type muting struct {
	sync.Mutex
	sockets   atomic.Bool // are muted; written under the lock
	quiet     bool        // the memories are
	lingering atomic.Bool // muted with nobody polling; written under the lock
	alarm     int         // a timerfd in outer, which ends the lingering
	alarmAt   time.Duration
}

func (e *epoll) mute() {
	e.muting.Lock()
	defer e.muting.Unlock()
	e.muting.lingering.Store(false)
	e.setMuted(true)
}

func (e *epoll) unmute() {
	e.muting.Lock()
	sockets := e.muting.sockets.Load()
	e.setMuted(false)
	e.muting.Unlock()
	e.catchUp(sockets)
}

// linger stays muted for a waiter that is expected back at once.
func (e *epoll) linger(now time.Duration) {
	m := &e.muting
	m.Lock()
	defer m.Unlock()
	m.lingering.Store(true)
	if m.alarmAt-now < lingerTime/4 {
		m.alarmAt = now + lingerTime
		e.whileOpen(func() {
			_ = unix.TimerfdSettime(m.alarm, 0, &unix.ItimerSpec{Value: unix.NsecToTimespec(int64(lingerTime))}, nil)
		})
	}
}

// forgetAlarm makes the next linger set the alarm, which may just have rung. That waiter can't tell by its
// own time, as it may have lost its core since it read the clock.
func (e *epoll) forgetAlarm() {
	e.muting.Lock()
	defer e.muting.Unlock()
	e.muting.alarmAt = 0
}

// stopLingering hands the sockets back to the pump, unless a waiter has them.
func (e *epoll) stopLingering() {
	if e == nil || !e.muting.lingering.Load() {
		return
	}
	e.muting.Lock()
	lingered := e.muting.lingering.Swap(false)
	if lingered {
		e.setMuted(false)
	}
	e.muting.Unlock()
	if lingered {
		e.catchUp(true)
	}
}

func (e *epoll) setMuted(muted bool) {
	if muted != e.muting.quiet {
		e.muting.quiet = muted
		for _, s := range e.memories() {
			s.memory.Mute(muted)
		}
	}
	if muted == e.muting.sockets.Load() || muted && e.onlyMemory() {
		return
	}
	e.muting.sockets.Store(muted)
	events := uint32(unix.EPOLLIN)
	if muted {
		events = 0
	}
	e.whileOpen(func() { _ = control(e.outer, unix.EPOLL_CTL_MOD, e.inner, events, 0) })
}

// catchUp reads what arrived while muted, which has woken nobody.
func (e *epoll) catchUp(sockets bool) {
	if !e.mu.TryLock() {
		for _, s := range e.memories() {
			if s.pending() {
				e.poke(s)
			}
		}
		e.ring()
		return
	}
	defer e.mu.Unlock()
	if e.readMemory(); sockets {
		e.pass()
	}
}
