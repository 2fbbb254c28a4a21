package main

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
	"github.com/collage/collage/co/elect"
	"github.com/collage/collage/object"
)

// A texture is a square of pixels, of which each frame paints one row of a quarter. A tile shows one quarter.
type texture struct {
	Frame, Host int // Host has made the frame
	Side        int
	Pixels      []byte
}

const pictureSide = 16

func newTexture(side int) *texture { return &texture{Side: side, Pixels: random(4*side*side, 1)} }

// offset is that of a pixel of a tile's picture.
func (t *texture) offset(tile, x, y int) int {
	step := t.Side / 2 / pictureSide
	return 4 * ((tile/2*pictureSide+y)*step*t.Side + (tile%2*pictureSide+x)*step)
}

// paint makes the next frame, which differs in a tile's picture, and says what it has changed.
func (t *texture) paint() []object.CommitOption {
	t.Frame++
	at := t.offset(t.Frame%failoverTiles, t.Frame%13, t.Frame%pictureSide)
	stamp(t.Pixels[at:at+16], t.Frame)
	return []object.CommitOption{object.Only("Frame", "Host"), object.OnlyRange("Pixels", at, at+16)}
}

func (t *texture) draw(tile int) (pixels []byte) {
	for i := range pictureSide * pictureSide {
		pixels = append(pixels, t.Pixels[t.offset(tile, i%pictureSide, i/pictureSide):][:4]...)
	}
	return pixels
}

func (t *texture) checksum() uint32 { return crc32.ChecksumIEEE(t.Pixels) }

// A failoverHost is the application on host 1, its standby on 2, or a tile. The first three vote.
type failoverHost struct{ Host, Side int }

func (h failoverHost) start(ctx context.Context) (*co.Node, *elect.Election, error) {
	address := func(host int) string { return "tcp://" + harness.HostIP(host) + ":4242" }
	cfg := co.Config{Name: fmt.Sprint("h", h.Host), Listen: []string{address(h.Host)}, Insecure: true, PeerTimeout: failoverPeerTimeout}
	for host := 1; host < min(h.Host, 3); host++ {
		cfg.Join = append(cfg.Join, address(host))
	}
	node, err := co.Start(ctx, cfg)
	if err != nil || h.Host > 3 {
		return node, nil, err
	}
	election, err := elect.Join(ctx, node, "wall", "h1", "h2", "h3")
	return node, election, err
}

// answer waits for the parent's next word, and answers it.
func answer(parent *harness.Parent) error {
	if err := parent.Recv(new(string)); err != nil {
		return err
	}
	return parent.Send(true)
}

var failoverApp = harness.NewRole("failover app", func(ctx context.Context, parent *harness.Parent, h failoverHost) error {
	node, election, err := h.start(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	s := &show{value: new(texture)}
	if h.Host == 1 {
		err = s.begin(ctx, parent, node, election, h.Side)
	} else {
		err = s.takeOver(ctx, parent, node, election)
	}
	for due := time.Now(); err == nil; {
		if _, err = s.swap.Show(ctx, s.master); err != nil {
			break
		}
		if due = due.Add(frameTime); time.Until(due) < 0 {
			due = time.Now()
		}
		time.Sleep(time.Until(due))
		s.value.Host = h.Host
		_, err = s.master.Commit(ctx, s.value.paint()...)
	}
	if h.Host == 1 && errors.Is(err, object.ErrSuperseded) {
		<-ctx.Done()
		return nil
	}
	return err
})

// A show is what an application owns.
type show struct {
	value  *texture
	master *object.Master
	swap   *barrier.Barrier
}

func (s *show) begin(ctx context.Context, parent *harness.Parent, node *co.Node, election *elect.Election, side int) error {
	s.value = newTexture(side)
	s.value.Host = 1
	s.value.paint()
	term, err := election.Lead(ctx)
	if err != nil {
		return err
	}
	if s.master, err = object.Register(node, s.value, object.Name("scene"), object.Epoch(term.Epoch())); err != nil {
		return err
	}
	s.swap, err = barrier.New(node, failoverTiles+1, barrier.Name("swap"), barrier.Elastic(time.Minute), barrier.Epoch(term.Epoch()))
	if err = errors.Join(err, answer(parent), answer(parent)); err != nil {
		return err
	}
	go func() {
		if parent.Recv(new(string)) == nil {
			_ = term.Resign(ctx) // if it fails, no tile gets the standby's frames
		}
	}()
	return nil
}

func (s *show) takeOver(ctx context.Context, parent *harness.Parent, node *co.Node, election *elect.Election) error {
	replica, err := object.Map(ctx, node, object.Named("scene"), s.value, object.Standby())
	if err != nil {
		return err
	}
	if s.swap, err = barrier.Map(ctx, node, object.Named("swap"), barrier.Standby()); err != nil {
		return err
	}
	if err := errors.Join(answer(parent), answer(parent)); err != nil {
		return err
	}
	term, err := election.StandBy(ctx, func(ctx context.Context) (err error) {
		for err == nil {
			_, err = replica.Sync(ctx, object.Next)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := s.swap.Promote(ctx, term.Epoch()); err != nil {
		return err
	}
	s.master, err = replica.Promote(ctx, term.Epoch())
	return err
}

// A swap is a frame that a tile has shown, in a round of the barrier with that epoch.
type swap struct {
	Frame, Host int
	Epoch       uint64
	Time        int64
	Pixels      []byte
}

type tileLog struct {
	Swaps    []swap
	Received int64 // by its host, from before the fault
	Checksum uint32
}

var failoverTile = harness.NewRole("failover tile", func(ctx context.Context, parent *harness.Parent, h failoverHost) error {
	node, _, err := h.start(ctx)
	if err != nil {
		return err
	}
	defer node.Close()
	var value texture
	replica, err := object.Map(ctx, node, object.Named("scene"), &value, object.Follow())
	if err != nil {
		return err
	}
	rounds, err := barrier.Map(ctx, node, object.Named("swap"), barrier.Follow())
	if err = errors.Join(err, answer(parent)); err != nil {
		return err
	}
	var log tileLog
	var before int64
	frames := barrier.NewFrameLock(rounds, replica)
	for after := 0; err == nil && after < lastCalm && frames.Next(ctx); {
		pixels := value.draw(h.Host - 3)
		if _, ok := frames.Swap(ctx); !ok {
			continue
		}
		log.Swaps = append(log.Swaps, swap{value.Frame, value.Host, rounds.Epoch(), now(), pixels})
		if value.Host == 2 {
			after++
		} else if len(log.Swaps) == lastCalm {
			before, err = hostReceived()
			err = errors.Join(err, answer(parent))
		}
	}
	received, failed := hostReceived()
	if err = errors.Join(err, failed, frames.Err()); err != nil {
		return err
	}
	log.Received, log.Checksum = received-before, value.checksum()
	return parent.Finish(log)
})

// hostReceived is the count of bytes that have come in through eth0.
func hostReceived() (int64, error) {
	table, err := os.ReadFile("/proc/self/net/dev")
	_, row, _ := strings.Cut(string(table), "eth0:")
	if fields := strings.Fields(row); len(fields) > 0 {
		return strconv.ParseInt(fields[0], 10, 64)
	}
	return 0, errors.Join(err, errors.New("the host has no eth0"))
}
