package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/collage/collage/connection"
)

// children are the tile processes that the application started.
type children struct {
	kill    context.CancelFunc
	running sync.WaitGroup
}

// startTiles starts this program again for each tile. It calls failed for each
// one that ends badly before stop.
func startTiles(o *options, address string, failed func(error)) (*children, error) {
	if inProcess(address) {
		return startInProcess(o, address, failed), nil
	}
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	ctx, kill := context.WithCancel(context.Background())
	c := &children{kill: kill}
	for i := range o.layout.tiles() {
		cmd := exec.CommandContext(ctx, program, childArgs(o, i, address)...)
		cmd.Env, cmd.Stderr, cmd.SysProcAttr = childEnv(o), os.Stderr, childAttributes()
		c.running.Go(func() {
			// Linux signals a child when the thread that started it ends, so keep that thread.
			runtime.LockOSThread()
			_, err := cmd.StdinPipe() // never written: see dependOnParent
			if err == nil {
				err = cmd.Start()
			}
			if err == nil {
				fmt.Printf("tile %d is process %d\n", i, cmd.Process.Pid)
				err = cmd.Wait()
			}
			if err != nil && ctx.Err() == nil {
				failed(fmt.Errorf("tile %d ended (%w); start one with: wall -role tile -tile %d -co-join %s", i, err, i, address))
			}
		})
	}
	return c, nil
}

func inProcess(address string) bool {
	d, err := connection.Parse(address)
	return err == nil && d.Transport == "pipe"
}

// startInProcess runs the tiles as goroutines, since no other process can reach a pipe.
func startInProcess(o *options, address string, failed func(error)) *children {
	ctx, kill := context.WithCancel(context.Background())
	c := &children{kill: kill}
	for i := range o.layout.tiles() {
		cfg := o.node
		cfg.Name, cfg.Join, cfg.Listen = "", []string{address}, []string{fmt.Sprintf("pipe://wall-tile-%d", i)}
		if o.multicast != "" {
			cfg.Listen = append(cfg.Listen, o.multicast)
		}
		c.running.Go(func() {
			if err := runTileNode(ctx, cfg, i); err != nil {
				failed(fmt.Errorf("tile %d ended: %w", i, err))
			}
		})
	}
	return c
}

// stop ends the tiles that are left, frozen ones too. They hold nothing that needs saving.
func (c *children) stop() {
	c.kill()
	c.running.Wait()
}

// ownSettings are the node settings that a child must not take from its parent.
var ownSettings = []string{"co-listen", "co-join", "co-name", "co-secret", "co-secret-file"}

func childArgs(o *options, tile int, address string) []string {
	args := []string{"-role", "tile", "-child", "-tile", strconv.Itoa(tile), "-co-join", address}
	o.flags.Visit(func(f *flag.Flag) {
		if f.Name == "multicast" || strings.HasPrefix(f.Name, "co-") && !slices.Contains(ownSettings, f.Name) {
			args = append(args, "-"+f.Name+"="+f.Value.String())
		}
	})
	return args
}

// childEnv carries the secret, since anyone on the host can read a command line.
func childEnv(o *options) []string {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return slices.Contains(ownSettings, strings.ReplaceAll(strings.ToLower(name), "_", "-"))
	})
	if o.node.Secret != "" {
		env = append(env, "CO_SECRET="+o.node.Secret)
	}
	return env
}

// dependOnParent ends this process when standard input closes, which the system
// sees to however the parent ends. Ctrl-C is left to the parent, which needs
// its tiles for one more frame.
func dependOnParent() {
	signal.Ignore(os.Interrupt)
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		os.Exit(0)
	}()
}
