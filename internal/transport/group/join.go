package group

import (
	"cmp"
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/netif"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/transport/rsp"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/transport/udp"
)

// Config describes a member.
type Config struct {
	Connection connection.Config
	// Tag is who this member is, as announced to the others. It is random if zero.
	Tag uuid.UUID
	// Name is for the others' errors and stats. The default is the host's name and the process id.
	Name string
	// Patience is how long a reader may be silent, or make no progress while data is
	// outstanding, before it is evicted. The default is 5 s. While no data waits for it,
	// a member may be silent for 100 ms for each of the others, up to 4 s.
	Patience time.Duration
	// Linger bounds the flush in Close. The default is a little more than it takes to evict a reader.
	Linger time.Duration
	// Evicted hears of each such reader. It is called without locks, and must not block.
	Evicted func(tag uuid.UUID, name string)
	// Barred hears why an evicted reader is not let in again, once until it has been. By default that is logged.
	// It is called like Evicted.
	Barred func(tag uuid.UUID, name string, cause error)
}

// Join returns once the members of the group at d know this one. ctx bounds the joining only.
func Join(ctx context.Context, d connection.Description, cfg Config) (*Group, error) {
	g, err := open(d, cfg)
	if err == nil {
		g.mu.Lock()
		err = g.wait(ctx, g.closing, nil, func() bool { return g.member.Joined() || g.sendErr != nil })
		err = cmp.Or(err, g.sendErr)
		g.mu.Unlock()
		if err == nil {
			return g, nil
		}
		_ = g.Close()
	}
	return nil, fmt.Errorf("joining %v: %w", d, err)
}

// secretKey applies the rules of security. The key is nil for plaintext.
func secretKey(d connection.Description, c connection.Config) ([]byte, error) {
	switch err := cmp.Or(secure.Check(c.Secret, c.TLS), netif.CheckPorts(c.Ports.First, c.Ports.Last)); {
	case c.TLS != nil && c.Secret == "":
		return nil, errors.New("TLS cannot protect a multicast group: use a Secret")
	case err != nil:
		return nil, err
	case c.Secret != "":
		return secure.Derive(c.Secret, "rsp", 32)
	case c.Insecure:
		return nil, nil
	}
	local, err := udp.OnLoopback(d)
	if err == nil && !local {
		err = fmt.Errorf("the multicast group is not on the loopback interface: %w", secure.ErrExposed)
	}
	return nil, err
}

func open(d connection.Description, cfg Config) (*Group, error) {
	key, err := secretKey(d, cfg.Connection)
	if err != nil {
		return nil, err
	}
	if cfg.Tag == uuid.Nil {
		cfg.Tag = uuid.New()
	}
	if cfg.Name == "" {
		host, _ := os.Hostname()
		cfg.Name = fmt.Sprintf("%s/%d", host, os.Getpid())
	}
	cfg.Patience = cmp.Or(cfg.Patience, 5*time.Second)
	socket, err := udp.OpenWithin(d, cfg.Connection.Ports)
	if err != nil {
		return nil, err
	}
	var seed [32]byte
	crand.Read(seed[:])
	random := rand.New(rand.NewChaCha8(seed))
	member, err := rsp.New(poll.Now(), rsp.Config{
		Rand: random, Group: groupName(socket.Description()), Key: key, Tag: cfg.Tag, Name: cfg.Name,
		Datagram: min(socket.MaxDatagram(), rsp.MaxDatagram), Buffer: socket.Buffer(),
		Bandwidth: d.Bandwidth, Patience: cfg.Patience,
		// Even two members that drew the same id, and so the same key, then share no nonce.
		FirstNumber: random.Uint64(),
	})
	if err != nil {
		_ = socket.Close()
		return nil, err
	}
	g := &Group{
		cfg: cfg, address: socket.Description(), socket: socket, member: member, streams: map[*rsp.Stream]*Stream{},
		turn: make(chan struct{}, 1), kick: make(chan struct{}, 1), timer: time.NewTimer(0),
		closing: make(chan struct{}), stopped: make(chan struct{}),
	}
	g.close = sync.OnceValue(g.leave)
	following, stop := context.WithCancel(context.Background())
	g.stopFollowing = stop
	g.running.Go(func() { g.receive(socket) })
	g.running.Go(g.pump)
	if !socket.Loopback() {
		g.running.Go(func() { netif.Follow(following, nil, g.rejoin) })
	}
	return g, nil
}

// rejoin gives the member a new socket if its interface has been made anew or has changed.
// To the others, the time without one was loss.
func (g *Group) rejoin() error {
	g.mu.Lock()
	unused := g.socket
	g.mu.Unlock()
	if !unused.Outdated() {
		return nil
	}
	socket, err := udp.Open(g.address)
	if err != nil {
		return err
	}
	g.mu.Lock()
	if g.cause == nil {
		g.socket, g.sendErr = socket, nil
		g.member.SetDatagram(socket.MaxDatagram())
		g.running.Go(func() { g.receive(socket) })
	} else {
		unused = socket
	}
	g.mu.Unlock()
	return unused.Close()
}

// groupName is the same for all members, however each spelt the address.
func groupName(d connection.Description) string {
	if ip, err := netip.ParseAddr(d.Host); err == nil {
		d.Host = ip.Unmap().WithZone("").String()
	}
	return net.JoinHostPort(d.Host, fmt.Sprint(d.Port))
}
