package queue

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A world is a ledger and its consumers' inboxes, with a seeded network between them.
type world struct {
	*testing.T
	*rand.Rand
	ledger
	workers  []*worker
	finished []int // by item: how often a worker has finished it
	losses   []int // by item: how many consumers were lost holding it
}

type worker struct {
	*world
	inbox
	account         *account
	up, down, large []func() // messages on their way
	calls           []*call  // that have not returned
	full            bool     // its link
	asked, granted  bool     // room
	started         []Delivery
}

func itemIn(data []byte) int { return int(binary.LittleEndian.Uint32(data)) }

func (k *worker) ok(err error) {
	if err != nil {
		k.Fatal(err)
	}
}

func (k *worker) reserve(int) bool {
	if k.asked {
		k.Fatal("room is asked for twice, which loses the place in the line")
	}
	// Granted room may be on the other connection than the item needs.
	k.granted = k.granted && k.IntN(8) > 0 || !k.full
	k.asked = !k.granted
	return k.granted
}

func (k *worker) release() {
	if k.granted = false; k.asked {
		k.Fatal("a place in the line is given up")
	}
}

func (k *worker) grant() bool {
	if !k.asked {
		return false
	}
	k.asked, k.granted = false, true
	k.resume(k.account)
	return true
}

func (k *worker) deliver(number uint64, j *job) {
	if !k.granted {
		k.Fatal("an item is sent without room")
	}
	k.granted = false
	if want := 1 + k.losses[itemIn(j.data)]; j.attempt != want {
		k.Fatalf("item %d is at attempt %d, want %d", itemIn(j.data), j.attempt, want)
	}
	lane := []*[]func(){&k.down, &k.large}[k.IntN(2)]
	*lane = append(*lane, func() { k.ok(k.receive(Delivery{Number: number, Data: buffer.Slice{Data: j.data}})) })
}

func (k *worker) recall(sent uint64) {
	k.down = append(k.down, func() { k.ok(k.learn(sent)); k.tell(true, k.shed()) })
}

func (k *worker) empty(sent, ticket uint64) {
	if len(k.ledger.ready) > 0 || slices.ContainsFunc(k.workers, func(o *worker) bool { return o.account != nil && o.account.spare() > 0 }) {
		k.Fatal("a consumer is told that the queue is empty while an item waits")
	}
	k.down = append(k.down, func() { k.ok(k.inbox.empty(sent, ticket)) })
}

func (k *worker) tell(recalled bool, returned []uint64) {
	r := k.report(recalled, returned)
	k.up = append(k.up, func() { k.ledger.report(k.account, r) })
}

func (k *worker) call(pop bool) {
	if k.ready() {
		k.started = append(k.started, k.take())
	} else {
		k.calls = append(k.calls, k.await(pop))
	}
	k.tell(false, nil)
}

// wake lets a waiting call return, if it has a reason to.
func (k *worker) wake(i int, timeout bool) {
	switch c := k.calls[i]; {
	case c.delivery.Number != 0:
		k.started = append(k.started, c.delivery)
	case c.answered && c.ticket == 0:
		k.Fatal("a Next is told that the queue is empty")
	case c.answered:
	case timeout:
		k.cancel(c)
	default:
		return
	}
	k.calls = slices.Delete(k.calls, i, i+1)
	k.tell(false, nil)
}

func (k *worker) finish() {
	for _, d := range k.started {
		k.finished[itemIn(d.Data.Data)]++
		k.up = append(k.up, func() { k.done(k.account, d.Number) })
	}
	k.started = nil
}

func arrive(lane *[]func()) bool {
	if len(*lane) == 0 {
		return false
	}
	message := (*lane)[0]
	*lane = (*lane)[1:]
	message()
	return true
}

func (w *world) hire() *worker {
	k := &worker{world: w, inbox: inbox{prefetch: w.IntN(6)}}
	k.account = w.join(k)
	return k
}

