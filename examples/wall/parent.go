package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/examples/internal/child"
)

// runWithStandby starts two applications and the tiles, and outlives either application.
// Its own node is only where they meet. It returns once the wall or both applications have ended.
func runWithStandby(o *options) error {
	stopped := interrupted()
	cfg := o.node
	cfg.Name = "parent"
	node, err := co.Start(stopped, cfg)
	if err != nil {
		return err
	}
	defer node.Close()
	stop, err := o.operate.Start(node, tell)
	defer stop()
	if err != nil {
		return err
	}
	common := append(child.NodeArgs(o.flags, node.Addr(), "multicast", "voters", "out"), "-child")
	if o.serve {
		// Both serve the page at one address, so a browser finds whichever leads.
		page, err := newPageServer(o, true)
		if err != nil {
			return err
		}
		_ = page.listener.Close()
		common = append(common, "-http", net.JoinHostPort(page.host, page.port))
	}
	first := []string{"-role", "app", "-standby", "-co-name", o.node.Name}
	for _, name := range wallFlags {
		if f := o.flags.Lookup(name); f.Value.String() != f.DefValue || name == "frames" && o.limit == 0 {
			first = append(first, "-"+name+"="+f.Value.String())
		}
	}

	applications, ended := child.NewSet(), make(chan error, 2)
	defer applications.Stop()
	for _, c := range []struct {
		name string
		args []string
	}{{o.node.Name, first}, {"standby", []string{"-role", "standby"}}} {
		name, args := c.name, c.args
		applications.Start(slices.Concat(args, common), o.node.Secret, func(pid int) {
			fmt.Printf("%s is process %d\n", name, pid)
			if process, err := os.FindProcess(pid); err == nil {
				context.AfterFunc(stopped, func() { _ = process.Signal(syscall.SIGTERM) })
			}
		}, func(err error) {
			if err != nil {
				err = fmt.Errorf("%s ended (%w); start it again like this%s: %s", name, err, o.secretHint(), commandLine(slices.Concat(args, common)))
			}
			ended <- err
		})
	}
	tiles := startTiles(o, node.Addr(), func(err error) { log.Print(err) })
	defer tiles.Stop()

	if err = <-ended; err != nil {
		// One that gives up has said why, and the other would do no better.
		if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() == 1 {
			return fmt.Errorf("an application has ended (%w)", errors.Unwrap(err))
		}
		log.Print(err)
	}

	// The other may be frozen, so it gets only a while once the wall has ended.
	over, end := context.WithCancel(stopped)
	go func() { tiles.Wait(); end() }()
	context.AfterFunc(over, func() { time.AfterFunc(o.grace+2*patience, func() { ended <- nil }) })
	return <-ended
}
