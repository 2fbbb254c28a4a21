package barrier

import "time"

// An alarm that is set stays as it is, so most rounds touch no timer. Whoever it wakes looks afresh.
type alarm struct {
	ring  func()
	timer *time.Timer
	armed bool
}

func (a *alarm) set(due time.Time) {
	if a.armed || due.IsZero() {
		return
	}
	if a.armed = true; a.timer == nil {
		a.timer = time.AfterFunc(time.Until(due), a.ring)
	} else {
		a.timer.Reset(time.Until(due))
	}
}

func (a *alarm) stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}
