package main

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
)

const (
	failoverTiles       = 4
	failoverPeerTimeout = 5 * time.Second // the default
)

// A fault is what happens to the application on host 1.
type fault func(*harness.Trial, *harness.Child) error

func kill(_ *harness.Trial, app *harness.Child) error   { return app.Signal(os.Kill) }
func freeze(_ *harness.Trial, app *harness.Child) error { return app.Signal(harness.Freeze) }
func resign(_ *harness.Trial, app *harness.Child) error { return app.Send("resign") }
func pullCable(t *harness.Trial, _ *harness.Child) error {
	return t.Start("ip", "link", "set", "p1", "down").Wait()
}

func init() {
	silence := float64(failoverPeerTimeout.Milliseconds()) + 500
	for _, r := range []struct {
		name, about string
		fault       fault
		side        int
		gap         float64
	}{
		{"kill", "is killed", kill, 128, 250},
		{"freeze", "is frozen", freeze, 128, silence},
		{"cable", "has its cable pulled", pullCable, 128, silence},
		{"resign", "hands over", resign, 128, 50},
		{"scene", "of a 256 MiB scene is killed", kill, 8192, 250},
	} {
		harness.Register(harness.Row{
			Name:   "failover/" + r.name,
			About:  "the longest gap between frames at 4 tiles when the application " + r.about,
			Netlab: []string{"--hosts", fmt.Sprint(2 + failoverTiles)},
			Sides: []harness.Side{{Name: "ours", Run: func(t *harness.Trial) (harness.Values, error) {
				return runFailover(t, r.side, r.fault)
			}}},
			Figures: []harness.Figure{{Name: "gap", Unit: "ms", AtMost: r.gap}, {Name: "received", Unit: "kB", AtMost: 1000}},
		})
	}
}

func runFailover(t *harness.Trial, side int, f fault) (harness.Values, error) {
	if err := t.Start("ip", "link", "set", "p1", "up").Wait(); err != nil { // runs share the lab
		return nil, err
	}
	var all []*harness.Child
	for host := 1; host <= 2+failoverTiles; host++ {
		role := failoverTile
		if host <= 2 {
			role = failoverApp
		}
		all = append(all, role.StartOn(t, host, failoverHost{host, side}))
	}
	app, tiles := all[0], all[2:]
	for _, word := range []string{"mapped", "in step"} {
		if err := tell(word, all...); err != nil {
			return nil, err
		}
		if _, err := harness.Gather[bool](all...); err != nil {
			return nil, err
		}
	}
	if err := f(t, app); err != nil {
		return nil, err
	}
	logs, err := harness.Gather[tileLog](tiles...)
	if err != nil {
		return nil, err
	}
	app.Kill()
	values, err := judgeFailover(side, logs)
	return values, errors.Join(err, harness.Stop(all[1:]...))
}

// judgeFailover compares each swap with this process's own picture of that frame.
func judgeFailover(side int, logs []tileLog) (harness.Values, error) {
	values, own := harness.Values{}, newTexture(side)
	for i := range logs[0].Swaps {
		own.paint()
		for tile, log := range logs {
			if len(log.Swaps) != len(logs[0].Swaps) || log.Swaps[i].Frame != own.Frame {
				return nil, fmt.Errorf("tile %d has skipped or repeated frame %d", tile, own.Frame)
			}
			if !slices.Equal(log.Swaps[i].Pixels, own.draw(tile)) {
				return nil, fmt.Errorf("tile %d has drawn frame %d wrongly", tile, own.Frame)
			}
		}
	}
	for tile, log := range logs {
		// A frame that the old application made and the standby showed counts as part of the gap.
		first := slices.IndexFunc(log.Swaps, func(s swap) bool { return s.Host == 2 })
		last := slices.IndexFunc(log.Swaps, func(s swap) bool { return s.Epoch != log.Swaps[0].Epoch || s.Host == 2 }) - 1
		if first < 0 || last < 0 || log.Checksum != own.checksum() {
			return nil, fmt.Errorf("tile %d had frames from only one application, or its scene differs at the end", tile)
		}
		values["gap"] = max(values["gap"], float64(log.Swaps[first].Time-log.Swaps[last].Time)/1e6)
		values["received"] = max(values["received"], float64(log.Received)/1e3)
	}
	return values, nil
}
