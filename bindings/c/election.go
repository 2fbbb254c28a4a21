package main

// #include "private.h"
import "C"

import (
	"context"
	"sync/atomic"

	"github.com/collage/collage/co/elect"
)

type election struct {
	scope
	*elect.Election
	term atomic.Pointer[elect.Term]
}

func (*election) kind() string { return "election" }

func (e *election) close() error {
	e.end(e.kind())
	return e.Close()
}

//export collage_election_join
func collage_election_join(h C.collage_node, name *C.const_char, voters *C.const_text, out *C.collage_election) C.collage_status {
	return export(func() error {
		n := findNode(h)
		need(out, "election")
		joined, err := elect.Join(n.ctx, n.Node, text(name, "name"), texts((**C.char)(need(voters, "voters")))...)
		if err == nil {
			out.id = newHandle(&election{scope: newScope(n.ctx), Election: joined})
		}
		return err
	})
}

//export collage_election_lead
func collage_election_lead(h C.collage_election, timeout C.int, epoch *C.uint64_t) C.collage_status {
	return export(func() error {
		e := find[*election](h.id)
		need(epoch, "epoch")
		return e.wait(timeout, func(ctx context.Context) error {
			term, err := e.Lead(ctx)
			if err == nil {
				e.term.Store(term)
				*epoch = C.uint64_t(term.Epoch())
			}
			return err
		})
	})
}

//export collage_election_resign
func collage_election_resign(h C.collage_election, timeout C.int) C.collage_status {
	return export(func() error {
		e := find[*election](h.id)
		term := e.term.Load()
		if term == nil {
			refuse(errInvalid, "this node has not led the election")
		}
		return e.wait(timeout, term.Resign)
	})
}

//export collage_election_close
func collage_election_close(h C.collage_election) C.collage_status {
	return closeHandle[*election](h.id)
}
