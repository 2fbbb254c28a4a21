// Blob computes on the best device of this host: CUDA, else OpenCL, else host memory.
//
// It adds two small blobs, first from a datum and then from a slice. Then a master commits an image,
// and the nodes that the plan accepts lease a device, map the image and process it there.
// The nodes are in one process here, and the calls are the same on many hosts.
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/object/blob"
)

func main() {
	noDriver := flag.Bool("no-driver", false, "leave CUDA and OpenCL unloaded, and compute in host memory")
	timeout := flag.Duration("timeout", time.Minute, "give up after this long, as when another program holds the devices")
	if flag.Parse(); flag.NArg() > 0 {
		fmt.Fprintf(os.Stderr, "blob: unexpected argument %q; -help lists the flags\n", flag.Arg(0))
		os.Exit(2)
	}
	ctx, cancel := context.WithTimeout(context.Background(), *timeout)
	err := run(ctx, os.Stdout, coproc.Config{NoProbe: *noDriver})
	if cancel(); err != nil {
		fmt.Fprintln(os.Stderr, "blob:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, out io.Writer, cfg coproc.Config) error {
	if err := sums(ctx, out, cfg); err != nil {
		return err
	}
	fmt.Fprintln(out)
	return cluster(ctx, out, cfg)
}

func sums(ctx context.Context, out io.Writer, cfg coproc.Config) error {
	host, err := coproc.Open(cfg)
	if err != nil {
		return err
	}
	defer host.Close()
	report, err := host.Report()
	if err != nil {
		return err
	}
	var request coproc.Request
	if len(report.Devices) == 0 {
		fmt.Fprintln(out, "No CUDA or OpenCL device, so the host device stands in.")
		request.Kind = coproc.HostMemory
	}
	return onDevice(ctx, host, request, func(c *blob.Context) error {
		fmt.Fprintln(out, "Device:", c)
		err := double(out, c, "From a datum", func(b *blob.Blob[float32]) error {
			return b.Load(&blob.Transformer{}, blob.Datum{Channels: 1, Height: 1, Width: 3, Bytes: []byte{1, 2, 3}})
		})
		if err != nil {
			return err
		}
		return double(out, c, "From a slice", func(b *blob.Blob[float32]) error {
			return b.Data().Set([]float32{1, 2, 3})
		})
	})
}

// onDevice holds a lease and a context while work runs.
func onDevice(ctx context.Context, host *coproc.Host, request coproc.Request, work func(*blob.Context) error) error {
	lease, err := host.Acquire(ctx, request)
	if err != nil {
		return err
	}
	defer lease.Release()
	c, err := blob.Open(lease)
	if err != nil {
		return err
	}
	defer c.Close() // and with it, its blobs
	return work(c)
}

// double adds a blob to itself on the device.
func double(out io.Writer, c *blob.Context, title string, fill func(*blob.Blob[float32]) error) error {
	b, err := blob.New[float32](c, 1, 1, 1, 3)
	if err != nil {
		return err
	}
	if err := fill(b); err != nil {
		return err
	}
	if err := c.Add(b.Data(), b.Data(), b.Diff()); err != nil {
		return err
	}
	values, err := b.Data().Values() // still current on the host
	if err != nil {
		return err
	}
	sum, err := b.Diff().Values()
	if err == nil {
		fmt.Fprintf(out, "%s: %v + %v = %v\n", title, values, values, sum)
	}
	return err
}
