package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/internal/transport/address"
)

// A member is a node that has answered.
type member struct {
	health.Member
	link            connection.Description // the address that worked from here
	unicast, groups []connection.Description
}

func newMember(m health.Member) *member {
	r := &member{Member: m}
	r.link, _ = connection.Parse(m.Peer.Addr())
	// Unlike Stats.Addrs, these have their wildcards replaced as any other node would.
	for _, text := range m.Peer.Addrs() {
		if a, err := connection.Parse(text); err == nil && address.IsGroup(a) {
			r.groups = append(r.groups, a)
		} else if err == nil {
			a.Interface = "" // one of the other host's
			r.unicast = append(r.unicast, a)
		}
	}
	return r
}

func (m *member) lists(group connection.Description) bool {
	return slices.ContainsFunc(m.groups, func(g connection.Description) bool { return sameGroup(g, group) })
}

func sameGroup(a, b connection.Description) bool { return a.Host == b.Host && a.Port == b.Port }

// each runs check for all items at once, so that those that time out do so together, and reports in order.
func each[T any](d *doctor, items []T, check func(d *doctor, item T)) {
	findings := make([][]Finding, len(items))
	var checks sync.WaitGroup
	for i, item := range items {
		own := *d
		own.Found = func(f Finding) { findings[i] = append(findings[i], f) }
		checks.Go(func() { check(&own, item) })
	}
	checks.Wait()
	for _, f := range slices.Concat(findings...) {
		d.Found(f)
	}
}

func (d *doctor) connect(ctx context.Context, n *co.Node, a connection.Description) (*co.Peer, error) {
	ctx, cancel := context.WithTimeout(ctx, d.Patience)
	defer cancel()
	return n.Connect(ctx, a.String())
}

func (d *doctor) checkCluster(ctx context.Context) {
	n, err := d.Start(ctx)
	if err != nil {
		d.fault("settings", err.Error(), "Correct or unset what it names.", "")
		d.groups = nil
		return
	}
	defer n.Close()
	each(d, d.join, func(d *doctor, a connection.Description) {
		if p, err := d.connect(ctx, n, a); err != nil {
			d.Found(d.explainDial(ctx, a, err))
		} else if d.ok("address", "%v is node %q", a, p.Name()); d.Secret != "" {
			d.ok("secret", "node %q has the same", p.Name())
		}
	})
	for _, m := range health.Survey(ctx, n, d.Patience) {
		switch {
		case m.Stats.Labels[cli.ToolLabel] == "doctor": // it takes no connections from other hosts
		case m.Err != nil:
			d.Found(d.explainUnreached(ctx, m))
		default:
			d.members = append(d.members, newMember(m))
		}
	}
	each(d, d.members, func(d *doctor, m *member) {
		d.checkAdvertised(ctx, n, m)
		d.checkPath(ctx, m)
	})
	if len(d.members) > 0 {
		d.checkHealth(ctx, n)
	}
	if i := slices.IndexFunc(d.members, func(m *member) bool { return !onHost(ctx, m.link) }); i >= 0 &&
		len(d.listen) > 0 && !slices.ContainsFunc(d.listen, func(a connection.Description) bool { return !onHost(ctx, a) }) {
		d.fault("address", fmt.Sprintf("--listen has only addresses on this host, which node %q can't reach", d.members[i].Stats.Name), reachable, "")
	}
}

const reachable = "Listen on an address of the cluster's network, or on all of the host's, as in tcp://:4242."

// checkAdvertised dials each address that a node gives out, as one that wants its objects would.
func (d *doctor) checkAdvertised(ctx context.Context, n *co.Node, m *member) {
	here := onHost(ctx, m.link)
	spread := !here || slices.ContainsFunc(m.Stats.Peers, func(p co.PeerStats) bool {
		a, err := connection.Parse(p.Addr)
		return err == nil && a.Host != "" && !onHost(ctx, a)
	})
	var failed []Finding
	worked := 0
	for _, a := range m.unicast {
		if a.Transport == "pipe" || spread && onHost(ctx, a) {
			continue
		}
		p, err := d.connect(ctx, n, a)
		if err == nil && p != m.Peer {
			err = fmt.Errorf("%v leads to node %q", a, p.Name())
		}
		if err == nil {
			worked++
			continue
		}
		f := d.explainDial(ctx, a, err)
		f.Message = fmt.Sprintf("node %q advertises an address that fails from here: %s", m.Stats.Name, f.Message)
		failed = append(failed, f)
	}
	for _, f := range failed {
		if worked > 0 {
			f.Level = Warning
		}
		d.Found(f)
	}
	switch {
	case len(failed) > 0:
	case worked == 0:
		d.fault("address", fmt.Sprintf("node %q advertises only %v, which other hosts can't reach", m.Stats.Name, m.unicast), "On that node: "+reachable, "")
	default:
		d.ok("address", "node %q answers where it advertises: %v", m.Stats.Name, m.unicast)
	}
}
