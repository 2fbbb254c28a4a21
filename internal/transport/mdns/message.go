package mdns

import (
	"net/netip"
	"strings"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
)

const (
	// Lifetime is how long a record holds unless it is repeated.
	Lifetime = 35 * time.Second

	allTypes = "_services._dns-sd._udp.local."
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
func (s Service) Packet(lifetime time.Duration) ([]byte, error) {
	var names [4]dns.Name
	for i, text := range []string{s.Type, s.name(), s.host(), allTypes} {
		var err error
		if names[i], err = dns.NewName(text); err != nil {
			return nil, err
		}
	}
	kind, name, host, all := names[0], names[1], names[2], names[3]
	m := dns.Message{Header: dns.Header{Response: true, Authoritative: true}}
	add := func(name dns.Name, class dns.Class, body dns.ResourceBody) {
		header := dns.ResourceHeader{Name: name, Class: class, TTL: uint32(lifetime / time.Second)}
		m.Answers = append(m.Answers, dns.Resource{Header: header, Body: body})
	}
	add(kind, dns.ClassINET, &dns.PTRResource{PTR: name})
	add(name, unique, &dns.SRVResource{Target: host, Port: s.Port})
	add(name, unique, &dns.TXTResource{TXT: s.Text})
	add(host, unique, &dns.AResource{A: s.IP.As4()})
	if lifetime > 0 { // other instances share this one, so it is left to expire
		add(all, dns.ClassINET, &dns.PTRResource{PTR: kind})
	}
	return m.Pack()
}

// A Record is the TXT record of an instance, as somebody sent it.
type Record struct {
	Instance string
	Text     []string
	Lifetime time.Duration // at most the constant; zero withdraws the record
}

// parse returns the names that a query asks for, or a response's records for the service type.
// Of a broken packet it returns what comes before the fault.
func parse(packet []byte, serviceType string) (asked []string, records []Record) {
	var p dns.Parser
	header, err := p.Start(packet)
	if err != nil || header.OpCode != 0 || header.RCode != dns.RCodeSuccess {
		return nil, nil
	}
	if !header.Response {
		for q, err := p.Question(); err == nil; q, err = p.Question() {
			asked = append(asked, strings.ToLower(q.Name.String()))
		}
		return asked, nil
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
	return nil, records
}

func query(serviceType string) []byte {
	m := dns.Message{Questions: []dns.Question{{Name: dns.MustNewName(serviceType), Type: dns.TypePTR, Class: dns.ClassINET}}}
	packet, _ := m.Pack() // the type is the program's own constant
	return packet
}
