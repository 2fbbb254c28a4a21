package attach_test

import (
	"context"
	"errors"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/attach"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/directory"
)

type client struct{ lost []uint64 }

func (c *client) MasterLost(number uint64, _ error) { c.lost = append(c.lost, number) }

func TestAClientThatIsBoundAnewHearsOnlyOfItsNewMaster(t *testing.T) {
	nodes := cotest.Cluster(t, 3)
	first, second := node.PeerOf(cotest.Peer(t, nodes[0], nodes[1])), node.PeerOf(cotest.Peer(t, nodes[0], nodes[2]))
	var table attach.Table[*client]
	var a attach.Attachment
	c := new(client)
	if err := table.Bind(&a, c, directory.Found{Peer: first}); err != nil {
		t.Fatal(err)
	}
	old := a.Address
	if err := table.Bind(&a, c, directory.Found{Peer: second}); err != nil {
		t.Fatal(err)
	}
	for at, want := range map[attach.Address]bool{old: false, a.Address: true, {Peer: first, Number: a.Number}: false} {
		if _, got := table.Get(at); got != want {
			t.Errorf("a message from %v for number %d reaches it: %v", at.Peer, at.Number, got)
		}
	}
	first.Close()
	table.PeerGone(first)
	if err := table.Bind(&a, c, directory.Found{Peer: first}); !attach.IsGone(err) || a.Peer != second || len(c.lost) > 0 {
		t.Fatalf("binding to a node that has gone gave %v, and it has lost %v", err, c.lost)
	}
	second.Close()
	if table.PeerGone(second); len(c.lost) != 1 || c.lost[0] != a.Number {
		t.Errorf("it has lost %v, and its number is %d", c.lost, a.Number)
	}
	if clients := table.Close(); len(clients) != 1 || !errors.Is(table.Bind(&a, c, directory.Found{Peer: second}), fault.ErrClosed) {
		t.Errorf("a closed table returned %d clients, or takes more", len(clients))
	}
}

func TestOnlyANameOutlivesItsMaster(t *testing.T) {
	open := func(ctx context.Context, n *co.Node, target attach.Target, onJoin func()) (joins int, err error) {
		_, err = attach.Open(ctx, node.Of(n), directory.Queue, []attach.Target{target}, func([]directory.Found) (int, error) {
			if joins++; joins < 3 {
				onJoin()
				return 0, attach.ErrMasterClosed
			}
			return 0, nil
		})
		return joins, err
	}
	n := cotest.Cluster(t, 1)[0]
	dir := directory.Of(node.Of(n))
	entry := dir.NewEntry(directory.Queue, "work")
	if err := dir.Publish(entry, nil, 0); err != nil {
		t.Fatal(err)
	}
	byName := directory.Key{Name: "work"}
	for target, want := range map[attach.Target]int{{Key: byName}: 3, {Key: byName, Numbered: true}: 1, {Key: entry.Key}: 1} {
		if joins, err := open(t.Context(), n, target, func() {}); joins != want || attach.IsGone(err) != (want == 1) {
			t.Errorf("%+v: %d joins, and %v", target, joins, err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	if _, err := open(ctx, n, attach.Target{Key: byName}, cancel); !errors.Is(err, fault.ErrNotFound) || !errors.Is(err, context.Canceled) {
		t.Errorf("giving up is %v", err)
	}
}
