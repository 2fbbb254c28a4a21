package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/connection"
	_ "github.com/collage/collage/rdma"
)

const rdmaTransfer transfer = 160 << 20

func init() {
	registerRDMA("rdma/default", "")
	registerRDMA("rdma/ring", "?ring=8MiB")
}

func registerRDMA(name, options string) {
	sides := []harness.Side{{Name: "ours", Run: func(t *harness.Trial) (harness.Values, error) { return ourRDMAStream(t, options) }}}
	var peers []string
	for _, w := range []writeBW{{16 << 10, 1}, {64 << 10, 1}, {1 << 20, 1}, {1 << 20, 2}} {
		name := fmt.Sprintf("ib_write_bw -s %d -q %d", w.message, w.pairs)
		sides = append(sides, harness.Side{Name: name, Needs: []string{"ib_write_bw", "rdma"}, Run: w.run})
		peers = append(peers, name)
	}
	harness.Register(harness.Row{
		Name:    name,
		About:   "a stream over rdma://" + options + " on Soft-RoCE in a virtual machine, beside ib_write_bw",
		RDMA:    true,
		Sides:   sides,
		Figures: []harness.Figure{{Name: "rate", Unit: "MB/s", Beside: peers, AtLeast: 0.7}},
		Timeout: 2 * time.Minute,
	})
}

// ourRDMAStream times a transfer from the first Write to the reader's last byte.
func ourRDMAStream(t *harness.Trial, options string) (harness.Values, error) {
	size := rdmaTransfer.size(t)
	reader := rdmaReader.Start(t, rdmaEnd{"rdma://" + net.JoinHostPort(harness.RDMAHost(), "0") + options, size})
	var address string
	if err := reader.Recv(&address); err != nil {
		return nil, err
	}
	writer := rdmaWriter.Start(t, rdmaEnd{address, size})
	times, err := harness.Gather[int64](writer, reader)
	if err != nil {
		return nil, err
	}
	return harness.Values{"rate": megabytesPerSecond(size, times[1]-times[0])}, harness.Stop(writer, reader)
}

type rdmaEnd struct {
	Address string
	Size    int64
}

var rdmaReader = harness.NewRole("rdma reader", func(ctx context.Context, parent *harness.Parent, end rdmaEnd) error {
	twoPeriods()
	l, err := connection.Listen(ctx, end.Address, connection.Config{Insecure: true})
	if err != nil {
		return err
	}
	defer l.Close()
	if err := parent.Send(l.Description().String()); err != nil {
		return err
	}
	c, err := l.Accept(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	if err := readPattern(c, end.Size); err != nil {
		return err
	}
	return parent.Finish(now())
})

var rdmaWriter = harness.NewRole("rdma writer", func(ctx context.Context, parent *harness.Parent, end rdmaEnd) error {
	twoPeriods()
	c, err := connection.Dial(ctx, end.Address, connection.Config{Insecure: true})
	if err != nil {
		return err
	}
	defer c.Close()
	start := now()
	if err := writePattern(c, end.Size); err != nil {
		return err
	}
	return parent.Finish(start)
})

// writeBW is one setting of perftest's ib_write_bw.
type writeBW struct {
	message int64 // bytes
	pairs   int64 // queue pairs
}

const writeBWPort = "18515"

var writeBWListens = regexp.MustCompile(`state LISTEN .*:` + writeBWPort + `\b`)

var errNoRate = errors.New("no rate")

// run tries again where perftest's calibration of its clock has failed, as it does in a busy guest.
func (w writeBW) run(t *harness.Trial) (values harness.Values, err error) {
	for range 4 {
		if values, err = w.try(t); !errors.Is(err, errNoRate) {
			break
		}
	}
	return values, err
}

func (w writeBW) try(t *harness.Trial) (harness.Values, error) {
	command := strings.Fields(fmt.Sprintf("ib_write_bw -R -F -N --output=bandwidth -p %s -s %d -q %d -n %d",
		writeBWPort, w.message, w.pairs, rdmaTransfer.size(t)/w.message/w.pairs))
	server := t.Start(command...)
	// It prints nothing once it listens, and its client tries only once.
	if !eventually(t.Context(), 30*time.Second, func() bool {
		ids, _ := t.Start("rdma", "resource", "show", "cm_id").Output() // an error ends the trial
		return writeBWListens.Match(ids)
	}) {
		return nil, errors.New("the server does not listen")
	}
	out, err := t.Start(append(command, harness.RDMAHost())...).Output()
	if err != nil {
		return nil, err
	}
	mebibytes, err := strconv.ParseFloat(strings.TrimSpace(string(out)), 64)
	if err != nil || mebibytes <= 0 {
		return nil, errors.Join(fmt.Errorf("the client printed %q, and %w", out, errNoRate), server.Wait())
	}
	return harness.Values{"rate": mebibytes * (1 << 20) / 1e6}, server.Wait()
}
