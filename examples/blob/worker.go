package main

import (
	"context"
	_ "embed"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/blob"
)

type job struct {
	Image  object.Ref
	Device coproc.Request
	Level  float32 // above which a pixel is bright
}

type result struct {
	Device   string
	Uploaded int64
	Bright   int
}

var process = co.NewCommand[job, result]("blob.process")

//go:embed threshold.ptx
var thresholdPTX string

// threshold is one kernel for the three kinds of device.
var threshold = blob.Source{
	Name: "threshold",
	PTX:  thresholdPTX,
	OpenCL: `kernel void threshold(global const float *source, global float *result, float level, uint count) {
		size_t i = get_global_id(0);
		if (i < count) result[i] = source[i] > level ? 1.0f : 0.0f;
	}`,
	Host: func(_ int, args []any) error {
		source, result, level := args[0].([]float32), args[1].([]float32), args[2].(float32)
		for i, x := range source {
			if result[i] = 0; x > level {
				result[i] = 1
			}
		}
		return nil
	},
}

// startWorker starts a node that reports its devices to the master, and takes jobs.
func startWorker(ctx context.Context, master *co.Node, name string, cfg coproc.Config) (stop func(), err error) {
	host, err := coproc.Open(cfg)
	if err != nil {
		return nil, err
	}
	node, err := co.Start(ctx, co.Config{Name: name})
	if err != nil {
		_ = host.Close()
		return nil, err
	}
	stop = func() { _, _ = node.Close(), host.Close() }
	process.Handle(node, func(ctx context.Context, _ *co.Peer, j job) (r result, err error) {
		err = onDevice(ctx, host, j.Device, func(c *blob.Context) error {
			r.Bright, err = countBright(ctx, node, c, j)
			r.Device, r.Uploaded = c.String(), c.Transfers().BytesUploaded
			return err
		})
		return r, err
	})
	if err = host.Serve(node); err == nil {
		_, err = master.Connect(ctx, node.Addr())
	}
	if err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func countBright(ctx context.Context, node *co.Node, c *blob.Context, j job) (bright int, err error) {
	image, err := blob.New[float32](c)
	if err != nil {
		return 0, err
	}
	replica, err := object.Map(ctx, node, j.Image, image)
	if err != nil {
		return 0, err
	}
	defer replica.Close()
	kernel, err := c.Compile(threshold)
	if err != nil {
		return 0, err
	}
	// A replica's data is for reading, but its diff is this node's own.
	err = c.Launch(kernel, image.Len(), blob.ReadOnly(image.Data()), image.Diff(), j.Level, uint32(image.Len()))
	if err != nil {
		return 0, err
	}
	mask, err := image.Diff().Values()
	for _, x := range mask {
		bright += int(x)
	}
	return bright, err
}
