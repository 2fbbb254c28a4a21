package co_test

import (
	"bytes"
	"context"
	"runtime"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/conntest"
	"github.com/collage/collage/internal/testutil/nettrap"
	"github.com/collage/collage/internal/testutil/race"
	"github.com/collage/collage/internal/transport/poll"
)

func TestWhichLinksMoveToSharedMemory(t *testing.T) {
	if poll.Portable() {
		t.Skip("needs Linux's fast paths")
	}
	secret := co.Config{Secret: conntest.Secret}
	for name, c := range map[string]struct {
		app, tile   co.Config
		flag        []string
		proxy, want bool
	}{
		"plain":           {want: true},
		"secret":          {app: secret, tile: secret, want: true},
		"wildcard":        {app: co.Config{Secret: conntest.Secret, Listen: []string{"tcp://localhost:0"}}, tile: secret, want: true},
		"proxy":           {proxy: true},
		"off at one end":  {app: co.Config{NoSharedMemory: true}},
		"off by the flag": {flag: []string{"-co-no-shared-memory"}},
	} {
		t.Run(name, func(t *testing.T) {
			app, err := startWithFlags(t, c.app)
			if err != nil {
				t.Fatal(err)
			}
			if c.tile.Join = []string{app.Addr()}; c.proxy {
				c.tile.Join[0] = nettrap.New(t, app.Addr()).Addr()
			}
			tile, err := startWithFlags(t, c.tile, c.flag...)
			if err != nil {
				t.Fatal(err)
			}
			toApp, toTile := cotest.Peer(t, tile, app), cotest.Peer(t, app, tile)
			if toApp.SharesMemory() != c.want || toTile.SharesMemory() != c.want || toApp.Addr() != c.tile.Join[0] {
				t.Errorf("in shared memory: %v and %v, at %s", toApp.SharesMemory(), toTile.SharesMemory(), toApp.Addr())
			}
			echo := co.NewCommand[[]byte, []byte]("echo")
			echo.Handle(app, func(_ context.Context, _ *co.Peer, b []byte) ([]byte, error) { return b, nil })
			for i, size := range []int{1, 100 << 10, 3 << 20, 3<<20 + 1} {
				sent := conntest.Pattern(byte(i), size)
				if got, err := echo.Call(t.Context(), toApp, sent); err != nil || !bytes.Equal(got, sent) {
					t.Errorf("%d bytes came back as %d others, %v", size, len(got), err)
				}
			}
		})
	}
}

func TestReusedSlicesAllocateNothingThatGrowsWithThem(t *testing.T) {
	type image struct {
		Colour []byte
		Layers [][]float32
	}
	nodes := cotest.Cluster(t, 2)
	show := co.NewCommand[image, []byte]("show")
	sent := image{conntest.Pattern(1, 2<<20), [][]float32{make([]float32, 1<<19), {7}}}
	show.Handle(nodes[0], func(_ context.Context, _ *co.Peer, got image) ([]byte, error) {
		if !bytes.Equal(got.Colour, sent.Colour) || got.Layers[0][9] != sent.Layers[0][9] || got.Layers[1][0] != 7 {
			t.Error("the image differs")
		}
		clear(got.Colour[1:])
		got.Layers[0][9] = -1
		return got.Colour[:1], nil
	}, co.ReuseSlices())
	var before, after runtime.MemStats
	const frames = 40
	for frame := range 2 * frames {
		if frame == frames {
			runtime.ReadMemStats(&before)
		}
		sent.Colour[0], sent.Layers[0][9] = byte(frame), float32(frame)
		if got, err := show.Call(t.Context(), cotest.Peer(t, nodes[1], nodes[0]), sent); err != nil || got[0] != byte(frame) {
			t.Fatal(got, err)
		}
	}
	runtime.ReadMemStats(&after)
	if each := (after.TotalAlloc - before.TotalAlloc) / frames; each > 1<<20 && !race.Enabled { // its pools drop things at random
		t.Errorf("a frame of 4 MiB allocates %d bytes", each)
	}
}
