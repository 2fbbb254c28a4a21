package gateway

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/collage/collage/cmd/collage/internal/cli"
	"github.com/collage/collage/cmd/collage/internal/edit"
	"github.com/collage/collage/cmd/collage/internal/jsonfile"
	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/health"
	"github.com/collage/collage/object"
)

type version struct {
	ID      object.ID      `json:"id"`
	Version object.Version `json:"version"`
}

func versionOf(ref object.Ref) version { return version{ref.ID, ref.Version} }

type snapshot struct {
	version
	Value any `json:"value"`
}

type listed struct {
	Name string `json:"name"`
	Node string `json:"node"`
	version
}

func (g *Gateway) list(w http.ResponseWriter, r *http.Request) error {
	objects := []listed{}
	for _, h := range cli.Holdings(r.Context(), g.node) {
		for _, ref := range h.Objects {
			if ref.Name != "" && g.offers(ref.Name) {
				objects = append(objects, listed{ref.Name, h.Node, versionOf(ref)})
			}
		}
	}
	slices.SortStableFunc(objects, func(a, b listed) int { return cmp.Compare(a.Name, b.Name) })
	answer(w, http.StatusOK, map[string]any{"objects": objects})
	return nil
}

func (g *Gateway) get(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := cli.Bound(r.Context(), g.Timeout)
	defer cancel()
	f, release := g.feed(r.PathValue("name"))
	defer release()
	if err := f.awaitNewest(ctx); err != nil {
		return err
	}
	v, _ := f.view(ctx, r.URL.Query().Get("path"))
	if v.err == nil {
		answer(w, http.StatusOK, snapshot{versionOf(v.ref), v.value})
	}
	return v.err
}

// readBody takes an empty one for null if that is allowed.
func (g *Gateway) readBody(r *http.Request, mayBeEmpty bool) (any, error) {
	text, err := io.ReadAll(r.Body)
	if _, large := errors.AsType[*http.MaxBytesError](err); large {
		return nil, failf(http.StatusRequestEntityTooLarge, "the body has more than %d bytes, which is the gateway's --max-body", g.MaxBody)
	}
	var value any
	if err == nil && (len(text) > 0 || !mayBeEmpty) {
		value, err = jsonfile.Parse(text)
	}
	if err != nil {
		return nil, failf(http.StatusBadRequest, "the body is not JSON: %v", err)
	}
	return value, nil
}

func (g *Gateway) set(w http.ResponseWriter, r *http.Request) error {
	value, err := g.readBody(r, false)
	if err != nil {
		return err
	}
	finding, cancel := cli.Bound(r.Context(), g.Timeout)
	defer cancel()
	f, release := g.feed(r.PathValue("name"))
	defer release()
	if _, err := f.await(finding); err != nil {
		return err
	}
	if take(finding, f.edits) != nil {
		return failf(http.StatusServiceUnavailable, "other changes to %.100q are still waiting for its master", f.name)
	}
	e := edit.Edit{
		Ref: object.Named(f.name), Path: r.URL.Query().Get("path"), Value: func(any) (any, error) { return value, nil },
		Add: r.URL.Query().Has("add"), AddHint: "the parameter add", Patience: g.Patience,
	}
	ref, _, err := e.Run(r.Context(), finding, g.node)
	if <-f.edits; err == nil {
		answer(w, http.StatusOK, versionOf(ref))
	}
	return err
}

func (g *Gateway) call(w http.ResponseWriter, r *http.Request, run func(ctx context.Context, command string, request any) (any, error)) error {
	request, err := g.readBody(r, true)
	if err != nil {
		return err
	}
	ctx, cancel := cli.Bound(r.Context(), g.Timeout)
	defer cancel()
	result, err := run(ctx, r.PathValue("command"), request)
	if err == nil {
		result, err = g.convert(result, "")
	}
	if err == nil {
		answer(w, http.StatusOK, map[string]any{"value": result})
	}
	return err
}

func (g *Gateway) callObject(w http.ResponseWriter, r *http.Request) error {
	return g.call(w, r, func(ctx context.Context, command string, request any) (any, error) {
		f, release := g.feed(r.PathValue("name"))
		defer release()
		replica, err := f.await(ctx)
		if err != nil {
			return nil, err
		}
		return object.NewCommand[any, any](command).Call(ctx, replica, request)
	})
}

func (g *Gateway) callNode(w http.ResponseWriter, r *http.Request) error {
	return g.call(w, r, func(ctx context.Context, command string, request any) (any, error) {
		name := r.PathValue("node")
		named := func() []*co.Peer {
			return slices.DeleteFunc(g.node.Peers(), func(p *co.Peer) bool { return p.Name() != name && p.ID().String() != name })
		}
		peers := named()
		if len(peers) == 0 {
			health.Survey(ctx, g.node, time.Second) // connects to the peers' peers
			peers = named()
		}
		switch len(peers) {
		case 0:
			return nil, failf(http.StatusNotFound, "no node within reach has the name or id %.100q", name)
		case 1:
			return co.NewCommand[any, any](command).Call(ctx, peers[0], request)
		}
		return nil, failf(http.StatusConflict, "%d nodes have the name %.100q: give an id", len(peers), name)
	})
}
