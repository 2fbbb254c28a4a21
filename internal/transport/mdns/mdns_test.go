package mdns

import (
	"bytes"
	"net"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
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

// ask returns what an announced responder says to one question.
func ask(t *testing.T, name string, kind dns.Type, known ...dns.Resource) (answers []dns.Resource) {
	t.Helper()
	r, now := responder(t, printer), time.Unix(1, 0)
	spoken(r, &now, 5*time.Second, nil)
	m := dns.Message{Questions: []dns.Question{{Name: dns.MustNewName(name), Type: kind, Class: dns.ClassINET}}, Answers: known}
	packet, err := m.Pack()
	if err != nil {
		t.Fatal(err)
	}
	r.hear(now, packet)
	if packet, _ = r.speak(now.Add(time.Second)); packet == nil {
		return nil
	}
	if err := m.Unpack(packet); err != nil {
		t.Fatal(err)
	}
	return m.Answers
}

func TestKnownAnswersAreNotRepeated(t *testing.T) {
	other := printer
	other.Instance, other.Port, other.Text, other.IP = "two", 10, []string{"x"}, netip.MustParseAddr("127.0.0.2")
	others, _ := other.records(Lifetime, false)
	stale, _ := printer.records(Lifetime/2-time.Second, false)
	fresh, _ := printer.records(Lifetime, false)
	for i, kind := range []dns.Type{dns.TypePTR, dns.TypeSRV, dns.TypeTXT, dns.TypeA} {
		name := fresh[i].Header.Name.String()
		if ask(t, name, kind, fresh[i]) != nil || ask(t, name, kind, stale[i]) == nil || ask(t, name, kind, others[i]) == nil {
			t.Errorf("%v: want an answer unless the same record is known for half its lifetime", kind)
		}
	}
}

func TestQuerierListsWhatItHasJustHeard(t *testing.T) {
	r, q := responder(t, printer), &querier{serviceType: printer.Type, heard: func(Record) {}}
	var answers []int
	for now := time.Unix(0, 0); now.Unix() < 40; now = now.Add(10 * time.Millisecond) {
		if packet, _ := q.speak(now); packet != nil {
			r.hear(now, packet)
		}
		if packet, _ := r.speak(now); packet != nil {
			q.hear(now, packet)
			answers = append(answers, int(now.Unix()))
		}
	}
	if want := []int{0, 1, 15, 25, 35}; !slices.Equal(answers, want) {
		t.Errorf("answers at %v s, want %v", answers, want)
	}
}

func TestMissingRecordsAreDenied(t *testing.T) {
	answers := ask(t, "one.local.", dns.TypeAAAA)
	want := &dns.UnknownResource{Type: 47, Data: []byte("\x03one\x05local\x00\x00\x01\x40")}
	if len(answers) == 0 || !reflect.DeepEqual(answers[len(answers)-1].Body, want) {
		t.Errorf("got %v", answers)
	}
	if answers := ask(t, printer.Type, dns.TypeAAAA); answers != nil {
		t.Errorf("a name that others share got %v", answers)
	}
}

func TestTwoInterfacesOnOneLinkDoNotAnswerEachOther(t *testing.T) {
	second := printer
	second.Text = []string{"a=second"}
	r, sibling, now := responder(t, printer), responder(t, second), time.Unix(1, 0)
	running.Store(sibling, nil)
	defer running.Delete(sibling)
	if got := spoken(r, &now, 10*time.Second, sibling.hello); got != 2 {
		t.Errorf("%d packets, want the two of the start", got)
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
	got := parse(packet, printer.Type)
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
	f.Add(query(printer.Type, "one"))
	f.Fuzz(func(t *testing.T, packet []byte) {
		q := &querier{serviceType: printer.Type, heard: func(Record) {}}
		q.hear(time.Time{}, packet)
		if asked, _ := q.speak(time.Time{}); asked == nil {
			t.Error("what was heard spoils the next query")
		}
		responder(t, printer).hear(time.Time{}, packet)
		for _, r := range parse(packet, printer.Type) {
			if r.Lifetime < 0 || r.Lifetime > Lifetime || len(strings.Join(r.Text, "")) > len(packet) {
				t.Errorf("%d bytes gave %v", len(packet), r)
			}
		}
	})
}
