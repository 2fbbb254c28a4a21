package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/collage/collage/bench/internal/harness"
)

const natsPeer = "NATS"

// nats is the frame loop on core NATS, which keeps and acknowledges nothing: rank 0 publishes
// the frame, takes an entry from each of the others, and publishes the release.
func (l loop) nats() harness.Side {
	return harness.Side{Name: natsPeer, Needs: []string{"nats-server"}, Run: func(t *harness.Trial) (harness.Values, error) {
		l := l.sized(t)
		server := t.Start("nats-server", "--addr", "127.0.0.1", "--port", "-1", "--ports_file_dir", t.Dir)
		defer server.Kill()
		var ports struct{ Nats []string }
		listens := eventually(t.Context(), 10*time.Second, func() bool {
			files, _ := filepath.Glob(filepath.Join(t.Dir, "*.ports"))
			if len(files) == 0 {
				return false
			}
			data, err := os.ReadFile(files[0])
			return err == nil && json.Unmarshal(data, &ports) == nil && len(ports.Nats) > 0
		})
		if !listens {
			return nil, fmt.Errorf("nats-server wrote no ports file into %s", t.Dir)
		}
		if _, err := runRanks[bool](t, natsRole, team{size: l.Processes}, natsLoop{l, ports.Nats[0]}); err != nil {
			return nil, err
		}
		return l.values()
	}}
}

type natsLoop struct {
	Loop   loop
	Server string
}

var natsRole = harness.NewRole("nats", func(ctx context.Context, parent *harness.Parent, r rank[natsLoop]) error {
	conn, err := nats.Connect(r.Work.Server, nats.NoEcho(), nats.NoReconnect())
	if err != nil {
		return err
	}
	defer conn.Close()
	hears, says := "down", "up"
	if r.Rank == 0 {
		hears, says = says, hears
	}
	inbox := make(chan *nats.Msg, 2*r.Of) // the client's cheapest way to deliver
	if _, err := conn.ChanSubscribe(hears, inbox); err != nil {
		return err
	}
	if err := conn.Flush(); err != nil {
		return err
	}
	receive := func(size, number int) error {
		select {
		case msg := <-inbox:
			if len(msg.Data) != size {
				return fmt.Errorf("got %d bytes in place of %d", len(msg.Data), size)
			}
			return checkStamp(msg.Data, number)
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	enter := func() error {
		if r.Rank > 0 {
			if err := conn.Publish(says, nil); err != nil {
				return err
			}
			return receive(0, 0)
		}
		for range r.Of - 1 {
			if err := receive(0, 0); err != nil {
				return err
			}
		}
		return conn.Publish(says, nil)
	}
	if r.Rank == 0 {
		if err := parent.Send(r.Work.Server); err != nil {
			return err
		}
	}
	if err := enter(); err != nil { // all have subscribed
		return err
	}
	data := make([]byte, frameBytes)
	err = r.Work.Loop.run(r.Rank, func(number int) (err error) {
		if r.Rank == 0 {
			stamp(data, number)
			err = conn.Publish(says, data)
		} else {
			err = receive(frameBytes, number)
		}
		if err != nil {
			return err
		}
		return enter()
	})
	if err != nil {
		return err
	}
	return parent.Finish(true)
})
