package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	_ "github.com/collage/collage/co/launch/pmix" // for Open MPI 5
	"github.com/collage/collage/internal/flagtext"
	_ "github.com/collage/collage/rdma" // for rdma:// addresses
)

// patience bounds each wait for tiles at the end of a run.
const patience = 3 * time.Second

func main() {
	log.SetFlags(0)
	log.SetPrefix("wall: ")
	o, err := parseOptions(os.Args[1:])
	switch {
	case errors.Is(err, flag.ErrHelp):
		return
	case err != nil:
	case o.role == "tile":
		log.SetPrefix(fmt.Sprintf("wall: tile %d: ", o.tile))
		err = runTile(o)
	case o.role == "all" && o.standby:
		err = runWithStandby(o)
	default:
		err = runApplication(o)
	}
	if err != nil {
		log.Fatal(flagtext.Reword(err.Error(), flagtext.Program))
	}
}

// tell prints a line.
func tell(format string, args ...any) { fmt.Printf(format+"\n", args...) }

// interrupted returns a context that ends at the first Ctrl-C. A second one ends the process.
func interrupted() context.Context {
	ctx, restore := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, restore)
	return ctx
}
