package mdns

import (
	"context"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

const (
	answerGap = time.Second      // the least that RFC 6762 allows between two copies of a record
	refresh   = 10 * time.Second // so a record survives two losses in a row
)

// A Responder answers for one service on one link.
type Responder struct {
	service        Service
	names          []string
	hello, goodbye []byte

	owed       int // packets; the first two announce the service
	sent, next time.Time
}

// NewResponder fails if s does not make valid records.
func NewResponder(s Service) (_ *Responder, err error) {
	r := &Responder{service: s, owed: 2, names: []string{s.Type, allTypes, strings.ToLower(s.name()), strings.ToLower(s.host())}}
	if r.hello, err = s.Packet(Lifetime); err == nil {
		r.goodbye, err = s.Packet(0)
	}
	return r, err
}

// Run announces the service, answers until ctx ends, and withdraws it.
func (r *Responder) Run(ctx context.Context, c *Conn) {
	c.run(ctx, r)
	c.Send(r.goodbye)
}

func (r *Responder) hear(now time.Time, packet []byte) {
	asked, records := parse(packet, r.service.Type)
	wanted := slices.ContainsFunc(asked, func(name string) bool { return slices.Contains(r.names, name) })
	denied := slices.ContainsFunc(records, func(heard Record) bool {
		return strings.EqualFold(heard.Instance, r.service.Instance) && (heard.Lifetime == 0 || !slices.Equal(heard.Text, r.service.Text))
	})
	if r.owed == 0 && (wanted || denied) {
		// The random wait spreads the answers of a whole cluster.
		r.owed, r.next = 1, now.Add(max(r.sent.Add(answerGap).Sub(now), 20*time.Millisecond+rand.N(100*time.Millisecond)))
	}
}

func (r *Responder) speak(now time.Time) (packet []byte, next time.Time) {
	if r.owed > 0 && !now.Before(r.next) {
		r.owed--
		packet, r.sent, r.next = r.hello, now, now.Add(answerGap)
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
}

func (q *querier) hear(now time.Time, packet []byte) {
	asked, records := parse(packet, q.serviceType)
	// Another's question brings the same answers, so many browsers cost no more than one.
	if q.gap == refresh && slices.Contains(asked, q.serviceType) {
		q.next = now.Add(refresh + rand.N(time.Second))
	}
	for _, r := range records {
		q.heard(r)
	}
}

func (q *querier) speak(now time.Time) (packet []byte, next time.Time) {
	if !now.Before(q.next) {
		q.gap = min(max(2*q.gap, time.Second), refresh)
		packet, q.next = query(q.serviceType), now.Add(q.gap)
	}
	return packet, q.next
}
