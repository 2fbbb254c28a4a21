package tracker

import (
	"cmp"
	"slices"
)

// MaxVersions bounds how far a master may commit ahead of the rounds.
const MaxVersions = 1 << 16

type version struct {
	number   uint64
	height   int
	waiters  []*Participant // in the order that they entered
	released bool
	broken   bool
	passed   bool
}

// versions holds every version from the oldest that is not passed. The newest never is.
type versions struct {
	list   []*version
	active []*version // those with waiters, oldest first
}

func (s *versions) newest() *version { return s.list[len(s.list)-1] }

// at returns nil for a version that is long passed, or not made yet.
func (s *versions) at(number uint64) *version {
	if i := number - s.list[0].number; i < uint64(len(s.list)) {
		return s.list[i]
	}
	return nil
}

func (s *versions) trim() {
	for s.list[0].passed {
		s.list[0], s.list = nil, s.list[1:]
	}
}

func (s *versions) addWaiter(v *version, p *Participant) {
	if v.waiters = append(v.waiters, p); len(v.waiters) == 1 {
		i, _ := slices.BinarySearchFunc(s.active, v.number, func(a *version, n uint64) int { return cmp.Compare(a.number, n) })
		s.active = slices.Insert(s.active, i, v)
	}
}

func (s *versions) removeWaiter(v *version, p *Participant) {
	i := slices.Index(v.waiters, p)
	s.setWaiters(v, slices.Delete(v.waiters, i, i+1))
}

func (s *versions) removeFirst(v *version, n int) { s.setWaiters(v, slices.Delete(v.waiters, 0, n)) }

func (s *versions) setWaiters(v *version, waiters []*Participant) {
	if v.waiters = waiters; len(waiters) == 0 {
		i := slices.Index(s.active, v)
		s.active = slices.Delete(s.active, i, i+1)
	}
}

// Newest is the last version that was committed.
func (s *versions) Newest() uint64 { return s.newest().number }

// Oldest is the first version that is not passed.
func (s *versions) Oldest() uint64 { return s.list[0].number }

// Head is where a newcomer starts: at the oldest version with waiters, else at the newest.
func (s *versions) Head() uint64 {
	if len(s.active) > 0 {
		return s.active[0].number
	}
	return s.Newest()
}

// Passed is for a version from the oldest to the newest.
func (s *versions) Passed(number uint64) bool { return s.at(number).passed }

// Heights lists those of a version and all after it, or is nil if that version is passed or not made.
func (s *versions) Heights(from uint64) []int {
	if v := s.at(from); v == nil || v.passed {
		return nil
	}
	return s.HeightsFrom(from)
}

// HeightsFrom is Heights for any version from the oldest to the one after the newest.
func (s *versions) HeightsFrom(from uint64) (heights []int) {
	for _, v := range s.list[from-s.Oldest():] {
		heights = append(heights, v.height)
	}
	return heights
}
