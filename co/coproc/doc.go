// Package coproc finds a host's GPUs, tells peers of them, decides which version of an application
// each node can run, and leases devices so that two programs stay off one card.
//
// A node that has devices:
//
//	host, err := coproc.Open(coproc.Config{})
//	err = host.Serve(node)
//	lease, err := host.Acquire(ctx, coproc.Request{Kind: coproc.GPU})
//	defer lease.Release()
//
// A planner on any node:
//
//	app := coproc.App{Versions: []coproc.Version{{Name: "fast", Class: "cuda"}, {Name: "plain"}}}
//	for _, verdict := range app.Plan(ctx, node) {
//		fmt.Println(verdict.Peer.Name(), verdict.Best, verdict.Rejected)
//	}
//
// The drivers are loaded at run time, so a program that imports this package links the C library.
package coproc

import (
	"errors"

	"github.com/collage/collage/internal/gpu/lease"
)

// These match with errors.Is, also where the devices are a peer's.
var (
	// ErrNoDevice means that the host lacks the devices, so that waiting would not help.
	ErrNoDevice = errors.New("no such device")
	// ErrBusy means that the devices exist, and too few are free.
	ErrBusy = lease.ErrBusy
	// ErrNotServed means that a peer has not called [Host.Serve], or has closed its Host.
	ErrNotServed = errors.New("node does not report its devices")

	// The reasons for a version's rejection, besides ErrNoDevice and ErrNotServed.
	ErrCapability   = errors.New("unsuitable compute capability")
	ErrDriver       = errors.New("driver is too old")
	ErrMemory       = errors.New("too little memory")
	ErrTooSlow      = errors.New("device is too slow")
	ErrUnknownClass = errors.New("unknown plan class")
)
