//go:build unix

package launch_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/launch"
)

func ExampleRun() {
	err := launch.Run(context.Background(), launch.Job{
		Command: []string{"sh", "-c", `echo "rank $CO_RANK of $CO_SIZE"`},
		N:       2,
		NoJoin:  true, // a shell starts no node
		Stdout:  os.Stdout,
	})
	if err != nil {
		log.Fatal(err)
	}
	// Unordered output:
	// [0] rank 0 of 2
	// [1] rank 1 of 2
}

func ExampleStart() {
	var cfg co.Config // a program would call cfg.RegisterFlags
	node, place, err := launch.Start(context.Background(), cfg)
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	if place.Rank == 0 {
		fmt.Println("leading a job of", place.Size)
	} else {
		fmt.Println("following", place.Root.Name())
	}
	// Output: leading a job of 1
}
