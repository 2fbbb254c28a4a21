package record

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/recfile"
	"github.com/collage/collage/internal/wait"
	"github.com/collage/collage/object"
)

var (
	// ErrCutShort comes in place of the end of a file whose recorder was killed or had no room. All before it has been played.
	ErrCutShort = recfile.ErrCutShort
	// ErrDamaged is matched by the error that says where a file is not as it was written.
	ErrDamaged = recfile.ErrDamaged
)

// maxLate is how far a Player hurries to make up for lost time.
const maxLate = 100 * time.Millisecond

// PlayConfig says how a recording is served.
type PlayConfig struct {
	// From is the version of the first object to start at, or the next that was recorded. The default is the beginning.
	From object.Version
	// Name replaces that of the first object, which is then a new object with an ID of its own.
	Name string
	// Keep and Epoch are as [object.Keep] and [object.Epoch].
	Keep  int
	Epoch uint64
}

// A Player is the master of a recording's objects. They have their recorded names, IDs and versions, so references
// between them hold. It keeps one copy of each, and is for one goroutine.
type Player struct {
	cfg     PlayConfig
	file    *recfile.Reader
	next    recfile.Record // read, and not yet played
	end     error          // takes the place of next
	time    time.Duration  // of the last that was played
	objects []*played
	barrier Barrier

	node *co.Node // nil before Serve
	swap *swap    // nil without a barrier
}

// Open reads a recording or a saved object, up to the version to start at.
func Open(r io.Reader, cfg PlayConfig) (*Player, error) {
	file, err := recfile.NewReader(r)
	if err != nil {
		return nil, err
	}
	p := &Player{cfg: cfg, file: file}
	if err := p.seek(); err != nil {
		file.Close()
		return nil, err
	}
	return p, nil
}

func (p *Player) seek() error {
	p.read()
	for p.end == nil && (p.next.Object >= len(p.objects) || p.objects[0].ref.Version < p.cfg.From) {
		if err := p.play(context.Background()); err != nil {
			return err
		}
	}
	switch ended := errors.Is(p.end, io.EOF); {
	case len(p.objects) == 0 && ended:
		return errors.New("the file holds no object")
	case len(p.objects) == 0:
		return p.end
	case p.objects[0].ref.Version >= p.cfg.From:
		return nil
	case ended:
		return fmt.Errorf("%w: the recording ends at version %d", object.ErrGone, p.objects[0].ref.Version)
	}
	return p.failure()
}

// read moves on to the next snapshot or change.
func (p *Player) read() {
	for {
		if p.next, p.end = p.file.Next(); p.next.Kind == recfile.Barrier {
			p.barrier = Barrier{p.next.Name, p.next.Height, p.next.Grace}
		} else if p.next.Kind != recfile.Start {
			return
		}
	}
}

// Refs names the objects at the versions that have been reached.
func (p *Player) Refs() []object.Ref {
	refs := make([]object.Ref, len(p.objects))
	for i, o := range p.objects {
		refs[i] = o.ref
	}
	return refs
}

// Barrier returns the barrier that was recorded, or the zero value.
func (p *Player) Barrier() Barrier { return p.barrier }

// Time is how far into the recording the last version was.
func (p *Player) Time() time.Duration { return p.time }

// Serve registers the objects and the barrier on n, until Close.
func (p *Player) Serve(n *co.Node) (err error) {
	if p.node != nil {
		return errors.New("the recording is being served already")
	}
	p.node = n
	if p.barrier.Name != "" {
		p.swap, err = newSwap(n, p.barrier, p.cfg.Epoch)
	}
	for _, o := range slices.Backward(p.objects) { // the first may refer to the others
		if err == nil {
			err = o.register(n, p.cfg)
		}
	}
	return err
}

// WaitForReplicas waits until the first object has that many replicas. Call it before playing, so that they miss
// no version.
func (p *Player) WaitForReplicas(ctx context.Context, replicas int) error {
	for p.node != nil {
		list, err := object.List(ctx, p.node)
		i := slices.IndexFunc(list, func(info object.Info) bool { return info.Ref.ID == p.objects[0].ref.ID })
		if i >= 0 && len(list[i].Replicas) > 0 && p.swap != nil {
			p.swap.used = true // they are about to map it
		}
		if i >= 0 && len(list[i].Replicas) >= replicas {
			return nil
		}
		if err = cmp.Or(err, wait.Sleep(ctx, 20*time.Millisecond)); err != nil {
			return err
		}
	}
	return errNotServed
}

var errNotServed = errors.New("the recording is not being served")

// Step plays up to the first object's next version at once. At the end of the recording it returns io.EOF.
func (p *Player) Step(ctx context.Context) error {
	for stepped := false; !stepped; {
		if err := p.ready(ctx); err != nil {
			return err
		}
		stepped = p.next.Object == 0
		if err := p.play(ctx); err != nil {
			return err
		}
	}
	p.swap.show(ctx, p.objects[0].master)
	return nil
}

// Play plays the rest. At a speed of 1 it keeps the recorded pace, and at 0 it does not pause.
func (p *Player) Play(ctx context.Context, speed float64) error {
	if !(speed >= 0) {
		return fmt.Errorf("the speed must be 0 or more, not %v", speed)
	}
	for due := time.Now(); ; {
		if err := p.ready(ctx); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if time.Since(due) > maxLate {
			due = time.Now()
		}
		if speed > 0 {
			due = due.Add(time.Duration(min(float64(p.next.Time-p.time)/speed, 1<<62)))
		}
		if err := cmp.Or(wait.Sleep(ctx, time.Until(due)), ctx.Err()); err != nil {
			return err
		}
		if err := p.play(ctx); err != nil {
			return err
		}
	}
}

// ready returns once the next record may be played, or with the reason why there is none.
// Tiles may need the other objects' records to draw a frame, so only the next frame waits for its swap.
func (p *Player) ready(ctx context.Context) error {
	if p.node == nil {
		return errNotServed
	}
	p.swap.show(ctx, p.objects[0].master)
	if p.end != nil || p.next.Object == 0 {
		if err := p.swap.await(ctx); err != nil {
			return err
		}
	}
	return p.failure()
}

func (p *Player) failure() error {
	if p.end == nil || errors.Is(p.end, io.EOF) {
		return p.end
	}
	return fmt.Errorf("after %v, %v into the recording: %w", p.objects[0].label(), p.time.Round(time.Millisecond), p.end)
}

func (p *Player) play(ctx context.Context) error {
	r := p.next
	if r.Object == 0 && r.Kind == recfile.Snapshot && p.cfg.Name != "" {
		r.Name, r.ID = p.cfg.Name, object.ID{}
	}
	if r.Object == len(p.objects) && r.Kind == recfile.Snapshot {
		p.objects = append(p.objects, new(played))
	} else if r.Object >= len(p.objects) {
		return p.file.Damaged(fmt.Errorf("object %d has had no snapshot", r.Object))
	}
	o := p.objects[r.Object]
	err := o.take(ctx, r)
	if bad, ok := errors.AsType[badRecord](err); ok {
		p.end = p.file.Damaged(bad.error)
		return p.end
	}
	if err == nil && o.master == nil && p.node != nil {
		err = o.register(p.node, p.cfg)
	}
	if err == nil {
		p.time = r.Time
		p.read()
	}
	return err
}

// Close ends the objects and the barrier. It leaves the node and the file open.
func (p *Player) Close() error {
	p.swap.close()
	for _, o := range p.objects {
		o.close()
	}
	p.file.Close()
	p.node, p.swap = nil, nil
	return nil
}
