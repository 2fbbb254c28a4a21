package discovery

import (
	"errors"
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/google/uuid"
	dns "golang.org/x/net/dns/dnsmessage"

	"github.com/collage/collage/internal/transport/mdns"
)

const recordedID = "01010101-0101-0101-0101-010101010101"

// recordedAnnouncement is a packet of version 1. Never change it.
const recordedAnnouncement = "\x00\x00\x84\x00\x00\x00\x00\x05\x00\x00\x00\x00" + // a response with five records
	// PTR from the service type to the instance
	"\x08_collage\x04_tcp\x05local\x00" + "\x00\x0c\x00\x01\x00\x00\x00\x23\x00\x2b" + "\x28old-" + recordedID + "\xc0\x0c" +
	// SRV: the port and the host
	"\xc0\x2b" + "\x00\x21\x80\x01\x00\x00\x00\x23\x00\x3a" + "\x00\x00\x00\x00\x10\x92" +
	"\x2ccollage-" + recordedID + "\x05local\x00" +
	// TXT
	"\xc0\x2b" + "\x00\x10\x80\x01\x00\x00\x00\x23\x00\x73" + "\x09txtvers=1" + "\x0ccluster=wall" + "\x27id=" + recordedID +
	"\x08name=old" + "\x1aaddr0=tcp://192.0.2.1:4242" + "\x0flabel.role=tile" +
	// A
	"\x2ccollage-" + recordedID + "\xc0\x1a" + "\x00\x01\x80\x01\x00\x00\x00\x23\x00\x04" + "\xc0\x00\x02\x01" +
	// PTR from the list of all service types
	"\x09_services\x07_dns-sd\x04_udp\xc0\x1a" + "\x00\x0c\x00\x01\x00\x00\x00\x23\x00\x02" + "\xc0\x0c"

func TestRecordedAnnouncement(t *testing.T) {
	node := Node{
		Cluster: "wall", ID: uuid.MustParse(recordedID), Name: "old",
		Addrs: []string{"tcp://192.0.2.1:4242"}, Labels: map[string]string{"role": "tile"},
	}
	service, err := node.service(mdns.Link{IP: netip.MustParseAddr("192.0.2.1")}, 4242)
	if err != nil {
		t.Fatal(err)
	}
	packet, err := service.Packet(mdns.Lifetime)
	var sent, recorded dns.Message
	if err := errors.Join(err, sent.Unpack(packet), recorded.Unpack([]byte(recordedAnnouncement))); err != nil {
		t.Fatal(err)
	}
	text := recorded.Answers[2].Body.(*dns.TXTResource).TXT
	for _, want := range recorded.Answers {
		if sent.Header != recorded.Header || !slices.ContainsFunc(sent.Answers, func(got dns.Resource) bool {
			if txt, ok := got.Body.(*dns.TXTResource); ok { // which may gain strings at its end
				txt.TXT = txt.TXT[:min(len(txt.TXT), len(text))]
			}
			got.Header.Length = want.Header.Length
			return reflect.DeepEqual(got, want)
		}) {
			t.Errorf("the announcement %q lacks %#v", packet, &want)
		}
	}

	newer := append(slices.Clone(text), "future=1", "flag", "addr1=warp://a:1")
	newer[4] += "?future=1"
	for _, text := range [][]string{text, newer} {
		if got, ok := readNode(text, false); !ok || !reflect.DeepEqual(got, node) {
			t.Errorf("%q reads as %+v, %v", text, got, ok)
		}
	}
}
