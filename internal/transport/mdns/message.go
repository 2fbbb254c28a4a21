package mdns

import (
	"net/netip"
	"slices"
	"strings"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
)

const (
	// Lifetime is how long a record holds unless it is repeated.
	Lifetime = 35 * time.Second

	allTypes = "_services._dns-sd._udp.local."
	typeNSEC = dns.Type(47)
	unique   = dns.ClassINET | 1<<15 // the cache-flush bit
)

// A Service is one instance of a service.
type Service struct {
	Type     string // as in "_http._tcp.local."
	Instance string // one label, which no other instance has
	Host     string // likewise
	IP       netip.Addr
	Port     uint16
	Text     []string
}

func (s Service) name() string { return s.Instance + "." + s.Type }
func (s Service) host() string { return s.Host + ".local." }

// Packet holds all of the service's records. A lifetime of zero withdraws them.
func (s Service) Packet(lifetime time.Duration) ([]byte, error) { return s.packet(lifetime, false) }

// nsec says that a name has records of these types alone, which are below 40 (RFC 6762, 6.1).
func nsec(name dns.Name, types ...dns.Type) dns.ResourceBody {
	var data []byte
	for label := range strings.SplitSeq(name.String(), ".") {
		data = append(append(data, byte(len(label))), label...)
	}
	bitmap := make([]byte, slices.Max(types)/8+1)
	for _, t := range types {
		bitmap[t/8] |= 0x80 >> (t % 8)
	}
	return &dns.UnknownResource{Type: typeNSEC, Data: append(append(data, 0, byte(len(bitmap))), bitmap...)}
}

// records are the service's. If negative, they go on to say that its two names have no others.
func (s Service) records(lifetime time.Duration, negative bool) (records []dns.Resource, _ error) {
	var names [4]dns.Name
	for i, text := range []string{s.Type, s.name(), s.host(), allTypes} {
		var err error
		if names[i], err = dns.NewName(text); err != nil {
			return nil, err
		}
	}
	kind, name, host, all := names[0], names[1], names[2], names[3]
	add := func(name dns.Name, class dns.Class, body dns.ResourceBody) {
		header := dns.ResourceHeader{Name: name, Class: class, TTL: uint32(lifetime / time.Second)}
		records = append(records, dns.Resource{Header: header, Body: body})
	}
	add(kind, dns.ClassINET, &dns.PTRResource{PTR: name})
	add(name, unique, &dns.SRVResource{Target: host, Port: s.Port})
	add(name, unique, &dns.TXTResource{TXT: s.Text})
	add(host, unique, &dns.AResource{A: s.IP.As4()})
	if lifetime > 0 { // other instances share this one, so it is left to expire
		add(all, dns.ClassINET, &dns.PTRResource{PTR: kind})
	}
	if negative {
		add(name, unique, nsec(name, dns.TypeTXT, dns.TypeSRV))
		add(host, unique, nsec(host, dns.TypeA))
	}
	return records, nil
}

func (s Service) packet(lifetime time.Duration, negative bool) ([]byte, error) {
	records, err := s.records(lifetime, negative)
	if err != nil {
		return nil, err
	}
	return (&dns.Message{Header: dns.Header{Response: true, Authoritative: true}, Answers: records}).Pack()
}

// A question is a query's, with whether the query lists the answer as known (RFC 6762, 7.1).
type question struct {
	name  string
	kind  dns.Type
	known bool
}

// questions returns those of a query, and whether it lists any answers. Known are those that
// it has of s, with at least half of their lifetime left.
func questions(packet []byte, s Service) (asked []question, listsAnswers bool) {
	var p dns.Parser
	if header, err := p.Start(packet); err != nil || header.Response || header.OpCode != 0 || header.RCode != dns.RCodeSuccess {
		return nil, false
	}
	for q, err := p.Question(); err == nil; q, err = p.Question() {
		asked = append(asked, question{name: strings.ToLower(q.Name.String()), kind: q.Type})
	}
	known := map[question]bool{}
	for a, err := p.Answer(); err == nil; a, err = p.Answer() {
		if listsAnswers = true; time.Duration(a.Header.TTL)*time.Second >= Lifetime/2 && s.has(a) {
			known[question{name: strings.ToLower(a.Header.Name.String()), kind: a.Header.Type}] = true
		}
	}
	for i, q := range asked {
		asked[i].known = known[q]
	}
	return asked, listsAnswers
}

// has reports whether the data of a is that of the service's record of that name and type.
func (s Service) has(a dns.Resource) bool {
	switch body := a.Body.(type) {
	case *dns.PTRResource:
		if strings.EqualFold(a.Header.Name.String(), allTypes) {
			return strings.EqualFold(body.PTR.String(), s.Type)
		}
		return strings.EqualFold(body.PTR.String(), s.name())
	case *dns.SRVResource:
		return body.Port == s.Port && strings.EqualFold(body.Target.String(), s.host())
	case *dns.TXTResource:
		return slices.Equal(body.TXT, s.Text)
	case *dns.AResource:
		return netip.AddrFrom4(body.A) == s.IP
	}
	return false
}

// A Record is the TXT record of an instance, as somebody sent it.
type Record struct {
	Instance string
	Text     []string
	Lifetime time.Duration // at most the constant; zero withdraws the record
}

// parse returns a response's records for the service type.
// Of a broken packet it returns what comes before the fault.
func parse(packet []byte, serviceType string) (records []Record) {
	var p dns.Parser
	header, err := p.Start(packet)
	if err != nil || !header.Response || header.OpCode != 0 || header.RCode != dns.RCodeSuccess {
		return nil
	}
	section := func(next func() (dns.ResourceHeader, error), skip func() error) {
		for h, err := next(); err == nil; h, err = next() {
			instance, ours := strings.CutSuffix(strings.ToLower(h.Name.String()), "."+serviceType)
			if !ours || h.Type != dns.TypeTXT {
				if skip() != nil {
					return
				}
				continue
			}
			txt, err := p.TXTResource()
			if err != nil {
				return
			}
			records = append(records, Record{instance, txt.TXT, min(time.Duration(h.TTL)*time.Second, Lifetime)})
		}
	}
	if p.SkipAllQuestions() == nil {
		section(p.AnswerHeader, p.SkipAnswer)
	}
	if p.SkipAllAuthorities() == nil {
		section(p.AdditionalHeader, p.SkipAdditional)
	}
	return records
}

// query asks for the instances of a service type, but for as many of the known as fit one packet.
func query(serviceType string, known ...string) []byte {
	const room, overhead = 1100, 16      // names are compressed
	kind := dns.MustNewName(serviceType) // the program's own constant
	m := dns.Message{Questions: []dns.Question{{Name: kind, Type: dns.TypePTR, Class: dns.ClassINET}}}
	size := 0
	for _, instance := range known {
		name, err := dns.NewName(instance + "." + serviceType)
		if size += len(instance) + overhead; size > room {
			break
		}
		if err == nil && len(instance) > 0 && len(instance) < 64 && !strings.Contains(instance, ".") {
			header := dns.ResourceHeader{Name: kind, Class: dns.ClassINET, TTL: uint32((Lifetime - refresh) / time.Second)}
			m.Answers = append(m.Answers, dns.Resource{Header: header, Body: &dns.PTRResource{PTR: name}})
		}
	}
	packet, _ := m.Pack() // each name has been checked
	return packet
}
