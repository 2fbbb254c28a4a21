package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/blob"
)

const side, radius = 512, 100

// cluster is the master's part.
func cluster(ctx context.Context, out io.Writer, cfg coproc.Config) error {
	node, err := co.Start(ctx, co.Config{Name: "master"})
	if err != nil {
		return err
	}
	defer node.Close()
	for _, name := range []string{"left", "right", "spare"} {
		cfg.NoProbe = cfg.NoProbe || name == "spare" // as on a machine without a driver
		stop, err := startWorker(ctx, node, name, cfg)
		if err != nil {
			return err
		}
		defer stop()
	}

	var image blob.Blob[float32] // the master needs no device
	master, err := object.Register(node, &image, object.Name("image"))
	if err != nil {
		return err
	}
	datum, bright := disc()
	if err := image.Load(&blob.Transformer{Scale: 1.0 / 255}, datum); err != nil {
		return err
	}
	version, err := master.Commit(ctx)
	if err != nil {
		return err
	}
	fmt.Fprintf(out, "The master commits version %d of an image of %v, with %d bright pixels.\n", version, image.Shape(), bright)

	for _, v := range plan(ctx, out, node) {
		for _, rejection := range v.Rejected {
			fmt.Fprintf(out, "%s: can't run %v\n", v.Peer.Name(), rejection)
		}
		if v.Best == nil {
			continue
		}
		r, err := process.Call(ctx, v.Peer, job{Image: master.Ref(), Device: v.Usage.Request(), Level: 0.5})
		if err != nil {
			return err
		}
		fmt.Fprintf(out, "%s: runs %s on %s, uploads %d bytes and finds %d bright pixels\n",
			v.Peer.Name(), v.Best.Name, r.Device, r.Uploaded, r.Bright)
		if r.Bright != bright {
			return fmt.Errorf("%s found %d bright pixels, and there are %d", v.Peer.Name(), r.Bright, bright)
		}
	}
	return ctx.Err()
}

// plan prefers devices, and settles for host memory only if no node has one.
func plan(ctx context.Context, out io.Writer, node *co.Node) []coproc.Verdict {
	app := coproc.App{
		Versions: []coproc.Version{{Name: "cuda", Class: "cuda"}, {Name: "opencl", Class: "opencl"}},
		Classes:  []coproc.Class{coproc.Spec{Name: "opencl", Kind: coproc.OpenCL}.Class()},
	}
	verdicts := app.Plan(ctx, node)
	if !slices.ContainsFunc(verdicts, func(v coproc.Verdict) bool { return v.Best != nil }) {
		fmt.Fprintln(out, "No node has a suitable device, so the plan falls back to the host device.")
		verdicts = coproc.App{Versions: []coproc.Version{{Name: "plain"}}}.Plan(ctx, node)
	}
	slices.SortFunc(verdicts, func(a, b coproc.Verdict) int { return strings.Compare(a.Peer.Name(), b.Peer.Name()) })
	return verdicts
}

// disc draws a bright disc on a dark ground, and counts its pixels.
func disc() (d blob.Datum, bright int) {
	d = blob.Datum{Channels: 1, Height: side, Width: side, Bytes: make([]byte, side*side)}
	for i := range d.Bytes {
		x, y := i%side-side/2, i/side-side/2
		if d.Bytes[i] = 40; x*x+y*y <= radius*radius {
			d.Bytes[i] = 220
			bright++
		}
	}
	return d, bright
}
