package object

import (
	"context"
	"fmt"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
	"github.com/collage/collage/internal/service/replication"
)

// A Master is the one instance of an object that makes versions.
type Master struct {
	driver         *replication.Master
	source         source
	head           differ // the driver lends it to Commit
	warned         bool   // of a Packer in a Group
	warnedOfRepeat bool
	merged         bool // the value has a replica's commit that no diff has seen
}

// Register makes value, a pointer, an object at version First. It refuses a value that holds
// a channel, a function or, without [Graph], a cycle, and names the field.
func Register(n *co.Node, value any, opts ...RegisterOption) (*Master, error) {
	cfg, err := configure[registerFunc](opts)
	if err == nil {
		var m *Master
		if m, err = register(node.Of(n), value, cfg); err == nil {
			return m, nil
		}
	}
	if cfg.name == "" {
		return nil, fmt.Errorf("register %T: %w", value, err)
	}
	return nil, fmt.Errorf("register %q: %w", cfg.name, err)
}

func register(n *node.Node, value any, cfg registerConfig) (*Master, error) {
	if cfg.epoch > 0 && cfg.name == "" {
		return nil, directory.ErrEpochWithoutName
	}
	src, head, err := firstCopy(value, cfg)
	if err != nil {
		return nil, err
	}
	var identity replication.Identity
	if p, ok := value.(*replication.Playback); ok {
		identity = p.Identity
	}
	driver, err := replication.Of(n).Register(head, cfg.name, cfg.epoch, cfg.Settings, identity)
	if err != nil {
		return nil, err
	}
	m := &Master{driver: driver, source: src, head: head}
	m.warnOfRepeat()
	return m, nil
}

// Version returns the newest version.
func (m *Master) Version() Version { return Version(m.driver.Version()) }

// Ref names the object at its newest version.
func (m *Master) Ref() Ref {
	return Ref{ID: m.driver.Entry.ID, Name: m.driver.Entry.Name, Version: m.Version()}
}

// Commit makes the value's present state the next version, and sends the difference to the replicas.
// Without a change, or with an error, it makes no version and returns the current one.
//
// It waits for a replica that was mapped with [MaxVersions], and for a peer whose queue
// is full for as long as that peer keeps reading. If ctx ends once the version is made,
// Commit succeeds, and that peer gets the version when it has room.
//
// It waits briefly for each [Standby] to have the version. Once a higher [Epoch] is known, it is [ErrSuperseded].
func (m *Master) Commit(ctx context.Context, opts ...CommitOption) (Version, error) {
	v := m.driver.Version()
	cfg, err := configure[commitFunc](opts)
	if err == nil {
		v, err = m.driver.Commit(ctx, cfg.frame, func(out *buffer.Buffer) (bool, error) { return m.diff(out, cfg.focus) })
	}
	if err != nil {
		err = fmt.Errorf("commit %v: %w", m.driver.Entry, err)
	}
	return Version(v), err
}

func (m *Master) diff(out *buffer.Buffer, focus *codec.Focus) (bool, error) {
	m.warnOfPackers()
	if m.merged {
		m.merged = false
		m.head.distrustPacks()
	}
	changed, err := m.head.diff(out, focus)
	m.warnOfRepeat()
	if err != nil || !changed {
		return false, err
	}
	if err := m.driver.Mailbox.Node.Links().Fits(out.Len()); err != nil {
		m.head.distrustPacks()
		return false, err
	}
	return true, nil
}

func (m *Master) warnOfRepeat() {
	if r := m.head.repeat(); r.Type != nil && !m.warnedOfRepeat {
		m.warnedOfRepeat = true
		m.driver.Mailbox.Node.Config().Logger.Warn("a large value is sent once for each pointer to it; object.Graph sends it once",
			"object", m.driver.Entry.Key.String(), "type", r.Type.String(), "bytes", r.Size, "pointers", r.Count)
	}
}

func (m *Master) warnOfPackers() {
	g, ok := m.source.pointer.(*Group)
	if !ok || m.warned {
		return
	}
	if names := g.packers(); names != nil {
		m.warned = true
		m.driver.Mailbox.Node.Config().Logger.Warn("members of an object.Group are compared, so their Pack is never called",
			"object", m.driver.Entry.Key.String(), "members", names)
	}
}

// Close ends the object and frees its name. Replicas get every version that was committed,
// and then ErrMasterGone. It waits for a Commit or Sync that is using the value.
func (m *Master) Close() error {
	m.driver.Close()
	return nil
}
