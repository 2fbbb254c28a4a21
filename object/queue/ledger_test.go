package queue

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A world is a ledger and its consumers' hands, with a seeded network between them.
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
	hand
	account         *account
	up, down, large []func() // messages on their way
	calls           []uint64 // the waiting calls: a Pop's ticket, or 0 for a Next
	started         []delivery
}

func itemIn(data []byte) int { return int(binary.LittleEndian.Uint32(data)) }

func (k *worker) ok(err error) {
	if err != nil {
		k.Fatal(err)
	}
}

func (k *worker) hasRoom(int) bool { return k.IntN(8) > 0 }

func (k *worker) deliver(number uint64, j *job) {
	if want := 1 + k.losses[itemIn(j.data)]; j.attempt != want {
		k.Fatalf("item %d is at attempt %d, want %d", itemIn(j.data), j.attempt, want)
	}
	lane := []*[]func(){&k.down, &k.large}[k.IntN(2)]
	*lane = append(*lane, func() { k.ok(k.receive(delivery{number: number, data: buffer.Slice{Data: j.data}})) })
}

func (k *worker) recall(sent uint64) {
	k.down = append(k.down, func() { k.ok(k.learn(sent)); k.tell(true, k.shed()) })
}

func (k *worker) empty(sent, ticket uint64) {
	if len(k.ready) > 0 || slices.ContainsFunc(k.accounts, func(a *account) bool { return a.spare() > 0 }) {
		k.Fatal("a consumer is told that the queue is empty while an item waits")
	}
	k.down = append(k.down, func() { k.ok(k.learn(sent)); k.emptyAt = ticket })
}

func (k *worker) tell(recalled bool, returned []uint64) {
	r := k.report(recalled, returned)
	k.up = append(k.up, func() { k.ledger.report(k.account, r) })
}

func (k *worker) call(pop bool) {
	ticket := uint64(0)
	if k.waiting++; pop {
		k.ticket++
		ticket = k.ticket
	}
	k.calls = append(k.calls, ticket)
	k.tell(false, nil)
}

// wake lets a waiting call return, if it has a reason to.
func (k *worker) wake(i int, timeout bool) {
	d, ok := k.take()
	if ok {
		k.started = append(k.started, d)
	}
	if ok || timeout || k.calls[i] != 0 && k.dry(k.calls[i]) {
		k.calls = slices.Delete(k.calls, i, i+1)
		k.waiting--
		k.tell(false, nil)
	}
}

func (k *worker) finish() {
	for _, d := range k.started {
		k.finished[itemIn(d.data.Data)]++
		k.up = append(k.up, func() { k.done(k.account, d.number) })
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
	k := &worker{world: w, hand: hand{prefetch: w.IntN(6)}}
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
		w.leave(k.account)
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
	default:
		arrive([]*[]func(){&k.up, &k.up, &k.down, &k.large}[w.IntN(4)])
	}
}

func (w *world) settle() {
	for moved, rounds := true, 0; moved; rounds++ {
		if moved = false; rounds > 10000 {
			w.Fatal("the messages never end")
		}
		for _, k := range w.workers {
			moved = arrive(&k.up) || arrive(&k.down) || arrive(&k.large) || moved
		}
	}
}

// drain stops all workers but one, which must then get everything before it hears "empty".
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
		if k.wake(0, false); len(k.calls) > 0 {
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
			if w.unpaid != 0 {
				t.Fatalf("%d bytes are still counted", w.unpaid)
			}
		})
	}
	if repeats == 0 {
		t.Error("no loss made an item be done twice")
	}
}

func TestHandRefusesAFlood(t *testing.T) {
	var h hand
	if err := h.receive(delivery{number: 1 << 60}); err == nil || len(h.pending) > 0 {
		t.Fatalf("%d pending, error %v", len(h.pending), err)
	}
}