func (w *world) step(lossy bool) {
	i := w.IntN(len(w.workers))
	switch k, n := w.workers[i], w.IntN(100); {
	case n < 3:
		var items [][]byte
		for range w.IntN(8) {
			items = append(items, binary.LittleEndian.AppendUint32(nil, uint32(len(w.finished))))
			w.finished, w.losses = append(w.finished, 0), append(w.losses, 0)
		}
		w.push(items)
	case n < 4 && lossy:
		for _, j := range k.account.held {
			w.losses[itemIn(j.data)]++
		}
		gone := k.account
		k.account = nil
		w.leave(gone)
		w.workers[i] = w.hire()
	case n < 6: // about items that it does not hold
		w.done(k.account, k.account.sent+1)
		r := k.account.last
		r.recalled, r.returned = false, []uint64{0, k.account.sent + 1}
		w.report(k.account, r)
	case n < 16 && len(k.calls) < 3:
		k.call(w.IntN(2) == 0)
	case n < 32 && len(k.calls) > 0:
		k.wake(w.IntN(len(k.calls)), w.IntN(6) == 0)
	case n < 38:
		k.finish()
	case n < 40:
		k.full = !k.full
	case n < 45:
		k.grant()
	default:
		arrive([]*[]func(){&k.up, &k.up, &k.down, &k.large}[w.IntN(4)])
	}
	for _, k := range w.workers {
		if k.granted {
			w.Fatal("room is held without an item")
		}
		wanted := k.account.spare() < 0 && len(w.ready) > 0 ||
			k.account.spare() < k.account.last.prefetch && !k.account.recalled && !k.account.last.recalled && len(w.ready) >= len(w.workers)
		if wanted && !k.asked {
			w.Fatal("a consumer is held up, and not by its own link")
		}
	}
}

func (w *world) settle() {
	for moved, rounds := true, 0; moved; rounds++ {
		if moved = false; rounds > 10000 {
			w.Fatal("the messages never end")
		}
		for _, k := range w.workers {
			moved = arrive(&k.up) || arrive(&k.down) || arrive(&k.large) || k == w.workers[0] && k.grant() || moved
		}
	}
}

// drain stops all workers but one, which must then get everything before it is told "empty".
// Full links stay full, and only its own grants room.
func (w *world) drain() {
	for _, k := range w.workers {
		for len(k.calls) > 0 {
			k.wake(0, true)
		}
		k.finish()
	}
	for k, more := w.workers[0], true; more; {
		w.settle()
		k.call(true)
		w.settle()
		if len(k.calls) > 0 {
			k.wake(0, false)
		}
		if len(k.calls) > 0 {
			w.Fatal("a Pop gets no answer")
		}
		more = len(k.started) > 0
		k.finish()
	}
}

func TestEveryItemIsDone(t *testing.T) {
	repeats := 0
	for seed := range uint64(600) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := &world{T: t, Rand: rand.New(rand.NewPCG(seed, 0))}
			for range 1 + w.IntN(4) {
				w.workers = append(w.workers, w.hire())
			}
			for range 1500 {
				w.step(seed%2 == 1)
			}
			w.drain()
			for item, n := range w.finished {
				if n < 1 || n > 1+w.losses[item] {
					t.Fatalf("item %d was done %d times, with %d losses", item, n, w.losses[item])
				}
				repeats += n - 1
			}
			if w.backlog != 0 {
				t.Fatalf("%d bytes are still counted", w.backlog)
			}
		})
	}
	if repeats == 0 {
		t.Error("no loss made an item be done twice")
	}
}

func TestInboxRefusesAFlood(t *testing.T) {
	var h inbox
	if err := h.receive(Delivery{Number: 1 << 60}); err == nil || len(h.pending) > 0 {
		t.Fatalf("%d pending, error %v", len(h.pending), err)
	}
}

// A tally is a sink that counts the items, on a link that is never full.
type tally struct{ items int }

func (*tally) reserve(int) bool       { return true }
func (*tally) release()               {}
func (c *tally) deliver(uint64, *job) { c.items++ }
func (*tally) recall(uint64)          {}
func (*tally) empty(_, _ uint64)      {}

// If each event looked at each account, this would take some 10¹¹ steps.
func TestEventsDoNotVisitEveryAccount(t *testing.T) {
	const n = 400_000
	var l ledger
	var sent tally
	accounts := make([]*account, n)
	for i := range accounts {
		accounts[i] = l.join(&sent)
		l.report(accounts[i], report{waiting: 1})
	}
	for range n / 2 {
		l.push([][]byte{nil})
	}
	l.leave(accounts[:n/2]...)
	for _, a := range accounts[n/2:] {
		l.leave(a)
	}
	if sent.items != n || len(l.ready) != n/2 {
		t.Fatalf("%d deliveries, and %d items are back", sent.items, len(l.ready))
	}
}

func TestClearAnswersAPopThatWaitsForRoom(t *testing.T) {
	w := &world{T: t, Rand: rand.New(rand.NewPCG(1, 0)), losses: []int{0}}
	w.workers = []*worker{w.hire(), w.hire()}
	k := w.workers[1]
	k.full = true
	w.push([][]byte{make([]byte, 4)})
	k.call(true)
	if w.settle(); k.calls[0].answered {
		t.Fatal("the Pop did not wait for room")
	}
	w.clear()
	if w.settle(); !k.calls[0].answered || k.calls[0].delivery.Number != 0 {
		t.Fatalf("the Pop is %+v", k.calls[0])
	}
}
