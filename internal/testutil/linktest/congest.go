package linktest

import (
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/link"
	"github.com/collage/collage/internal/node"
)

// Slack is how far [Posted] may move with heartbeats and a write that is under way.
const Slack = 200 << 10

// Congest fills a frozen link with notices that the peer ignores, well past what throttles and what sockets hold.
func Congest(t testing.TB, to *co.Peer) {
	t.Helper()
	p, filler := node.PeerOf(to), make([]byte, link.Small)
	for range 40 << 20 / len(filler) {
		p.Notify(wire.QueueKinds+0xff, filler)
	}
	if !p.Congested() {
		t.Fatalf("the link to %v is not congested", p)
	}
}

// Posted is the bytes that have been sent to a peer or wait for it.
func Posted(to *co.Peer) int64 {
	sent, _, queued := node.PeerOf(to).Traffic()
	return int64(sent) + queued
}

// Receive has a node handle a message as though the peer had sent it.
func Receive(from *co.Peer, kind wire.Kind, fields []byte) {
	node.PeerOf(from).Deliver(link.Message{Kind: kind, Data: fields})
}
