package compat

import (
	"context"
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

func TestRecordedLink(t *testing.T) {
	replayed(t, "link.txt", func(t *testing.T, r *replay) {
		equal(t, id(r.peer.ID()), id(r.script.bytes("@peer")))
		equal(t, r.peer.Name(), "old")
		equal(t, r.peer.Labels(), map[string]string{"role": "tile"})
		hello, features := *r.unread[0], uint64(1<<16|0b111111)
		equal(t, hello.number()&features, features)
		r.play("open")
		during(r, "listen", func() (string, error) { return r.node.Listen(r.ctx, "tcp://127.0.0.1:0") })
		r.play("blocks")
		closed := start(t, func() (any, error) { return nil, r.peer.Close() })
		r.play("close")
		r.hangUp()
		closed()
	})
}

func TestRecordedDirectory(t *testing.T) {
	replayed(t, "directory.txt", func(t *testing.T, r *replay) {
		r.play("miss")
		during(r, "publish", func() (any, error) { return object.Register(r.node, &scene{}, object.Name("scene")) })
		fetch := func(name string) func() (object.Version, error) {
			return func() (object.Version, error) { return object.Fetch(r.ctx, r.node, object.Named(name), &scene{}) }
		}
		fails(r, "search", object.ErrType, fetch("late"))
		fails(r, "unknown kind", object.ErrType, fetch("new"))
		fails(r, "unknown large kind", object.ErrType, fetch("newer"))
	})
}

func TestRecordedCommands(t *testing.T) {
	replayed(t, "commands.txt", func(t *testing.T, r *replay) {
		noted := notes(r.node)
		co.NewCommand[any, any]("wait").Handle(r.node, func(ctx context.Context, _ *co.Peer, _ any) (any, error) {
			<-ctx.Done()
			return nil, object.ErrNotFound
		})
		r.play("serve")
		equal(t, receive(t, noted), "a")
		equal(t, len(receive(t, noted)), 65535)

		equal(t, during(r, "call", func() (string, error) { return echo.Call(r.ctx, r.peer, "hi") }), "ho")
		fails(r, "failure", co.ErrNoHandler, func() (string, error) { return echo.Call(r.ctx, r.peer, "x") })
		ctx, cancel := context.WithCancel(r.ctx)
		go func() { _, _ = echo.Call(ctx, r.peer, "slow") }()
		r.play("slow call")
		cancel()
		r.play("cancel")
		during(r, "send", func() (_ any, err error) {
			for i := 0; i < 2 && err == nil; i++ {
				err = note.Send(r.ctx, strings.Repeat("x", 1000), r.peer)
			}
			return nil, err
		})
		during(r, "acquire", func() (*co.Token, error) { return r.peer.AcquireToken(r.ctx) }).Release()
		r.play("release")
	})
}

func TestRecordedMaster(t *testing.T) {
	replayed(t, "master.txt", func(t *testing.T, r *replay) {
		value := scene{"a", 1}
		m, err := object.Register(r.node, &value, object.Name("scene"))
		check(t, err)
		r.play("subscribe")
		for _, part := range []string{"commit", "commit after synced", "commit after pause"} {
			value.N++
			during(r, part, func() (object.Version, error) { return m.Commit(r.ctx) })
		}
		during(r, "propose", func() (int, error) { return m.Sync(r.ctx, object.Next) })
		equal(t, value, scene{"a", 9})
		check(t, m.Push(r.ctx, "t", r.peer))
		check(t, m.Preload(r.ctx, r.peer))
		r.play("push")
		object.NewCommand[string, string]("echo").Handle(m, func(_ context.Context, _ *co.Peer, s string) (string, error) {
			return s, nil
		})
		r.script.bound["uuid"] = []byte(m.Ref().ID.String())
		r.play("command")
		replicas := during(r, "list", func() ([]object.Info, error) { return object.List(r.ctx, r.node) })[0].Replicas
		equal(t, len(replicas), 1)
		if !replicas[0].Silent { // on a loaded machine the listing does not wait
			equal(t, replicas[0].Version, 3)
			r.script.bound["last"] = fields(3)
		} else {
			r.script.bound["last"] = fields(2)
		}
		check(t, m.Close())
		r.play("close")

		var group object.Group
		check(t, group.Add("a", new(1)))
		check(t, group.Add("b", new(2)))
		_, err = object.Register(r.node, &group, object.Name("group"))
		check(t, err)
		r.play("select")
	})
}

func TestRecordedReplica(t *testing.T) {
	replayed(t, "replica.txt", func(t *testing.T, r *replay) {
		var value scene
		ref := object.Named("scene")
		replica := during(r, "map", func() (*object.Replica, error) {
			return object.Map(r.ctx, r.node, ref, &value, object.MaxVersions(1), object.Writable())
		})
		equal(t, value, scene{"a", 1})
		equal(t, during(r, "sync", func() (object.Version, error) { return replica.Sync(r.ctx, object.Newest) }), 6)
		equal(t, value, scene{"a", 2})
		value.N = 7
		during(r, "propose", func() (any, error) { return nil, replica.Commit(r.ctx) })
		r.play("outrun")
		check(t, replica.Close())
		r.play("close")

		pushed := make(chan object.Ref, 1)
		object.HandlePush(r.node, "t", func(_ context.Context, p object.Pushed) error {
			defer func() { pushed <- p.Ref }()
			return p.Decode(&value)
		})
		r.play("push")
		equal(t, receive(t, pushed), object.Ref{ID: co.ID(r.script.bytes("03*16")), Name: "scene", Version: 7})
		equal(t, value, scene{N: 7})
		replica = during(r, "map the latest", func() (*object.Replica, error) {
			return object.Map(r.ctx, r.node, ref, &value, object.Latest())
		})
		equal(t, value, scene{N: 8})
		changed := replica.Changed()
		r.play("newer")
		receive(t, changed)
		fails(r, "end", object.ErrGone, func() (any, error) { return object.Fetch(r.ctx, r.node, ref.At(2), &scene{}) })
	})
}

// A journal is an object.Packer.
type journal struct{ Text, unpacked string }

func (j *journal) Pack() ([]byte, error) {
	pack := j.unpacked
	j.Text, j.unpacked = j.Text+pack, ""
	return []byte(pack), nil
}

func (j *journal) Unpack(pack []byte) error {
	j.Text += string(pack)
	return nil
}

func TestRecordedPacker(t *testing.T) {
	replayed(t, "packer.txt", func(t *testing.T, r *replay) {
		var mine, yours journal
		m, err := object.Register(r.node, &mine, object.Name("mine"))
		check(t, err)
		r.play("subscribe")
		mine.unpacked = "ab"
		during(r, "commit", func() (object.Version, error) { return m.Commit(r.ctx) })
		replica := during(r, "map", func() (*object.Replica, error) {
			return object.Map(r.ctx, r.node, object.Named("yours"), &yours)
		})
		during(r, "sync", func() (object.Version, error) { return replica.Sync(r.ctx, 2) })
		equal(t, yours.Text, "abcd")
	})
}
