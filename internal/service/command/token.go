package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fanout"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
)

// MaxTokenRequests bounds one peer's places in the line for a node's send token.
const MaxTokenRequests = 1024

// A tokenRequest is a place in the line for the send token. The first holds it.
type tokenRequest struct {
	from     *peerState
	number   uint64
	releases int // of the fanout.FenceCopies
}

// Acquire waits for a peer's send token, and returns what releases it, to be called once.
// The request is a call whose result is the grant, so a cancel that crosses the grant frees the token.
func (s *Service) Acquire(ctx context.Context, of *node.Peer) (release func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	none := buffer.Get(0)
	defer none.Release()
	number, grant, err := s.ask(ctx, of, kindAcquire, "", none, &s.tokenPace)
	if err != nil {
		return nil, err
	}
	grant.Release()
	return func() { s.node.Fanout().Fence(of.Link, kindRelease, wire.Fields{}.Uint(number)) }, nil
}

func (s *Service) onAcquire(ps *peerState, number uint64) {
	if ps.tokenRequests >= MaxTokenRequests {
		refuse(ps.peer, number, false, fmt.Errorf("%w: this node has %d places in the line already", fault.ErrOverloaded, ps.tokenRequests))
		return
	}
	ps.tokenRequests++
	if s.tokenRequests = append(s.tokenRequests, &tokenRequest{from: ps, number: number}); len(s.tokenRequests) == 1 {
		s.tokenRequests[0].grant()
	}
}

func (c *tokenRequest) grant() { c.from.peer.Urgent(kindResult, wire.Fields{}.Uint(c.number)) }

func (s *Service) onRelease(ps *peerState, number uint64) {
	if len(s.tokenRequests) == 0 || s.tokenRequests[0].from != ps || s.tokenRequests[0].number != number {
		return
	}
	if s.tokenRequests[0].releases++; s.tokenRequests[0].releases == fanout.FenceCopies {
		s.dropTokenRequests(ps, func(n uint64) bool { return n == number })
	}
}

// dropTokenRequests takes some of a link's requests out of the line, and passes the token on if one held it.
func (s *Service) dropTokenRequests(ps *peerState, match func(number uint64) bool) {
	if ps.tokenRequests == 0 {
		return
	}
	holder, before := s.tokenRequests[0], len(s.tokenRequests)
	s.tokenRequests = slices.DeleteFunc(s.tokenRequests, func(c *tokenRequest) bool { return c.from == ps && match(c.number) })
	ps.tokenRequests -= before - len(s.tokenRequests)
	if len(s.tokenRequests) > 0 && s.tokenRequests[0] != holder {
		s.tokenRequests[0].grant()
	}
}
