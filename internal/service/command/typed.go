package command

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"unsafe"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
)

// A Typed is a command whose request and result are Go values.
type Typed[Req, Res any] struct {
	Name string
	Err  error // why it can't be used

	request, result *codec.Plan
	pace            poll.Pace
}

// NewTyped declares a command.
func NewTyped[Req, Res any](name string) *Typed[Req, Res] {
	request, requestErr := codec.For(reflect.TypeFor[Req]())
	result, resultErr := codec.For(reflect.TypeFor[Res]())
	return &Typed[Req, Res]{Name: name, Err: errors.Join(requestErr, resultErr), request: request, result: result}
}

// Handler decodes for h, and encodes its result.
func (t *Typed[Req, Res]) Handler(h func(ctx context.Context, from *node.Peer, req Req) (Res, error)) Handler {
	return t.HandlerWith(h, false)
}

// HandlerWith is Handler. With reuse, the request's large slices are valid only until h returns.
func (t *Typed[Req, Res]) HandlerWith(h func(ctx context.Context, from *node.Peer, req Req) (Res, error), reuse bool) Handler {
	return func(ctx context.Context, from *node.Peer, request buffer.Slice, result *buffer.Buffer) error {
		var req Req
		err := t.Err
		if err == nil && reuse {
			var spares codec.Spares
			defer spares.Recycle() // after the result, which may hold them, is encoded
			err = spares.Decode(t.request, request.Data, unsafe.Pointer(&req))
		} else if err == nil {
			err = t.request.Decode(request.Data, unsafe.Pointer(&req))
		}
		request.Release()
		if err != nil {
			return fmt.Errorf("request: %w", err)
		}
		res, err := h(ctx, from, req)
		if err != nil || result == nil {
			return err
		}
		return t.result.Encode(result, unsafe.Pointer(&res))
	}
}

// Encode returns a request, which the caller releases.
func (t *Typed[Req, Res]) Encode(req Req) (*buffer.Buffer, error) {
	if t.Err != nil {
		return nil, t.Err
	}
	request := buffer.Outgoing()
	if err := t.request.Encode(request, unsafe.Pointer(&req)); err != nil {
		request.Release()
		return nil, err
	}
	return request, nil
}

// Call runs the command on a peer. It takes the request over.
func (t *Typed[Req, Res]) Call(ctx context.Context, to *node.Peer, request *buffer.Buffer) (res Res, err error) {
	defer request.Release()
	result, err := Of(to.Node()).Call(ctx, to, t.Name, request, &t.pace)
	if err == nil {
		err = t.result.Decode(result.Data, unsafe.Pointer(&res))
		result.Release()
	}
	return res, err
}

// Ask is Encode and Call.
func (t *Typed[Req, Res]) Ask(ctx context.Context, to *node.Peer, req Req) (res Res, err error) {
	request, err := t.Encode(req)
	if err != nil {
		return res, err
	}
	return t.Call(ctx, to, request)
}
