package blob_test

import (
	"context"
	"fmt"
	"log"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/blob"
)

func ok(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](v T, err error) T {
	ok(err)
	return v
}

func Example() {
	host := must(coproc.Open(coproc.Config{NoProbe: true}))
	defer host.Close()
	// For a GPU, drop NoProbe and ask for coproc.GPU.
	lease := must(host.TryAcquire(coproc.Request{Kind: coproc.HostMemory}))
	defer lease.Release()
	c := must(blob.Open(lease))
	defer c.Close()

	b := must(blob.New[float32](c, 3))
	ok(b.Data().Set([]float32{1, 2, 3}))
	ok(c.Scale(b.Data(), 10))
	ok(c.AddScalar(b.Data(), 1))
	fmt.Println(must(b.Data().Values()))
	fmt.Printf("%+v\n", c.Transfers())
	// Output:
	// [11 21 31]
	// {Uploads:1 Downloads:1 BytesUploaded:12 BytesDownloaded:12}
}

func Example_distributed() {
	ctx := context.Background()
	app := must(co.Start(ctx, co.Config{}))
	defer app.Close()
	var image blob.Blob[float32] // a master needs no device
	ok(image.Reshape(512, 512))
	master := must(object.Register(app, &image, object.Name("image")))

	node := must(co.Start(ctx, co.Config{Join: []string{app.Addr()}}))
	defer node.Close()
	host := must(coproc.Open(coproc.Config{NoProbe: true}))
	defer host.Close()
	c := must(blob.Open(must(host.TryAcquire(coproc.Request{Kind: coproc.HostMemory}))))
	defer c.Close()
	seen := must(blob.New[float32](c))
	replica := must(object.Map(ctx, node, object.Named("image"), seen))
	ok(seen.Data().Upload())
	whole := c.Transfers().BytesUploaded

	ok(image.Data().Edit(1000, 1003, func(v []float32) { copy(v, []float32{1, 2, 3}) }))
	must(replica.Sync(ctx, must(master.Commit(ctx))))
	ok(seen.Data().Upload())
	fmt.Println(seen.Shape(), whole, "bytes, then", c.Transfers().BytesUploaded-whole)
	// Output: [512 512] 1048576 bytes, then 12
}

func ExampleTransform() {
	datum := blob.Datum{Channels: 1, Height: 2, Width: 4, Bytes: []byte{
		0, 10, 20, 30,
		40, 50, 60, 70,
	}}
	transformer := blob.Transformer{Crop: 2, Mean: []float64{10}, Scale: 0.1, Mirror: true}
	fmt.Println(must(blob.Transform[float32](&transformer, datum)))
	// Output: [1 0 5 4]
}
