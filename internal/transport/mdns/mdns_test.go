package mdns

import (
	"bytes"
	"net"
	"net/netip"
	"reflect"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/ipv4"
)

var printer = Service{Type: "_test._tcp.local.", Instance: "One", Host: "one", IP: netip.MustParseAddr("127.0.0.1"), Port: 9, Text: []string{"a=b", "c=d"}}

func responder(t testing.TB, s Service) *Responder {
	t.Helper()
	r, err := NewResponder(s)
	if err != nil {
		t.Fatal(err)
	}
	return r
}

// spoken runs s for a span of simulated time, hearing a packet each 10 ms, and counts what it sends.
func spoken(s speaker, now *time.Time, span time.Duration, heard []byte) (packets int) {
	for end := now.Add(span); now.Before(end); *now = now.Add(10 * time.Millisecond) {
		s.hear(*now, heard)
		if packet, _ := s.speak(*now); packet != nil {
			packets++
		}
	}
	return packets
}

func TestResponderAnswersOnceASecond(t *testing.T) {
	r, now, forged := responder(t, printer), time.Unix(1, 0), printer
	forged.Text = []string{"a=z"}
	for _, step := range []struct {
		name  string
		heard []byte
		want  int
	}{
		{"start", nil, 2},
		{"its own records", r.hello, 0},
		{"another type's query", query("_other._tcp.local."), 0},
		{"queries", query("_TEST._tcp.local."), 5},
		{"the last query", nil, 1},
		{"false goodbyes", r.goodbye, 5},
		{"the last goodbye", nil, 1},
		{"false records", responder(t, forged).hello, 5},
	} {
		if got := spoken(r, &now, 5*time.Second, step.heard); got != step.want {
			t.Errorf("%s: %d packets in 5 s, want %d", step.name, got, step.want)
		}
	}
}

func TestQuerierBacksOffAndSharesQuestions(t *testing.T) {
	q, now := &querier{serviceType: printer.Type}, time.Unix(1, 0)
	if got := spoken(q, &now, 30*time.Second, nil); got != 6 {
		t.Errorf("%d queries, want those at 0, 1, 3, 7, 15 and 25 s", got)
	}
	if got := spoken(q, &now, 30*time.Second, query(printer.Type)); got != 0 {
		t.Errorf("%d queries while another host asked", got)
	}
}

func TestParseCapsTheLifetime(t *testing.T) {
	packet, err := printer.Packet(time.Hour)
	_, got := parse(packet, printer.Type)
	if want := []Record{{"one", printer.Text, Lifetime}}; err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, %v; want %v", got, err, want)
	}
}

func TestOnlyTheGroupOnThisLinkIsHeard(t *testing.T) {
	c := Conn{Link: Link{Interface: net.Interface{Index: 1}}}
	for i, p := range []struct {
		index int
		to    net.IP
		port  int
	}{{1, group.IP, port}, {2, group.IP, port}, {1, net.IPv4(127, 0, 0, 1), port}, {1, group.IP, 4000}} {
		if got := c.admits(&ipv4.ControlMessage{IfIndex: p.index, Dst: p.to}, &net.UDPAddr{Port: p.port}); got != (i == 0) {
			t.Errorf("%v admitted: %v", p, got)
		}
	}
}

func FuzzParse(f *testing.F) {
	hello := responder(f, printer).hello
	for i := range hello {
		broken := bytes.Clone(hello)
		broken[i] = 0xc0 // a pointer, where it falls in a name
		f.Add(broken)
		f.Add(hello[:i])
	}
	f.Add(query(printer.Type))
	f.Fuzz(func(t *testing.T, packet []byte) {
		_, records := parse(packet, printer.Type)
		for _, r := range records {
			if r.Lifetime < 0 || r.Lifetime > Lifetime || len(strings.Join(r.Text, "")) > len(packet) {
				t.Errorf("%d bytes gave %v", len(packet), r)
			}
		}
	})
}
