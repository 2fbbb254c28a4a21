package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"unsafe"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
)

const fullHD = 1920 * 1080

// A pixelFlow moves an image for each frame between rank 0 and each of four others. Each is answered before the next.
type pixelFlow struct {
	Inward        bool // to rank 0
	Colour, Depth int  // pixels of four bytes each
	Frames        int
}

type image struct {
	Colour []byte
	Depth  []float32
}

var showImage = co.NewCommand[image, struct{}]("image")

func init() {
	for _, f := range []struct {
		name, about string
		flow        pixelFlow
	}{
		{"tiles", "1080p frames, cut for four tiles", pixelFlow{Colour: fullHD / 4, Frames: 300}},
		{"compositor", "four 1080p colour and depth images to a compositor", pixelFlow{Inward: true, Colour: fullHD, Depth: fullHD, Frames: 40}},
	} {
		for _, route := range []string{"host/", ""} {
			harness.Register(harness.Row{
				Name:  route + "pixels/" + f.name,
				About: f.about + ", beside bare TCP sockets",
				Sides: []harness.Side{f.flow.side("ours", ourPixelRole, route != ""), f.flow.side("bare", barePixelRole, false)},
				Figures: []harness.Figure{
					{Name: "rate", Unit: "frames/s", Beside: []string{"bare"}, AtLeast: 0.8},
					{Name: "allocated", Unit: "kB a frame", AtMost: 20}, // a hundredth of the smallest image
				},
			})
		}
	}
}

type pixelResult struct {
	Start, End int64
	Allocated  uint64
}

func (f pixelFlow) side(name string, role harness.Role[rank[pixelFlow]], shared bool) harness.Side {
	return harness.Side{Name: name, Run: func(t *harness.Trial) (harness.Values, error) {
		f := f
		if t.Quick {
			f.Frames /= 10
		}
		children, err := startRanks(t, role, team{size: 5, shared: shared}, f)
		var results []pixelResult
		for range 2 { // the first warms up
			if err == nil {
				_, err = harness.Gather[bool](children...)
			}
			if err == nil {
				results, err = ask[pixelResult](children...)
			}
		}
		if err != nil {
			return nil, err
		}
		all := results[0]
		for _, r := range results[1:] {
			all = pixelResult{min(all.Start, r.Start), max(all.End, r.End), all.Allocated + r.Allocated}
		}
		return harness.Values{
			"rate": float64(f.Frames) * 1e9 / float64(all.End-all.Start), "allocated": float64(all.Allocated) / 1e3 / float64(f.Frames),
		}, harness.Stop(children...)
	}}
}

func (f pixelFlow) sends(rank int) bool { return f.Inward == (rank > 0) }

func (f pixelFlow) image() image {
	img := image{Colour: random(4*f.Colour, 1), Depth: make([]float32, f.Depth)}
	copy(img.depthBytes(), random(4*f.Depth, 2))
	return img
}

func (img image) depthBytes() []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(img.Depth))), 4*len(img.Depth))
}

// check looks at each frame's number, and at every byte of the last.
func (f pixelFlow) check(got, want image, frame int) error {
	if len(got.Colour) != len(want.Colour) || int(binary.LittleEndian.Uint32(got.Colour)) != frame ||
		frame == f.Frames-1 && (!bytes.Equal(got.Colour[4:], want.Colour[4:]) || !bytes.Equal(got.depthBytes(), want.depthBytes())) {
		return errWrongBytes
	}
	return nil
}

// run does all frames on each of so many links at once, and that twice.
func (f pixelFlow) run(parent *harness.Parent, links int, each func(link, frame int) error) error {
	for range 2 {
		if err := errors.Join(parent.Send(true), parent.Recv(new(string))); err != nil {
			return err
		}
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		start, results := now(), make(chan error)
		for link := range links {
			go func() {
				var err error
				for frame := 0; frame < f.Frames && err == nil; frame++ {
					err = each(link, frame)
				}
				results <- err
			}()
		}
		var err error
		for range links {
			err = errors.Join(err, <-results)
		}
		end := now()
		runtime.ReadMemStats(&after)
		if err = errors.Join(err, parent.Send(pixelResult{start, end, after.TotalAlloc - before.TotalAlloc})); err != nil {
			return err
		}
	}
	return nil
}

var ourPixelRole = nodeRole("pixels", zero[frame, pixelFlow],
	func(ctx context.Context, parent *harness.Parent, r rank[pixelFlow], m *member, _ *frame) error {
		if err := m.enter(ctx); err != nil {
			return err
		}
		f, peers := r.Work, m.node.Peers()
		images, arrived := make([]image, len(peers)), make([]chan error, len(peers))
		counts := make([]int, len(peers))
		for i := range peers {
			images[i], arrived[i] = f.image(), make(chan error, 1)
		}
		showImage.Handle(m.node, func(_ context.Context, from *co.Peer, got image) (struct{}, error) {
			i := slices.Index(peers, from)
			counts[i]++
			arrived[i] <- f.check(got, images[i], (counts[i]-1)%f.Frames)
			return struct{}{}, nil
		}, co.ReuseSlices())
		err := f.run(parent, len(peers), func(link, frame int) error {
			if !f.sends(r.Rank) {
				return <-arrived[link]
			}
			binary.LittleEndian.PutUint32(images[link].Colour, uint32(frame))
			_, err := showImage.Call(ctx, peers[link], images[link])
			return err
		})
		if err == nil {
			<-ctx.Done()
		}
		return err
	})

var barePixelRole = socketRole("bare pixels", func(parent *harness.Parent, r rank[pixelFlow], conns []net.Conn) error {
	f := r.Work
	want, images := f.image(), make([]image, len(conns))
	for i := range images {
		images[i] = f.image()
	}
	return f.run(parent, len(conns), func(link, frame int) error {
		img, conn := images[link], conns[link]
		var answer [1]byte
		if f.sends(r.Rank) {
			binary.LittleEndian.PutUint32(img.Colour, uint32(frame))
			_, wrote := (&net.Buffers{img.Colour, img.depthBytes()}).WriteTo(conn)
			_, err := conn.Read(answer[:])
			return errors.Join(wrote, err)
		}
		_, colour := io.ReadFull(conn, img.Colour)
		_, depth := io.ReadFull(conn, img.depthBytes())
		_, err := conn.Write(answer[:])
		return errors.Join(colour, depth, err, f.check(img, want, frame))
	})
})
