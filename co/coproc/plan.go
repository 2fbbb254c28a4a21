package coproc

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/collage/collage/co"
)

// An App is the versions of an application, and the classes that they name.
type App struct {
	Versions []Version
	Classes  []Class // besides "cuda", which one of that name replaces
}

// A Version is one build of an application. Without a Class it runs on one CPU of any host.
type Version struct {
	Name  string `json:"name"`
	Class string `json:"class,omitempty"`
}

// A Verdict is what one host can run.
type Verdict struct {
	Peer     *co.Peer // nil from Judge
	Best     *Version // the accepted one with the most FLOPS, the earlier of equals; nil if all were rejected
	Usage    Usage    // of Best
	Rejected []Rejection
}

// A Rejection is why a host can't run a version.
type Rejection struct {
	Version Version
	Reason  error
}

func (r Rejection) String() string { return fmt.Sprintf("%s: %v", r.Version.Name, r.Reason) }

// Judge gives the verdict on one report.
func (a App) Judge(r Report) Verdict { return a.judge(r, nil) }

// Plan asks all of n's peers for their reports at once, and gives a verdict on each, in the order of
// Peers. A peer that has none to give has every version rejected with the cause: ErrNotServed,
// co.ErrPeerLost or ctx's error. The classes run on the caller's goroutine.
func (a App) Plan(ctx context.Context, n *co.Node) []Verdict {
	peers := n.Peers()
	reports, errs := make([]Report, len(peers)), make([]error, len(peers))
	var asking sync.WaitGroup
	for i, p := range peers {
		asking.Go(func() { reports[i], errs[i] = ReportOf(ctx, p) })
	}
	asking.Wait()
	verdicts := make([]Verdict, len(peers))
	for i, p := range peers {
		verdicts[i] = a.judge(reports[i], errs[i])
		verdicts[i].Peer = p
	}
	return verdicts
}

func (a App) judge(r Report, failure error) (v Verdict) {
	for _, version := range a.Versions {
		usage, err := Usage{}, failure
		if err == nil {
			usage, err = a.usage(version.Class, r)
		}
		if err != nil {
			v.Rejected = append(v.Rejected, Rejection{version, err})
		} else if v.Best == nil || usage.FLOPS > v.Usage.FLOPS {
			v.Best, v.Usage = &version, usage
		}
	}
	return v
}

func (a App) usage(class string, r Report) (Usage, error) {
	classes := slices.Concat(a.Classes, []Class{CUDAClass("177", 256<<20), {Plan: oneCPU}})
	i := slices.IndexFunc(classes, func(c Class) bool { return c.Name == class })
	switch {
	case i < 0:
		return Usage{}, fmt.Errorf("%w %q", ErrUnknownClass, class)
	case classes[i].Plan == nil:
		return Usage{}, fmt.Errorf("plan class %q has no Plan function", class)
	}
	return classes[i].Plan(r)
}
