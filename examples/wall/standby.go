package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/examples/internal/mesh"
	"github.com/collage/collage/object"
)

const electionName = "wall"

// errEnded says that another application has shown the last frame.
var errEnded = errors.New("the wall has ended")

// A standby has copies of all that an application owns.
type standby struct {
	application  // that it becomes
	model        mesh.Mesh
	meshReplica  *object.Replica
	frameReplica *object.Replica
}

// takeOver stands by until this node is elected, and then makes s the application.
// If there is none to take over from, it starts a wall with the model, unless that is nil.
func (s *standby) takeOver(ctx context.Context, node *co.Node, election *elect.Election, model *mesh.Mesh, d *director) (*elect.Term, error) {
	if model == nil {
		// An application without an epoch was not elected, so this node would win against it at once.
		mayLead := func() bool { return s.frameReplica.Epoch() > 0 || !s.frameReplica.HasMaster() }
		if err := s.syncUntil(ctx, node, mayLead); err != nil {
			return nil, err
		}
	}
	term, err := election.StandBy(ctx, func(ctx context.Context) error {
		return s.syncUntil(ctx, node, func() bool { return false })
	})
	if err != nil {
		return nil, err
	}
	if s.frameReplica == nil {
		// This node was elected before it had its copies, and an earlier leader may still be running.
		s.close()
		err = s.mapAll(ctx, node, func(name string) (object.Ref, error) { return object.Find(ctx, node, name) })
		if errors.Is(err, object.ErrNotFound) || errors.Is(err, object.ErrMasterGone) {
			s.close()
			return term, s.register(node, model, d, term.Epoch())
		}
	}
	if err == nil {
		err = s.promote(ctx, node, term.Epoch())
		d.goOnFrom(&s.frame)
	}
	return term, err
}

func (s *standby) mapAll(ctx context.Context, node *co.Node, find func(name string) (object.Ref, error)) error {
	meshRef, err1 := find("mesh")
	swapRef, err2 := find("swap")
	frameRef, err3 := find("frame")
	err := errors.Join(err1, err2, err3)
	if err != nil {
		return err
	}
	if s.meshReplica, err = object.Map(ctx, node, meshRef, &s.model, object.Standby()); err != nil {
		return err
	}
	if s.swap, err = barrier.Map(ctx, node, swapRef, barrier.Standby()); err != nil {
		return err
	}
	if s.frameReplica, err = object.Map(ctx, node, frameRef, &s.frame, object.Standby()); err != nil {
		return err
	}
	fmt.Printf("%s stands by from frame %d\n", node.Name(), s.frame.Number)
	return nil
}

// syncUntil keeps copies of what the application owns, until done reports true, or ctx or the wall ends.
func (s *standby) syncUntil(ctx context.Context, node *co.Node, done func() bool) (err error) {
	if s.frameReplica == nil {
		err = s.mapAll(ctx, node, func(name string) (object.Ref, error) { return object.Named(name), nil })
	}
	for err == nil && !s.frame.Done && !done() {
		select {
		case <-s.frameReplica.Changed():
			_, err = s.frameReplica.Sync(ctx, object.Head)
		case <-s.meshReplica.Changed():
			_, err = s.meshReplica.Sync(ctx, object.Head)
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	if s.frame.Done {
		return errEnded
	}
	return err
}

func (s *standby) promote(ctx context.Context, node *co.Node, epoch uint64) (err error) {
	// The barrier is first, as that is where the old application waits.
	if err = s.swap.Promote(ctx, epoch); err != nil {
		return err
	}
	if s.mesh, err = s.meshReplica.Promote(ctx, epoch); err != nil {
		return err
	}
	if s.frames, err = s.frameReplica.Promote(ctx, epoch); err != nil {
		return err
	}
	if s.frame.Done {
		return errEnded
	}
	fmt.Printf("%s takes over at frame %d, with epoch %d\n", node.Name(), s.frame.Number, epoch)
	s.frame.App, s.frame.Mesh = node.ID(), s.mesh.Ref()
	return nil
}

func (s *standby) close() {
	closeAll(s.meshReplica, s.frameReplica)
	s.application.close()
}

func (a *application) close() {
	closeAll(a.mesh, a.frames)
	closeAll(a.swap)
}

func closeAll[T interface {
	comparable
	io.Closer
}](all ...T) {
	for _, c := range all {
		if c != *new(T) {
			_ = c.Close()
		}
	}
}
