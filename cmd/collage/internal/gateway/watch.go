package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/coder/websocket"
)

const (
	protocol   = "collage"
	heartbeat  = 5 * time.Second      // a browser hides pings from its page, so it gets an empty message
	minGap     = 4 * time.Millisecond // no screen shows more
	firstError = time.Second          // how long mapping may take before the client hears of it
)

type difference struct {
	Version uint64      `json:"version"`
	Patch   []operation `json:"patch"`
}

// A watcher knows what its client holds, and sends the difference from that to the newest. So nothing queues for a slow one.
type watcher struct {
	socket *websocket.Conn
	acks   chan struct{} // nil unless the client asked to be paced
	held   *view
	told   error
}

func (g *Gateway) watch(w http.ResponseWriter, r *http.Request) error {
	if !strings.EqualFold(r.Header.Get("Upgrade"), "websocket") {
		w.Header().Set("Upgrade", "websocket")
		return failf(http.StatusUpgradeRequired, "this is a WebSocket; leave out /watch to read the value once")
	}
	// checkSite has seen to the origin.
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{protocol}, InsecureSkipVerify: true})
	if err != nil {
		return nil // Accept has answered
	}
	defer func() { _ = socket.CloseNow() }()
	ctx, cancel := context.WithCancel(g.ctx)
	defer cancel()
	c := &watcher{socket: socket}
	if r.URL.Query().Has("paced") {
		c.acks = make(chan struct{}, 1)
	}
	go func() {
		defer cancel()
		c.read(ctx)
	}()
	f, release := g.feed(r.PathValue("name"))
	defer release()
	c.follow(ctx, f, r.URL.Query().Get("path"))
	return nil
}

func (c *watcher) read(ctx context.Context) {
	for c.socket.SetReadLimit(64); ; {
		if _, _, err := c.socket.Read(ctx); err != nil {
			return
		}
		select {
		case c.acks <- struct{}{}:
		default:
		}
	}
}

func (c *watcher) follow(ctx context.Context, f *feed, path string) {
	first, cancel := context.WithTimeout(ctx, firstError)
	_, _ = f.await(first)
	cancel()
	quiet := time.NewTimer(heartbeat)
	defer quiet.Stop()
	for due := time.Now(); ctx.Err() == nil; {
		time.Sleep(time.Until(due))
		due = time.Now().Add(minGap)
		v, changed := f.view(ctx, path)
		message := c.next(v)
		if message == nil {
			select {
			case <-changed:
			case <-quiet.C:
				message = struct{}{}
			case <-ctx.Done():
			}
		}
		if message != nil {
			if c.send(ctx, message) != nil {
				return
			}
			quiet.Reset(heartbeat)
		}
	}
}

// next returns the message that brings the client to v, or nil.
func (c *watcher) next(v view) any {
	held, told := c.held, c.told
	if c.told = v.err; v.err != nil {
		if told != nil && told.Error() == v.err.Error() {
			return nil
		}
		return failureOf(v.err)
	}
	if c.held = &v; held == nil || told != nil || held.ref.ID != v.ref.ID {
		return snapshot{versionOf(v.ref), v.value}
	}
	if held.ref != v.ref {
		if patch := diff(held.value, v.value); len(patch) > 0 {
			return difference{uint64(v.ref.Version), patch}
		}
	}
	return nil
}

func (c *watcher) send(ctx context.Context, message any) error {
	ctx, cancel := context.WithTimeout(ctx, writeTime)
	defer cancel()
	text, err := json.Marshal(message)
	if err == nil {
		err = c.socket.Write(ctx, websocket.MessageText, text)
	}
	if err != nil || c.acks == nil {
		return err
	}
	select {
	case <-c.acks:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
