package discovery

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/collage/collage/internal/transport/mdns"
	"github.com/collage/collage/internal/transport/netif"
)

// A duty is what to do on a link. It starts afresh when its key, or the link, changes.
type duty struct {
	key string
	run func(context.Context, *mdns.Conn) // nil for nothing
}

// A linkSet keeps a duty running on each link, as links come and go.
type linkSet struct {
	cfg     Config
	plan    func(mdns.Link) (duty, error)
	running map[string]func() // stops a duty, and waits for it
}

// usable returns the links of now. An interface that is named and not ready is left out.
func (c Config) usable() ([]mdns.Link, error) {
	links, err := mdns.Links(c.Interfaces)
	if _, late := errors.AsType[netif.NotReady](err); late {
		err = nil
	}
	return links, err
}

// start runs the duties. A link that was not asked for by name may fail, as long as another works.
func (s *linkSet) start(ctx context.Context) error {
	s.running = map[string]func(){}
	if _, err := s.cfg.usable(); err != nil {
		return err
	}
	if err := s.update(ctx); err != nil && (len(s.cfg.Interfaces) > 0 || len(s.running) == 0) {
		s.stop()
		return err
	}
	return nil
}

// follow returns when ctx has ended, and the duties too.
func (s *linkSet) follow(ctx context.Context, also func() string) {
	netif.Follow(ctx, also, func() error { return s.update(ctx) })
	s.stop()
}

func (s *linkSet) update(ctx context.Context) (failure error) {
	links, _ := mdns.Links(s.cfg.Interfaces) // one that has gone may come back
	keys, duties := make([]string, len(links)), map[string]duty{}
	for i, l := range links {
		d, err := s.plan(l)
		if failure = errors.Join(failure, err); err == nil && d.run != nil {
			keys[i] = fmt.Sprint(l.Index, l.IP, l.Flags&net.FlagRunning, d.key)
			duties[keys[i]] = d
		}
	}
	for key, stop := range s.running {
		if duties[key].run == nil {
			stop()
			delete(s.running, key)
		}
	}
	for i, key := range keys {
		if key == "" || s.running[key] != nil {
			continue
		}
		conn, err := mdns.Open(links[i])
		if failure = errors.Join(failure, err); err != nil {
			continue
		}
		ctx, cancel := context.WithCancel(ctx)
		done := make(chan struct{})
		go func() {
			defer close(done)
			defer conn.Close()
			duties[key].run(ctx, conn)
		}()
		s.running[key] = func() { cancel(); <-done }
	}
	return failure
}

func (s *linkSet) stop() {
	for _, stop := range s.running {
		stop()
	}
}
