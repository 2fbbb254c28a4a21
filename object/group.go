package object

import (
	"fmt"
	"maps"
	"slices"

	"github.com/collage/collage/internal/encoding/codec"
)

// A Group is many named values of any types under one version. It is Collage's ObjectMap.
// Pass a pointer to it to [Register] or [Map], as with any other value. One Sync moves all the
// members that a replica takes, or none.
//
// The zero value is an empty group, which as a replica takes nothing. Like any value, a Group
// must not be changed during a Commit or used during a Sync. Don't copy one that is in use.
type Group struct {
	// Factory is asked, during Map and Sync, about each member that appears and was not added.
	// It returns a pointer to fill, or nil to leave the member out.
	// Without a Factory, the master sends a replica only the members that were added to it.
	Factory func(name string) any

	members codec.Members   `collage:"members"`
	packing map[string]bool // the added members that are Packers
}

// Add makes what value points to a member. A name that is in use is ErrExists.
// A member that is a [Packer] is compared like any other, and its Pack is never called.
//
// On the master it takes effect with the next Commit. On a replica it asks for the master's member
// of that name, which Map fills, or after Map the next Sync to Newest.
func (g *Group) Add(name string, value any) error {
	err := ErrExists
	if !g.members.Has(name) {
		err = g.members.Add(name, value)
	}
	if err != nil {
		return fmt.Errorf("add %q to an object.Group: %w", name, err)
	}
	if _, ok := value.(Packer); ok {
		if g.packing == nil {
			g.packing = map[string]bool{}
		}
		g.packing[name] = true
	}
	return nil
}

// Remove takes a member out, if there is one of that name, and leaves its value as it is.
// On the master it takes effect with the next Commit. A replica stops following the member.
func (g *Group) Remove(name string) {
	g.members.Remove(name)
	delete(g.packing, name)
}

// Get returns the pointer of a member that [Group.Names] lists, or nil.
func (g *Group) Get(name string) any { return g.members.Get(name) }

// Names lists the members in sorted order. On a replica, those are the ones that it has taken
// of the version that it holds.
func (g *Group) Names() []string { return g.members.Names() }

// selection lists the only members that a replica wants, or is nil if it may want any.
func (g *Group) selection() []string {
	if g.Factory != nil {
		return nil
	}
	return g.members.Added()
}

// packers lists the added members that are Packers, sorted. A group compares them like any other.
func (g *Group) packers() []string {
	if len(g.packing) == 0 {
		return nil
	}
	return slices.Sorted(maps.Keys(g.packing))
}

// unfilled reports whether a member was added since the last snapshot, and so needs another.
func (g *Group) unfilled() bool { return g.members.Unfilled() }
