package compat

import (
	"context"
	"net"
	"testing"

	"github.com/collage/collage/co"
)

// A replay is a recording's side of a link to a real node.
type replay struct {
	*client
	script script
	left   []string // the parts that are still to be played
	ctx    context.Context
	node   *co.Node
	peer   *co.Peer
}

// futureFields follows the known fields of a newer peer's message. It is no valid number, text or list.
var futureFields = []byte{0x7f, 0xff, 0xff}

// replayed runs program, which is the node's side of a recording, with each side dialling,
// and against both the recorded peer and a newer one.
func replayed(t *testing.T, file string, program func(t *testing.T, r *replay)) {
	t.Parallel()
	for _, name := range []string{"accepting", "dialling", "accepting newer", "dialling newer"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := &replay{script: script{
				t: t, parts: map[string][]line{}, values: map[string][]string{}, bound: map[string][]byte{},
				newer: name[len(name)-1] == 'r',
			}}
			listen := []string{"tcp://127.0.0.1:0"}
			if file == "group.txt" {
				listen = append(listen, groupAddress(t))
			}
			r.ctx, r.node = startNode(t, listen...)
			r.client = newClient(t)
			if len(listen) > 1 {
				r.join(listen[1])
			}
			r.script.bound["node"] = fields(id(r.node.ID()))
			if r.left = r.script.load("link.txt"); file != "link.txt" {
				r.left = r.script.load(file)
			}
			r.open(name[0] == 'd')
			program(t, r)
			if len(r.left) > 0 {
				t.Fatalf("these parts were not played: %q", r.left)
			}
		})
	}
}

func (r *replay) open(nodeDials bool) {
	s, prefix := &r.script, "@"
	var more []byte
	if s.newer {
		prefix, more = "@newer-", futureFields
	}
	o := opening{preamble: s.bytes(prefix + "preamble"), verdict: append(s.bytes("@verdict"), more...), everyFeature: s.newer}
	for flag := range o.hellos {
		s.bound["bulk"] = fields(flag)
		o.hellos[flag] = append(s.bytes(prefix+"hello"), more...)
	}
	if !nodeDials {
		r.dial(r.node.Addr(), o)
		r.peer = r.node.Peers()[0]
		return
	}
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(r.t, err)
	defer l.Close()
	connected := start(r.t, func() (*co.Peer, error) { return r.node.Connect(r.ctx, "tcp://"+l.Addr().String()) })
	r.accept(l, o)
	r.peer = connected()
}

// play sends the client's frames of one part, and awaits the node's.
func (r *replay) play(part string) {
	r.t.Helper()
	if len(r.left) == 0 || r.left[0] != part {
		r.t.Fatalf("the part %q is not the next of %q", part, r.left)
	}
	r.left = r.left[1:]
	for _, l := range r.script.parts[part] {
		if !l.sent {
			r.await(l.kind, l.text, func(f *frame) bool { return f.lane == l.lane && r.script.fits(l, f.data) })
			continue
		}
		payload := r.script.bytes(l.words...)
		if r.script.newer && !l.endsInRest() {
			payload = append(payload, futureFields...)
		}
		// Nothing comes between a message's blocks, or between it and its recipients.
		joined := l.kind >= 0x000D && l.kind <= 0x000F || l.lane == group && l.kind != 0x0007
		if r.script.newer && !joined {
			r.sendUnknownKinds(l.lane, l.kind)
		}
		r.send(l.lane, l.kind, rest(payload))
	}
}

// sendUnknownKinds sends some of the link, of kind's service, and of services that do not exist.
func (r *replay) sendUnknownKinds(l lane, kind uint16) {
	r.t.Helper()
	for _, unknown := range []uint16{0x00F0, kind & 0xFF00, kind | 0xFF, 0x0F01, 0xF001} {
		for _, payload := range []rest{nil, {0xff}, {1, 1, 1, 1}} {
			r.send(l, unknown, payload)
		}
	}
}

// during plays a part while the node makes a call, and returns the call's result.
func during[T any](r *replay, part string, call func() (T, error)) T {
	r.t.Helper()
	wait := start(r.t, call)
	r.play(part)
	return wait()
}

// fails is during for a call that must end in an error that matches want.
func fails[T any](r *replay, part string, want error, call func() (T, error)) {
	r.t.Helper()
	matches(r.t, during(r, part, func() (error, error) { _, err := call(); return err, nil }), want)
}
