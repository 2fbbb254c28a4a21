package core

import (
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
)

// A Job is a snapshot for the driver to encode. Until it is passed to Serve, there must be
// no other Job, and no Commit, Expire or Close.
type Job struct {
	Version   Version
	Selection []string
	// Held says that nothing has to be encoded, as the subscribers have that version.
	Held bool
	// Changes lead from the oldest version to this one, unless that is the newest.
	Changes []*buffer.Buffer

	to []*Subscriber
}

// HasJobs reports whether it is worth calling NextJob.
func (m *Master) HasJobs() bool {
	return !m.at[queued].empty() || !m.at[ready].empty() || !m.at[due].empty()
}

// MayShareSnapshot reports whether a snapshot is about to go to a multicast group, where others
// that ask for it in a moment could share it.
func (m *Master) MayShareSnapshot() bool {
	for s := range m.at[queued].all {
		if s.Feed.Peer.SharesGroup() && !m.holds(s) {
			return m.at[due].empty()
		}
	}
	return false
}

func (m *Master) holds(s *Subscriber) bool { return s.held == m.log.resolve(s.want) }

// NextJob asks for room for the subscribers that need a snapshot, which has about size bytes,
// and returns a Job for some that have room.
func (m *Master) NextJob(size int) (Job, bool) {
	for s := range m.at[queued].all {
		need := size
		if m.holds(s) {
			need = 0
		}
		if m.sink.Reserve(&s.Cursor, need) {
			m.move(s, ready)
		} else {
			m.move(s, reserving)
		}
	}
	for _, at := range []stage{due, ready} {
		for first := range m.at[at].all {
			if err := m.checkKept(m.log.resolve(first.want)); err != nil {
				m.cutOff(first, err)
				continue
			}
			return m.jobFor(first), true
		}
	}
	return Job{}, false
}

func (m *Master) checkKept(v Version) error {
	if v < m.log.oldest {
		return fmt.Errorf("%w: %d was asked for, and the oldest kept is %d", fault.ErrGone, m.Version(v), m.Version(m.log.oldest))
	}
	return nil
}

func (m *Master) jobFor(first *Subscriber) Job {
	job := Job{Version: m.log.resolve(first.want), Selection: first.Feed.Selection, Held: m.holds(first), to: []*Subscriber{first}}
	// Many selections on one node would each search all the others, with nothing to gain.
	if first.Feed.Selection == nil || first.Feed.Peer.SharesGroup() {
		for s := range m.at[first.stage].all {
			same := m.log.resolve(s.want) == job.Version && m.holds(s) == job.Held &&
				(s.Feed.Selection == nil) == (job.Selection == nil) && slices.Equal(s.Feed.Selection, job.Selection)
			if same && s != first {
				job.to = append(job.to, s)
			}
		}
	}
	for v := m.log.oldest + 1; v <= job.Version && job.Version < m.log.newest && !job.Held; v++ {
		job.Changes = append(job.Changes, m.log.at(v).change)
	}
	return job
}

// Serve ends a Job with its snapshot, which it retains, or with the reason why there is none.
func (m *Master) Serve(job Job, snapshot buffer.Slice, err error) {
	others := m.unsentBytes // of earlier jobs
	served := job.to[:0]
	for _, s := range job.to {
		if s.stage != ready && s.stage != due {
			continue
		}
		failure := err
		if failure == nil {
			failure = s.Feed.Peer.Fits(len(snapshot.Data))
		}
		if failure != nil {
			m.cutOff(s, failure)
			continue
		}
		s.start, s.next, s.since = job.Version, job.Version+1, mark{m.log.newest, m.log.bytes}
		switch {
		case m.sink.Reserve(&s.Cursor, len(snapshot.Data)):
			served = append(served, s)
		case others > m.backlog:
			m.cutOff(s, fmt.Errorf("%w: %d bytes of the object's snapshots wait for room on their links", fault.ErrOverloaded, others))
		default:
			s.body = new(snapshot.Retain())
			m.move(s, sending)
		}
	}
	m.sendSnapshot(job.Version, snapshot, served...)
}

// resumeAt starts a subscriber from a version that it holds, which needs no Job.
func (m *Master) resumeAt(s *Subscriber, v Version) {
	s.start, s.next, s.since, s.body = v, v+1, mark{m.log.newest, m.log.bytes}, new(buffer.Slice)
	m.move(s, sending)
	m.Resume(&s.Cursor)
}

// sendSnapshot is for subscribers that have room for it.
func (m *Master) sendSnapshot(v Version, snapshot buffer.Slice, to ...*Subscriber) {
	for _, kind := range []wire.Kind{KindSnapshot, KindRankedSnapshot} {
		for _, s := range to {
			if s.ranked == (kind == KindRankedSnapshot) {
				m.to = append(m.to, &s.Cursor)
			}
		}
		m.send(kind, v, snapshot)
	}
	for _, s := range to {
		s.mapped, s.synced = true, v
		switch {
		case s.mode == Once:
			m.move(s, gone)
		case s.mode == Latest && v < m.log.newest:
			m.sendNewer(s)
		case s.mode == Latest:
			m.move(s, watching)
		default:
			m.move(s, catchingUp)
			if m.rest(&s.Cursor); s.Feed.standby {
				m.addStandby(s, len(snapshot.Data))
			}
			s.end = s.Feed.next
			m.catchUp(s, turnLength)
		}
	}
}

func (m *Master) sendNewer(s *Subscriber) {
	s.Feed.Peer.Notify(KindNewer, m.scratch.begin(s.Number).Uint(uint64(m.log.newest)))
	m.move(s, idle)
}
