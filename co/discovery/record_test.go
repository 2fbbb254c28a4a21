package discovery

import (
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/transport/mdns"
)

func TestAddressesSuitTheLink(t *testing.T) {
	listening := []string{"unix:///run/a", "pipe://a", "tcp://127.0.0.1:1", "quic://[::]:2", "rsp://239.255.0.1:3", "tcp://[::ffff:127.0.0.1]:4", "tcp://name:5"}
	eth := mdns.Link{Interface: net.Interface{Name: "eth0"}, IP: netip.MustParseAddr("192.0.2.1")}
	if got, port := addressesOn(eth, listening); !slices.Equal(got, []string{"quic://192.0.2.1:2"}) || port != 2 {
		t.Errorf("announced %v, port %d", got, port)
	}
	text, _ := Node{Cluster: "c", ID: uuid.New(), Addrs: listening}.text()
	if n, ok := readNode(text, false); ok {
		t.Errorf("another host made this one dial %v", n.Addrs)
	}
	if n, ok := readNode(text, true); !ok || len(n.Addrs) != 2 {
		t.Errorf("on loopback, read %v", n.Addrs)
	}
}

func TestTableIsBoundedAndExpires(t *testing.T) {
	table, now := newTable("c"), time.Unix(1, 0)
	var last Node
	for range maxClaims + 50 {
		last, now = Node{Cluster: "c", ID: uuid.New(), Addrs: []string{"tcp://127.0.0.1:1"}}, now.Add(time.Millisecond)
		text, _ := last.text()
		table.hear(now, mdns.Record{Text: text, Lifetime: mdns.Lifetime}, true)
	}
	if len(table.claims) != maxClaims {
		t.Errorf("%d claims", len(table.claims))
	}
	table.expire(now.Add(mdns.Lifetime - 1))
	if got := (&Browser{table: table}).Nodes(); !reflect.DeepEqual(got, []Node{last}) {
		t.Errorf("%d nodes are left, want only the newest", len(got))
	}
}

func FuzzRecord(f *testing.F) {
	f.Add("txtvers=1\ncluster=c\nid=" + uuid.Max.String() + "\nname=\x1b\naddr0=tcp://127.0.0.1:1\naddr1=%\nlabel.a=b=c")
	f.Fuzz(func(t *testing.T, lines string) {
		n, ok := readNode(strings.Split(lines, "\n"), true)
		text, err := n.text()
		if !ok || err != nil {
			return
		}
		again, ok := readNode(text, true)
		if again.Name = n.Name; !ok || !reflect.DeepEqual(n, again) { // a name may be cut
			t.Errorf("%+v came back as %+v", n, again)
		}
	})
}
