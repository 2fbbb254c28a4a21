package core

import (
	"slices"
	"time"

	"github.com/collage/collage/internal/lineage"
)

const (
	// StandbyTick is how often the driver calls TickStandbys while AwaitsStandby.
	StandbyTick = 50 * time.Millisecond
	// A standby has this many ticks to acknowledge a change, and one more for each bytesPerTick of it.
	standbyTicks = 2
	bytesPerTick = 1 << 20
	// A standby that starts from a snapshot above this size holds nobody up until it has caught up.
	smallSnapshot = 32 << 10
)

// A standby is a subscriber that gets each change before the others do.
type standby struct {
	*Subscriber
	received Version
	awaited  Version // whose acknowledgement is being timed, or zero
	ticks    int     // that are left for it
	late     bool    // it holds nobody up until it has been in time again
}

// Withheld reports whether the newest version waits for a standby. There must be no Job meanwhile.
func (m *Master) Withheld() bool { return m.withheld }

// released is the newest version that may go to all.
func (m *Master) released() Version {
	if m.withheld {
		return m.log.newest - 1
	}
	return m.log.newest
}

// AwaitsStandby reports whether an acknowledgement is due.
func (m *Master) AwaitsStandby() bool {
	return slices.ContainsFunc(m.standbys, func(s *standby) bool { return s.awaited != 0 && s.ticks >= 0 })
}

// TickStandbys counts time in ticks, so that a master that was itself frozen blames nobody.
func (m *Master) TickStandbys() {
	for _, s := range m.standbys {
		if s.awaited != 0 && s.ticks >= 0 {
			s.ticks--
			s.late = s.late || s.ticks < 0
		}
	}
	m.release()
}

// Reached is how far a subscriber has come, whose replica says that it holds v. For a standby
// that is all that it has acknowledged, as it would be promoted with that.
func (m *Master) Reached(sub *Subscriber, v Version) Version {
	if m.Synced(sub, v); !sub.IsStandby() {
		return sub.synced
	}
	var received Version
	if s := m.standby(sub); s != nil {
		received = s.received
	}
	if position, inherited := positionOf(m.lineage, v); v.IsNumber() && inherited {
		received = max(received, min(position, m.log.newest))
	}
	return received
}

func (m *Master) standby(sub *Subscriber) *standby {
	for _, s := range m.standbys {
		if s.Subscriber == sub {
			return s
		}
	}
	return nil
}

func (m *Master) addStandby(sub *Subscriber, snapshotSize int) {
	m.standbys = append(m.standbys, &standby{Subscriber: sub, late: snapshotSize > smallSnapshot || sub.start < m.log.newest})
}

func (m *Master) removeStandby(sub *Subscriber) {
	m.standbys = slices.DeleteFunc(m.standbys, func(s *standby) bool { return s.Subscriber == sub })
}

// withhold follows each new version.
func (m *Master) withhold() {
	for _, s := range m.standbys {
		m.await(s)
		m.withheld = m.withheld || !s.late
	}
}

func (m *Master) await(s *standby) {
	if s.awaited == 0 && s.received < m.log.newest {
		s.awaited, s.ticks = m.log.newest, standbyTicks+m.log.lastSize/bytesPerTick
	}
}

func (m *Master) acknowledge(sub *Subscriber, v Version) {
	s := m.standby(sub)
	if s == nil {
		return
	}
	if s.received = min(max(s.received, v), m.log.newest); s.awaited != 0 && s.received >= s.awaited {
		s.late, s.awaited = s.ticks < 0, 0
	} else if s.awaited == 0 && s.received == m.log.newest {
		s.late = false
	}
	m.await(s)
	m.release()
}

// release sends the newest version on, once each standby has it or is late.
func (m *Master) release() {
	if !m.withheld || m.halted || slices.ContainsFunc(m.standbys, func(s *standby) bool { return !s.late && s.received < m.log.newest }) {
		return
	}
	m.withheld, m.gathering = false, true
	m.sendNewest(m.feeds.list)
}

// Halt keeps a version that is withheld from ever leaving, as a successor may lack it. Close follows.
func (m *Master) Halt() { m.halted = true }

// Promote makes the Master, which has mirrored another up to the version at a position of that one's lineage,
// its successor. Unless the mirror is exact, no earlier version is inherited.
func (m *Master) Promote(from *lineage.Lineage, at Version, epoch, heard uint64, exact bool) error {
	oldest := at - min(Version(len(m.log.entries)), at)
	l, err := from.Promote(epoch, uint64(oldest), uint64(at), heard)
	if err != nil {
		return err
	}
	if m.log.renumber(Version(l.Start())); !exact {
		l.Leaps = nil
	}
	m.lineage = &l
	return nil
}
