package doctor

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/transport/group"
	"github.com/collage/collage/internal/transport/secure"
	"github.com/collage/collage/internal/transport/udp"
)

const (
	// hearingTime is how long a node is probed before it counts as deaf.
	hearingTime = 2 * time.Second
	// stallTime is how long a reader may take none of the large datagrams.
	stallTime = time.Second
)

// usualMTUs are tried in turn when the interface's own does not pass.
var usualMTUs = []int{9000, 1500, 1400, 1280, 576}

func (d *doctor) checkGroup(ctx context.Context, g connection.Description) {
	n, err := d.Start(ctx, g.String())
	if errors.Is(err, secure.ErrExposed) {
		d.Found(explain(g, err, false))
		return
	} else if err != nil {
		d.fault("multicast", err.Error(), "Give a group in 239.0.0.0/8 and an interface that is up, as in rsp://239.255.42.43:4243?interface=eth0.", "ip -brief link")
		return
	}
	var listing []*member
	for _, m := range d.members {
		if m.lists(g) {
			listing = append(listing, m)
		} else if !m.IsTool() {
			d.warn("multicast", fmt.Sprintf("node %q does not list %v, and so gets unicast", m.Stats.Name, g), "Add the group to its --listen.", "")
		}
	}
	hearing, deaf := d.probe(ctx, n, listing)
	_ = n.Close()
	if len(listing) == 0 {
		d.warn("multicast", fmt.Sprintf("joined %v, but no node that lists it was reached, so nothing shows that it passes", g),
			"Start this on another host, and give its address with --join:", "collage perf --listen "+quote("tcp://:4242,"+g.String()))
	}
	for _, m := range hearing {
		d.ok("multicast", "node %q hears %v", m.Stats.Name, g)
	}
	for _, m := range deaf {
		where := "its host, this one or the switch"
		if len(hearing) > 0 {
			where = "its host or its switch port, as other nodes are heard"
		}
		d.fault("multicast", fmt.Sprintf("%v does not pass between here and node %q: look at %s", g, m.Stats.Name, where),
			fmt.Sprintf("Let UDP to port %d and IGMP or MLD through the firewalls, name the cluster's interface with ?interface=, "+
				"give a snooping switch a querier, and raise ?ttl= across routers. To see whether the datagrams arrive:", g.Port),
			"tcpdump -ni any host "+quote(g.Host))
	}
	if len(hearing) > 0 {
		d.checkDatagrams(ctx, g, hearing)
	}
}

// probe links n, which is in a group, to the members, and sorts them by whether they answer its probes.
func (d *doctor) probe(ctx context.Context, n *co.Node, members []*member) (hearing, deaf []*member) {
	var linked []*member
	var peers []*co.Peer
	for _, m := range members {
		if p, err := d.connect(ctx, n, m.link); err != nil {
			d.Found(explain(m.link, err, true))
		} else {
			linked, peers = append(linked, m), append(peers, p)
		}
	}
	receivers := func() int { return n.Stats().Groups[0].Peers }
	if eventually(ctx, hearingTime, func() bool { return receivers() == len(linked) }) {
		return linked, nil
	}
	// A node counts its receivers and does not name them, but the count falls as the link to one ends.
	for i, p := range peers {
		before := receivers()
		if _ = p.Close(); receivers() < before {
			hearing = append(hearing, linked[i])
		} else {
			deaf = append(deaf, linked[i])
		}
	}
	return hearing, deaf
}

// checkDatagrams finds the nodes that hear probes, which are small, and would get no data.
func (d *doctor) checkDatagrams(ctx context.Context, g connection.Description, members []*member) {
	mtu, err := groupMTU(g)
	var missed []string
	if err == nil {
		missed, err = d.sendFull(ctx, g, mtu, members)
	}
	if err != nil {
		d.fault("mtu", fmt.Sprintf("could not send full datagrams to %v: %v", g, err), "Check the link for loss, and run this again.", "ip -s link")
		return
	}
	if len(missed) == 0 {
		d.ok("mtu", "datagrams of %d bytes reach each node that hears %v", mtu, g)
		return
	}
	message := fmt.Sprintf("datagrams of %d bytes to %v do not reach %s, though small ones do", mtu, g, strings.Join(missed, ", "))
	for _, smaller := range usualMTUs {
		if smaller >= mtu {
			continue
		}
		if missed, err := d.sendFull(ctx, g, smaller, members); err == nil && len(missed) == 0 {
			d.fault("mtu", fmt.Sprintf("%s, and so do those of %d", message, smaller),
				fmt.Sprintf("%s Or list the group as %v on each node.", sameMTU, withMTU(g, smaller)), "")
			return
		}
	}
	d.fault("mtu", message, "Turn the switch's storm control off for multicast. "+sameMTU, "")
}

// groupMTU is the size of the largest packet that a node sends to g.
func groupMTU(g connection.Description) (int, error) {
	s, err := udp.Open(g)
	if err != nil {
		return 0, err
	}
	const overhead4, overhead6 = 28, 48
	if ip, _ := netip.ParseAddr(g.Host); ip.Is6() {
		return s.MaxDatagram() + overhead6, s.Close()
	}
	return s.MaxDatagram() + overhead4, s.Close()
}

func withMTU(g connection.Description, mtu int) connection.Description {
	options, _ := url.ParseQuery(g.Options) // Parse made them
	options.Set("mtu", strconv.Itoa(mtu))
	g.Options = options.Encode()
	return g
}

// sendFull writes full datagrams as a member of its own, and names the nodes that it had to evict.
func (d *doctor) sendFull(ctx context.Context, g connection.Description, mtu int, members []*member) (missed []string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, d.Patience+hearingTime+stallTime)
	defer cancel()
	var evicted sync.Map
	writer, err := group.Join(ctx, withMTU(g, mtu), group.Config{
		Connection: d.security(), Name: "collage doctor", Patience: stallTime,
		Evicted: func(node uuid.UUID, _ string) { evicted.Store(node, true) },
	})
	if err != nil {
		return nil, err
	}
	// One that it does not know of would never be evicted, and so would pass.
	if eventually(ctx, hearingTime, func() bool { return writer.Stats().Members >= len(members) }) {
		// A node skips a frame that is addressed to nobody.
		size := 4 * mtu
		if _, err = writer.Write(append(wire.AppendHeader(nil, wire.KindProbe, size), make([]byte, size)...)); err == nil {
			err = writer.Flush(ctx)
		}
	} else {
		err = errors.New("some nodes no longer answer in the multicast group")
	}
	_ = writer.Close() // Flush has told what became of the data
	for _, m := range members {
		if _, ok := evicted.Load(m.Stats.ID); ok {
			missed = append(missed, "node "+strconv.Quote(m.Stats.Name))
		}
	}
	return missed, err
}
