package object_test

import (
	"bytes"
	"context"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func randomPixels(seed byte, n int) []byte {
	p := make([]byte, n)
	fill(p, int(seed))
	return p
}

// flatPixels has runs of 64 equal bytes, so it shrinks about tenfold.
func flatPixels(seed byte, n int) []byte {
	p := make([]byte, 0, n)
	for _, shade := range randomPixels(seed, n/64) {
		p = append(p, bytes.Repeat([]byte{shade}, 64)...)
	}
	return p
}

func TestASlowLinkGetsCompressedBytes(t *testing.T) {
	const size = 2 << 20
	// The queue holds one message, so a byte that is counted wrongly stops the next.
	cfg := co.Config{Limits: co.Limits{Queue: 1 << 20}}
	app := start(t, cfg)
	tile, proxy := behind(t, app, cfg)
	proxy.Throttle(4e6)
	sent, got := frame{Pixels: flatPixels(0, size)}, frame{}
	m := register(t, app, &sent)
	r := mapped(t, tile, m.Ref(), &got)
	if proxy.Down() > size/3 || !bytes.Equal(got.Pixels, sent.Pixels) {
		t.Fatalf("the snapshot differs, or its %d bytes took %d", size, proxy.Down())
	}
	for i, step := range []struct {
		pixels      []byte
		least, most int64
	}{
		{flatPixels(1, size), 0, size / 3},
		{randomPixels(2, size), size, size + size/500},
		{flatPixels(3, size), 0, size / 2}, // the first block may go before the next sample
	} {
		before := proxy.Down()
		sent.Pixels = step.pixels
		v := commit(t, m)
		syncs(t, r, v, v)
		if n := proxy.Down() - before; n < step.least || n > step.most || !bytes.Equal(got.Pixels, sent.Pixels) {
			t.Errorf("commit %d differs, or its %d bytes took %d", i, size, n)
		}
	}
}

func TestCommandsAreCompressedBothWays(t *testing.T) {
	echo := co.NewCommand[[]byte, []byte]("echo")
	server := start(t, co.Config{})
	echo.Handle(server, func(_ context.Context, _ *co.Peer, p []byte) ([]byte, error) { return p, nil })
	client, proxy := behind(t, server, co.Config{})
	proxy.Throttle(4e6)
	sent := flatPixels(1, 2<<20)
	got, err := echo.Call(bounded(t), client.Peers()[0], sent)
	if most := int64(len(sent) / 3); err != nil || !bytes.Equal(got, sent) || proxy.Up() > most || proxy.Down() > most {
		t.Errorf("%v; %d bytes took %d there, and %d back", err, len(sent), proxy.Up(), proxy.Down())
	}
}

func TestAGroupGetsCompressedBytes(t *testing.T) {
	const size = 1 << 20 // on the wire, too little to show that the group is fast
	w := newWall(t, co.Config{}, 3)
	var sent frame
	m := register(t, w.app, &sent)
	got := make([]frame, 2) // the third tile has to skip the blocks
	replicas := []*object.Replica{mapped(t, w.tiles[0], m.Ref(), &got[0]), mapped(t, w.tiles[1], m.Ref(), &got[1])}
	sent.Pixels = flatPixels(1, size)
	v := commit(t, m)
	for i, r := range replicas {
		if syncs(t, r, v, v); !bytes.Equal(got[i].Pixels, sent.Pixels) {
			t.Errorf("replica %d differs", i)
		}
	}
	w.wentOutOnce(t, size/20)
	if g := w.app.Stats().Groups[0]; g.BytesSent > size*2/3 || g.Peers != 3 {
		t.Errorf("after a commit of %d bytes: %+v", size, g)
	}
}
