// Package lineage numbers an object's or a barrier's versions across promotions.
//
// A standby can't tell a dead master from one that goes on out of its reach. So the versions that it makes
// leap over any that the old master may still make, and no number ever has two contents.
//
// A master counts all its versions without a gap, also those that it has inherited. Such a number is a position.
// An inherited version so has two numbers, and its first one is what the application sees.
package lineage

import (
	"errors"
	"slices"

	"github.com/collage/collage/internal/encoding/wire"
)

const (
	// Stride is the least that a promotion leaps. It is decimal, so that the last digits go on counting.
	Stride = 10_000_000_000
	// exactEpochs is how far apart two epochs may be for their leaps to be in the same order.
	exactEpochs = 4096
	maxLeaps    = 64
	// limit keeps sums clear of the numbers that are no versions.
	limit = 1 << 63
)

// A Leap is a promotion at version From, which the new master counts as To.
type Leap struct{ From, To uint64 }

// A Lineage is a master's epoch, and the leaps before it, oldest first. The zero value is that of one
// that was not promoted. It is never changed, so it may be shared.
type Lineage struct {
	Epoch uint64
	Leaps []Leap
}

// Version returns the first number of the version at a position.
func (l *Lineage) Version(position uint64) uint64 {
	for i := len(l.Leaps) - 1; i >= 0 && position <= l.Leaps[i].To; i-- {
		leap := l.Leaps[i]
		position -= min(position, leap.To-leap.From)
	}
	return position
}

// Position is the inverse of Version. For a version that an earlier master made and this one
// did not inherit, it reports false, and gives the position at which the two parted.
func (l *Lineage) Position(version uint64) (position uint64, inherited bool) {
	inherited = true
	for _, leap := range l.Leaps {
		switch {
		case version <= leap.From:
			version += leap.To - leap.From
		case version < leap.To:
			version, inherited = leap.To, false
		}
	}
	return version, inherited
}

// Start is the position at which the master took over, or zero.
func (l *Lineage) Start() uint64 {
	if len(l.Leaps) == 0 {
		return 0
	}
	return l.Leaps[len(l.Leaps)-1].To
}

// Promote returns the lineage of a successor that has the positions from oldest to newest. Two standbys that
// know nothing of each other leap apart, as their epochs differ. Heard is where the last master that is known of took over.
func (l *Lineage) Promote(epoch, oldest, newest, heard uint64) (Lineage, error) {
	strides := epoch - l.Epoch
	if strides > exactEpochs {
		strides = exactEpochs + 1 + strides%exactEpochs
	}
	if heard > newest && heard < limit { // another has been promoted, which this one has not followed
		strides = max(strides, (heard-newest)/Stride+2)
	}
	leap := Leap{newest, newest + strides*Stride}
	if newest >= limit || leap.To >= limit {
		return Lineage{}, errors.New("the versions' numbers are used up")
	}
	leaps := slices.DeleteFunc(slices.Clone(l.Leaps), func(old Leap) bool { return old.From < l.Version(oldest) })
	if last := len(leaps) - 1; last >= 0 && leaps[last].To == newest { // so that what never changes has one leap
		leap.From, leaps = leaps[last].From, leaps[:last]
	}
	leaps = append(leaps, leap)
	return Lineage{epoch, leaps[max(len(leaps)-maxLeaps, 0):]}, nil
}

// Append writes the lineage.
func (l *Lineage) Append(f wire.Fields) wire.Fields {
	f = f.Uint(l.Epoch).Count(len(l.Leaps))
	for _, leap := range l.Leaps {
		f = f.Uint(leap.From).Uint(leap.To)
	}
	return f
}

// Read takes what Append wrote. Leaps that do not rise are malformed.
func Read(r *wire.Reader) Lineage {
	l := Lineage{Epoch: r.Uint()}
	for range r.Below(maxLeaps + 1) {
		leap := Leap{r.Uint(), r.Uint()}
		if leap.From < l.Start() || leap.To <= leap.From || leap.To >= limit {
			r.Fail()
			return Lineage{}
		}
		l.Leaps = append(l.Leaps, leap)
	}
	return l
}
