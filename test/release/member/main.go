// Member is the application or one of the two tiles of test/release. It is built against each
// release, so it may use only the first one's public API. It fails on the first wrong result.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

const tileCount = 2

// A step runs on the application and on each tile at the same time.
type step struct {
	name string
	app  func(*app)
	tile func(*tile)
}

// The lookups come first, while the tiles have no link to each other.
var steps = []step{
	{"lookups", (*app).lookups, (*tile).lookups},
	{"commands", (*app).commands, (*tile).commands},
	{"commits", (*app).commits, (*tile).commits},
	{"history", (*app).history, (*tile).history},
	{"writable", (*app).writable, (*tile).writable},
	{"packer", (*app).packer, (*tile).packer},
	{"selection", (*app).selection, (*tile).selection},
	{"push", (*app).push, (*tile).push},
	{"object commands", (*app).objectCommands, (*tile).objectCommands},
	{"barrier", (*app).barrier, (*tile).barrier},
	{"tracker", (*app).tracker, (*tile).tracker},
	{"queue", (*app).queue, (*tile).queue},
	{"goodbye", (*app).goodbye, (*tile).goodbye},
}

type member struct {
	ctx  context.Context
	cfg  co.Config
	node *co.Node
	pace *barrier.Barrier
}

type app struct {
	member
	tiles []*co.Peer
}

type tile struct {
	member
	index int
	app   *co.Peer
}

func main() {
	m := member{cfg: co.Config{PeerTimeout: 20 * time.Second}}
	index := flag.Int("tile", -1, "which tile this is; none is the application")
	m.cfg.RegisterFlags(flag.CommandLine)
	flag.Parse()
	log.SetFlags(log.Lshortfile)
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	m.ctx = ctx

	var run func(step)
	if *index < 0 {
		a := startApp(m)
		run = func(s step) { s.app(a) }
	} else {
		t := startTile(m, *index)
		run = func(s step) { s.tile(t) }
	}
	for _, s := range steps {
		log.SetPrefix(s.name + ": ")
		run(s)
		fmt.Println("passed", s.name)
	}
}

func tileName(index int) string { return fmt.Sprint("tile", index) }

func startApp(m member) *app {
	m.cfg.Name = "app"
	m.node = must(co.Start(m.ctx, m.cfg))
	m.pace = must(barrier.New(m.node, 1+tileCount, barrier.Name("pace")))
	fmt.Println("listening on", m.node.Addr())
	m.meet()
	a := &app{member: m}
	for i := range tileCount {
		for _, p := range m.node.Peers() {
			if p.Name() == tileName(i) {
				a.tiles = append(a.tiles, p)
			}
		}
	}
	equal(len(a.tiles), tileCount)
	return a
}

func startTile(m member, index int) *tile {
	m.cfg.Name = tileName(index)
	m.node = must(co.Start(m.ctx, m.cfg))
	t := &tile{index: index, app: m.node.Peers()[0]}
	m.pace = must(barrier.Map(m.ctx, m.node, object.Named("pace")))
	m.meet()
	t.member = m
	return t
}

// meet returns once all three have called it.
func (m *member) meet() { must(m.pace.Enter(m.ctx)) }

// The tiles must not lose the last round to the application's Close, so they leave first.
func (a *app) goodbye() {
	waiting := map[*co.Peer]bool{a.tiles[0]: true, a.tiles[1]: true}
	events := a.node.Events(a.ctx)
	a.meet()
	for e := range events {
		if waiting[e.Peer] && e.Kind != co.Joined {
			equal(e.Kind, co.Left)
			if delete(waiting, e.Peer); len(waiting) == 0 {
				break
			}
		}
	}
	equal(len(waiting), 0)
	check(a.node.Close())
}

func (t *tile) goodbye() {
	t.meet()
	check(t.node.Close())
}

// until polls a figure that has no event.
func (m *member) until(holds func() bool) {
	for !holds() {
		if m.ctx.Err() != nil {
			fail("what it waits for has not happened")
		}
		time.Sleep(time.Millisecond)
	}
}

// noise is the same for a seed in each process, and does not compress.
func noise(seed, size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(seed)}).Read(b) // it never fails
	return b
}
