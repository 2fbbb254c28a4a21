package compat

import (
	"strings"
	"testing"
	"time"

	"github.com/vmihailenco/msgpack/v5"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

func plainOpening() opening {
	o := opening{preamble: []byte("\x89CoL\x01\x00\x01\x00"), verdict: fields(0)}
	for flag := range o.hellos {
		o.hellos[flag] = fields(0b111111, id{1}, id{2}, flag, "client", 0, 0,
			int64(100*time.Millisecond), int64(1<<20), int64(1<<20), 10)
	}
	return o
}

func pack(t *testing.T, v any) rest {
	b, err := msgpack.Marshal(v)
	check(t, err)
	return b
}

func unpack[T any](t *testing.T, b []byte) (v T) {
	t.Helper()
	check(t, msgpack.Unmarshal(b, &v))
	return v
}

func (c *client) lookUp(name string, kind int) (handle uint64) {
	c.send(control, 0x0101, 1, 0, 1, 0, name)
	answer := c.next(0x0102).expect(1, 1)
	answer.id()
	answer.expect(0, 1, 0, kind).id()
	return answer.expect(name).number()
}

// applyTo is the part of the difference format that a struct of scalars needs.
func applyTo(value, difference any) any {
	d := difference.([]any)
	if d[0] == int8(0) {
		return d[1]
	}
	m := value.(map[string]any)
	for d = d[1:]; len(d) > 0; d = d[2:] {
		m[d[0].(string)] = applyTo(m[d[0].(string)], d[1])
	}
	return m
}

func TestClientWrittenFromThePages(t *testing.T) {
	t.Parallel()
	ctx, n := startNode(t)
	c := newClient(t)
	c.dial(n.Addr(), plainOpening())
	peer := n.Peers()[0]
	equal(t, peer.Name(), "client")
	c.next(0x0003)
	_, err := peer.Clock(ctx) // needs the client's pongs
	check(t, err)

	// An object.
	value := scene{"first", 1}
	master, err := object.Register(n, &value, object.Name("scene"))
	check(t, err)
	handle := c.lookUp("scene", 2)
	c.send(control, 0x0301, 1, handle, 0, 0, 0, 0, 1, handle, 0, 0)
	replica := unpack[any](t, c.next(0x0306).expect(1, 1).data)
	equal[any](t, replica, map[string]any{"Title": "first", "N": int8(1)})
	for i, title := range []string{"small", strings.Repeat("large", 8<<10)} {
		value.Title = title
		_, err := master.Commit(ctx)
		check(t, err)
		change := c.next(0x0307).expect(handle, 2+i)
		equal(t, change.lane, []lane{control, bulk}[i])
		replica = applyTo(replica, unpack[any](t, change.data))
		equal[any](t, replica, map[string]any{"Title": title, "N": int8(1)})
	}

	// Commands.
	c.send(control, 0x0201, 1, "echo", pack(t, "hello"))
	equal(t, unpack[string](t, c.next(0x0202).expect(1).data), "hello")
	noted := notes(n)
	c.send(control, 0x0205, 2, "note", pack(t, "second"))
	c.send(bulk, 0x0205, 1, "note", pack(t, "first"))
	equal(t, receive(t, noted)+" "+receive(t, noted), "first second")

	// A barrier, without a value and with one.
	b, err := barrier.New(n, 2, barrier.Name("swap"))
	check(t, err)
	c.send(control, 0x0401, 1, c.lookUp("swap", 3), 0)
	c.next(0x0406).expect(1, 1, 1, 2)
	c.send(control, 0x0402, 1, 1, 1, 0, 0)
	round, err := b.Enter(ctx)
	check(t, err)
	c.next(0x0407).expect(1, 1, 1, round.Time.UnixNano(), 2, 0)
	c.send(control, 0x0402, 1, 1, 2, 1, 0, string(pack(t, "mine")))
	round, values, err := barrier.Gather(ctx, b, "yours")
	check(t, err)
	released := c.next(0x0407).expect(1, 1, 2, round.Time.UnixNano(), 2, 0, 2)
	told := map[id]string{}
	for _, v := range values {
		equal(t, released.id(), id(v.Node))
		equal(t, unpack[string](t, []byte(released.text())), v.Value)
		told[id(v.Node)] = v.Value
	}
	equal(t, told, map[id]string{{1}: "mine", id(n.ID()): "yours"})

	// A queue.
	jobs, err := queue.New[string](n, queue.Name("jobs"))
	check(t, err)
	check(t, jobs.Push(ctx, "job"))
	c.send(control, 0x0501, 1, c.lookUp("jobs", 4))
	c.next(0x0505).expect(1)
	c.send(control, 0x0502, 1, 0, 1, 0, 0, 0, 0)
	equal(t, unpack[string](t, c.next(0x0506).expect(1, 1, 1).data), "job")
	c.send(control, 0x0502, 1, 1, 0, 0, 0, 0, 0)
	c.send(control, 0x0503, 1, 1)
	check(t, jobs.Wait(ctx))

	// Goodbye, which the node answers by closing.
	for e := range n.Events(ctx) {
		if e.Kind != co.Joined {
			equal(t, e.Kind, co.Left)
			break
		}
		c.send(control, 0x0004)
		c.send(bulk, 0x0004)
	}
	c.readers.Wait()
	check(t, ctx.Err())
}
