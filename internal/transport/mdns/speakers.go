package mdns

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"time"

	dns "golang.org/x/net/dns/dnsmessage"
)

const (
	answerGap = time.Second      // the least that RFC 6762 allows between two copies of a record
	refresh   = 10 * time.Second // so a record survives two losses in a row
)

// A Responder answers for one service on one link.
type Responder struct {
	service                Service
	types                  map[string][]dns.Type // of its records, by name
	hello, denial, goodbye []byte

	owed       int  // packets; the first two announce the service
	negative   bool // the next is to say which records there are not
	sent, next time.Time
}

// running holds this process's responders.
var running sync.Map

// NewResponder fails if s does not make valid records.
func NewResponder(s Service) (_ *Responder, err error) {
	r := &Responder{service: s, owed: 2, types: map[string][]dns.Type{
		s.Type: {dns.TypePTR}, allTypes: {dns.TypePTR},
		strings.ToLower(s.name()): {dns.TypeSRV, dns.TypeTXT}, strings.ToLower(s.host()): {dns.TypeA},
	}}
	if r.hello, err = s.Packet(Lifetime); err == nil {
		r.goodbye, err = s.Packet(0)
	}
	if err == nil {
		r.denial, err = s.packet(Lifetime, true)
	}
	return r, err
}

// Run announces the service, answers until ctx ends, and withdraws it.
func (r *Responder) Run(ctx context.Context, c *Conn) {
	running.Store(r, nil)
	defer running.Delete(r)
	c.run(ctx, r)
	c.Send(r.goodbye)
}

func (r *Responder) hear(now time.Time, packet []byte) {
	wanted := false
	asked, _ := questions(packet, r.service)
	for _, q := range asked {
		switch types, ours := r.types[q.name]; {
		case !ours || q.known:
		case q.kind == dns.TypeALL || slices.Contains(types, q.kind):
			wanted = true
		case types[0] != dns.TypePTR: // which others share, so only they could deny
			wanted, r.negative = true, true
		}
	}
	denied := slices.ContainsFunc(parse(packet, r.service.Type), func(heard Record) bool {
		return strings.EqualFold(heard.Instance, r.service.Instance) && (heard.Lifetime == 0 || !r.isOwn(heard.Text))
	})
	if r.owed == 0 && (wanted || denied) {
		// The random wait spreads the answers of a whole cluster.
		r.owed, r.next = 1, now.Add(max(r.sent.Add(answerGap).Sub(now), 20*time.Millisecond+rand.N(100*time.Millisecond)))
	}
}

// isOwn reports whether this process announces the instance with that text. Where two interfaces share
// a link, each hears the other's (RFC 6762, 14), and the two would correct each other without end.
func (r *Responder) isOwn(text []string) bool {
	own := slices.Equal(text, r.service.Text)
	running.Range(func(key, _ any) bool {
		s := key.(*Responder).service
		own = own || s.Instance == r.service.Instance && slices.Equal(text, s.Text)
		return !own
	})
	return own
}

func (r *Responder) speak(now time.Time) (packet []byte, next time.Time) {
	if r.owed > 0 && !now.Before(r.next) {
		r.owed--
		packet, r.sent, r.next = r.hello, now, now.Add(answerGap)
		if r.negative {
			packet, r.negative = r.denial, false
		}
	}
	if r.owed > 0 {
		next = r.next
	}
	return packet, next
}

// Browse asks for the instances of a service type until ctx ends, and passes on each
// record that it hears, also repeated ones.
func Browse(ctx context.Context, c *Conn, serviceType string, heard func(Record)) {
	c.run(ctx, &querier{serviceType: serviceType, heard: heard})
}

type querier struct {
	serviceType string
	heard       func(Record)
	gap         time.Duration
	next        time.Time
	fresh       map[string]time.Time // when an instance was heard, for those that need not answer again yet
}

const maxFresh = 64

func (q *querier) hear(now time.Time, packet []byte) {
	asked, listsAnswers := questions(packet, Service{})
	// Another's question brings the same answers, so many browsers cost no more than one.
	if q.gap == refresh && !listsAnswers && slices.Contains(asked, question{name: q.serviceType, kind: dns.TypePTR}) {
		q.next = now.Add(refresh + rand.N(time.Second))
	}
	for _, r := range parse(packet, q.serviceType) {
		if q.fresh == nil {
			q.fresh = map[string]time.Time{}
		}
		if delete(q.fresh, r.Instance); r.Lifetime == Lifetime && len(q.fresh) < maxFresh {
			q.fresh[r.Instance] = now
		}
		q.heard(r)
	}
}

func (q *querier) speak(now time.Time) (packet []byte, next time.Time) {
	if !now.Before(q.next) {
		q.gap = min(max(2*q.gap, time.Second), refresh)
		// Well before the next refresh, which all have to answer.
		maps.DeleteFunc(q.fresh, func(_ string, heard time.Time) bool { return now.Sub(heard) >= refresh*3/4 })
		packet, q.next = query(q.serviceType, slices.Sorted(maps.Keys(q.fresh))...), now.Add(q.gap)
	}
	return packet, q.next
}
