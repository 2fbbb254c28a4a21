package command

import (
	"context"
	"fmt"
	"slices"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/fault"
	"github.com/collage/collage/internal/node"
)

// MaxClaims bounds one peer's places in the line for a node's send token.
const MaxClaims = 1024

// A claim is a place in the line for the send token. The first holds it.
type claim struct {
	link     *link
	number   uint64
	releases int // of the node.FenceCopies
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
	return func() { of.Fence(kindRelease, wire.Fields{}.Uint(number)) }, nil
}

func (s *Service) onAcquire(l *link, number uint64) {
	if l.claims >= MaxClaims {
		refuse(l.peer, number, false, fmt.Errorf("%w: this node has %d places in the line already", fault.ErrOverloaded, l.claims))
		return
	}
	l.claims++
	if s.claims = append(s.claims, &claim{link: l, number: number}); len(s.claims) == 1 {
		s.claims[0].grant()
	}
}

func (c *claim) grant() { c.link.peer.Urgent(kindResult, wire.Fields{}.Uint(c.number)) }

func (s *Service) onRelease(l *link, number uint64) {
	if len(s.claims) == 0 || s.claims[0].link != l || s.claims[0].number != number {
		return
	}
	if s.claims[0].releases++; s.claims[0].releases == node.FenceCopies {
		s.dropClaims(l, func(n uint64) bool { return n == number })
	}
}

// dropClaims takes some of a link's claims out of the line, and passes the token on if one held it.
func (s *Service) dropClaims(l *link, match func(number uint64) bool) {
	if l.claims == 0 {
		return
	}
	holder, before := s.claims[0], len(s.claims)
	s.claims = slices.DeleteFunc(s.claims, func(c *claim) bool { return c.link == l && match(c.number) })
	l.claims -= before - len(s.claims)
	if len(s.claims) > 0 && s.claims[0] != holder {
		s.claims[0].grant()
	}
}
