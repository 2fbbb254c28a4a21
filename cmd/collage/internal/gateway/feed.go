package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/collage/collage/cmd/collage/internal/plain"
	"github.com/collage/collage/object"
)

const (
	linger   = 10 * time.Second // spares a client that polls a snapshot each time
	maxViews = 16
	maxEdits = 4 // at once, as each maps the object
)

// A feed is the one replica of an object that all its clients read. It syncs without regard to them.
type feed struct {
	gateway *Gateway
	name    string
	refresh chan chan struct{} // asks for the master's newest, and is answered by a close
	edits   chan struct{}
	asked   chan struct{} // belongs to run

	users  int // guarded by the gateway's mutex, as idle is
	idle   *time.Timer
	cancel context.CancelFunc

	locked  chan struct{} // guards the rest
	replica *object.Replica
	value   *any
	err     error // why there is no value now
	changed chan struct{}
	views   map[string]view // the last of each path
}

// A view is a part of one version, as JSON holds it. Nothing writes to it.
type view struct {
	ref   object.Ref
	value any
	err   error
}

// feed returns that of a name, until release is called.
func (g *Gateway) feed(name string) (f *feed, release func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if f = g.feeds[name]; f == nil {
		ctx, cancel := context.WithCancel(g.ctx)
		f = &feed{
			gateway: g, name: name, cancel: cancel, refresh: make(chan chan struct{}), edits: make(chan struct{}, maxEdits),
			locked: make(chan struct{}, 1), changed: make(chan struct{}), views: map[string]view{},
			err: failf(http.StatusNotFound, "no node within reach has %.100q, or it is still on its way", name),
		}
		f.idle = time.AfterFunc(linger, f.endIfUnused)
		g.feeds[name] = f
		go f.run(ctx)
	}
	f.users++
	return f, func() {
		g.mu.Lock()
		f.users--
		crowded := len(g.feeds) > g.MaxClients
		f.idle.Reset(linger)
		g.mu.Unlock()
		if crowded {
			f.endIfUnused()
		}
	}
}

func (f *feed) endIfUnused() {
	g := f.gateway
	g.mu.Lock()
	defer g.mu.Unlock()
	if f.users == 0 && g.feeds[f.name] == f {
		delete(g.feeds, f.name)
		f.idle.Stop()
		f.cancel()
	}
}

func (f *feed) run(ctx context.Context) {
	for options := []object.MapOption{object.Follow()}; ctx.Err() == nil; {
		err := f.follow(ctx, options)
		if errors.Is(err, object.ErrType) && len(options) == 1 { // a Packer's changes need its type
			options = append(options, object.Latest())
			continue
		}
		f.locked <- struct{}{}
		f.publish(err)
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
		}
	}
}

func (f *feed) follow(ctx context.Context, options []object.MapOption) error {
	value := new(any)
	replica, err := object.Map(ctx, f.gateway.node, object.Named(f.name), value, options...)
	if err != nil {
		return err
	}
	defer replica.Close()
	f.locked <- struct{}{}
	f.replica, f.value = replica, value
	for err == nil {
		if replica.HasMaster() {
			f.publish(nil)
		} else {
			f.publish(failf(http.StatusServiceUnavailable, "the master of %.100q is gone", f.name))
		}
		to := object.Head
		select {
		case <-replica.Changed():
		case f.asked = <-f.refresh:
			to = object.Newest
		case <-ctx.Done():
			return ctx.Err()
		}
		f.locked <- struct{}{}
		err = catchUp(ctx, replica, to)
	}
	<-f.locked
	return err
}

// catchUp does not wait for a next master, as the clients could not be told meanwhile.
func catchUp(ctx context.Context, replica *object.Replica, to object.Version) error {
	for {
		short, cancel := context.WithTimeout(ctx, time.Second)
		_, err := replica.Sync(short, to)
		switch cancel(); {
		case errors.Is(err, object.ErrGone) && to != object.Newest:
			to = object.Newest
		case !errors.Is(err, context.DeadlineExceeded):
			return err
		case !replica.HasMaster():
			return nil
		}
	}
}

// publish wakes the clients, and unlocks the feed.
func (f *feed) publish(err error) {
	f.err = err
	close(f.changed)
	f.changed = make(chan struct{})
	<-f.locked
	if f.asked != nil {
		close(f.asked)
		f.asked = nil
	}
}

// take puts a token into a channel that serves as a lock or a limit. A free place wins over a context that has ended.
func take(ctx context.Context, places chan struct{}) error {
	select {
	case places <- struct{}{}:
		return nil
	default:
	}
	select {
	case places <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// await returns the replica once it has a master.
func (f *feed) await(ctx context.Context) (*object.Replica, error) {
	for {
		if err := take(ctx, f.locked); err != nil {
			return nil, err
		}
		replica, changed, err := f.replica, f.changed, f.err
		if <-f.locked; err == nil {
			return replica, nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return nil, err
		}
	}
}

// awaitNewest returns when the feed has what the master had at the call.
func (f *feed) awaitNewest(ctx context.Context) error {
	if _, err := f.await(ctx); err != nil {
		return err
	}
	done := make(chan struct{})
	for refresh := f.refresh; ; refresh = nil {
		select {
		case refresh <- done:
		case <-done:
			return nil
		case <-ctx.Done():
			return failf(http.StatusGatewayTimeout, "the master of %.100q does not answer", f.name)
		}
	}
}

// view returns a part of the present version, and a channel that closes when that may have changed.
func (f *feed) view(ctx context.Context, path string) (view, <-chan struct{}) {
	if err := take(ctx, f.locked); err != nil {
		return view{err: err}, nil
	}
	defer func() { <-f.locked }()
	if f.err != nil {
		return view{err: f.err}, f.changed
	}
	v, ok := f.views[path]
	if ref := f.replica.Ref(); v.ref != ref {
		if !ok && len(f.views) == maxViews {
			clear(f.views)
		}
		v.ref = ref
		v.value, v.err = f.gateway.convert(*f.value, path)
		f.views[path] = v
	}
	return v, f.changed
}

func (g *Gateway) convert(value any, path string) (any, error) {
	part, err := plain.Pick(value, path)
	if err != nil {
		return nil, failure{err.Error(), http.StatusNotFound}
	}
	if n := plain.Count(part); n > g.MaxItems {
		return nil, failf(http.StatusUnprocessableEntity, "the value has %d items, and --max-items is %d: ask for a part with path", n, g.MaxItems)
	}
	return plain.Convert(part, true)
}
