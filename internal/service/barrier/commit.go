package barrier

import (
	"fmt"
	"time"

	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/service/barrier/tracker"
)

const (
	// maxCommits bounds those of one barrier that wait for a congested link.
	maxCommits = 4096
	// commitRetry is how often they look at it again.
	commitRetry = 5 * time.Millisecond
)

// A commit is the master's request for a version. Each participant is sent each version and answers none,
// so commits wait while a link to one is congested. They wait here, as the master may be on another node.
// Rounds go on meanwhile.
type commit struct {
	from   *registration
	ticket uint64
	height int
}

// commit is called with d.mu held, as are the methods that it calls.
func (d *driver) commit(c commit, now time.Time) {
	switch {
	case !c.from.master:
		c.from.to.decided(c.ticket, d.tracker.Newest(), errNotMaster)
	case len(d.commits) >= maxCommits:
		c.from.to.decided(c.ticket, d.tracker.Newest(),
			fmt.Errorf("%w: %d commits are waiting for a slow link to a participant", fault.ErrOverloaded, maxCommits))
	default:
		d.commits = append(d.commits, c)
		d.runCommits(now)
	}
}

func (d *driver) retryCommits() {
	d.step(func(_ *tracker.Tracker, now time.Time) {
		d.commitAlarm.armed = false
		d.runCommits(now)
	})
}

func (d *driver) runCommits(now time.Time) {
	for len(d.commits) > 0 {
		c := d.commits[0]
		if c.height != d.height && d.congested() {
			d.commitAlarm.set(now.Add(commitRetry))
			return
		}
		d.commits = d.commits[1:]
		err := d.makeVersion(c.height, now)
		d.batch.flush()
		c.from.to.decided(c.ticket, d.tracker.Newest(), err)
	}
}

func (d *driver) congested() bool {
	for reg := range d.registrations {
		if reg.peer.Congested() {
			return true
		}
	}
	return false
}

func (d *driver) makeVersion(height int, now time.Time) error {
	if height == d.height {
		return nil
	}
	if !d.tracker.CanCommit() {
		return fmt.Errorf("%w: %d versions are waiting for their rounds", fault.ErrOverloaded, tracker.MaxVersions)
	}
	// Participants learn of the version before it makes any of them stale.
	d.height = height
	heights := []int{height}
	for reg := range d.registrations {
		reg.to.committed(d.tracker.Newest()+1, heights)
	}
	d.tracker.Commit(height, now)
	return nil
}
