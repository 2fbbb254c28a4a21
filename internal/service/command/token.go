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

// MaxClaims bounds one peer's places in the line for a node's send token.
const MaxClaims = 1024

// A claim is a place in the line for the send token. The first holds it.
type claim struct {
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
	if ps.claims >= MaxClaims {
		refuse(ps.peer, number, false, fmt.Errorf("%w: this node has %d places in the line already", fault.ErrOverloaded, ps.claims))
		return
	}
	ps.claims++
	if s.claims = append(s.claims, &claim{from: ps, number: number}); len(s.claims) == 1 {
		s.claims[0].grant()
	}
}

func (c *claim) grant() { c.from.peer.Urgent(kindResult, wire.Fields{}.Uint(c.number)) }

func (s *Service) onRelease(ps *peerState, number uint64) {
	if len(s.claims) == 0 || s.claims[0].from != ps || s.claims[0].number != number {
		return
	}
	if s.claims[0].releases++; s.claims[0].releases == fanout.FenceCopies {
		s.dropClaims(ps, func(n uint64) bool { return n == number })
	}
}

// dropClaims takes some of a link's claims out of the line, and passes the token on if one held it.
func (s *Service) dropClaims(ps *peerState, match func(number uint64) bool) {
	if ps.claims == 0 {
		return
	}
	holder, before := s.claims[0], len(s.claims)
	s.claims = slices.DeleteFunc(s.claims, func(c *claim) bool { return c.from == ps && match(c.number) })
	ps.claims -= before - len(s.claims)
	if len(s.claims) > 0 && s.claims[0] != holder {
		s.claims[0].grant()
	}
}
