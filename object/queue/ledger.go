package queue

import (
	"container/heap"
	"slices"
)

// A job is an item as its master keeps it.
type job struct {
	order   uint64
	attempt int
	data    []byte
}

// cost is what an item counts against Limits.Backlog, its bookkeeping included.
func cost(data []byte) int64 { return int64(len(data)) + 64 }

// jobs is a heap in the order of pushing, which puts what comes back ahead of the rest.
type jobs []*job

func (h jobs) Len() int           { return len(h) }
func (h jobs) Less(i, j int) bool { return h[i].order < h[j].order }
func (h jobs) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *jobs) Push(j any)        { *h = append(*h, j.(*job)) }

func (h *jobs) Pop() any {
	last := len(*h) - 1
	j := (*h)[last]
	*h = slices.Delete(*h, last, last+1)
	return j
}

// An ear hears what the ledger tells one consumer. Deliveries to it are numbered from 1.
type ear interface {
	hasRoom(size int) bool
	deliver(number uint64, j *job)
	recall(sent uint64)
	empty(sent, ticket uint64)
}

// A report is a consumer's state, which it sends whenever that changes.
type report struct {
	taken    uint64   // deliveries that it has started or returned
	waiting  int      // calls that wait for an item
	prefetch int      // items that it wants beyond those
	ticket   uint64   // of the newest Pop that had to wait
	recalled bool     // this answers a recall
	returned []uint64 // deliveries that it will not start
}

// An account is what the master knows of one consumer.
type account struct {
	ear       ear
	last      report
	sent      uint64
	held      map[uint64]*job // by delivery
	answered  uint64          // the newest ticket that was told "empty"
	recalling bool
}

// spare is how many unstarted items no call waits for. Below zero, calls wait for items.
func (a *account) spare() int { return int(a.sent-a.last.taken) - a.last.waiting }

// A ledger is the master's bookkeeping. It has no locks, clocks or sockets.
type ledger struct {
	ready    jobs
	accounts []*account
	turn     int // the account that was served last
	pushed   uint64
	unpaid   int64 // cost of the items that are not done
}

func (l *ledger) push(items [][]byte) {
	for _, data := range items {
		l.pushed++
		l.unpaid += cost(data)
		heap.Push(&l.ready, &job{order: l.pushed, attempt: 1, data: data})
	}
	l.dispatch()
}

func (l *ledger) clear() int {
	dropped := l.ready
	l.ready = nil
	for _, j := range dropped {
		l.unpaid -= cost(j.data)
	}
	return len(dropped)
}

func (l *ledger) join(e ear) *account {
	a := &account{ear: e, held: map[uint64]*job{}}
	l.accounts = append(l.accounts, a)
	return a
}

// leave takes several at once, so that no item passes from one lost consumer to the next.
func (l *ledger) leave(gone ...*account) {
	l.accounts = slices.DeleteFunc(l.accounts, func(a *account) bool { return slices.Contains(gone, a) })
	for _, a := range gone {
		for _, j := range a.held {
			j.attempt++
			heap.Push(&l.ready, j)
		}
		clear(a.held)
	}
	l.dispatch()
}

func (l *ledger) done(a *account, number uint64) {
	if j := a.held[number]; j != nil {
		delete(a.held, number)
		l.unpaid -= cost(j.data)
	}
}

func (l *ledger) report(a *account, r report) {
	for _, number := range r.returned {
		if j := a.held[number]; j != nil {
			delete(a.held, number)
			heap.Push(&l.ready, j)
		}
	}
	r.taken, r.returned = min(max(r.taken, a.last.taken), a.sent), nil
	a.last, a.recalling = r, a.recalling && !r.recalled
	l.dispatch()
}

func (l *ledger) dispatch() {
	l.deal(0, func(a *account) bool { return a.spare() < 0 })
	// The last few stay here for whoever asks first, which mostly saves the recall.
	l.deal(len(l.accounts)-1, func(a *account) bool {
		busy := a.recalling || a.last.recalled // it has taken nothing since it was recalled
		return a.spare() < a.last.prefetch && !busy && a.ear.hasRoom(len(l.ready[0].data))
	})
	if !slices.ContainsFunc(l.accounts, func(a *account) bool { return a.spare() < 0 }) {
		return
	}
	recalling := false
	for _, a := range l.accounts {
		if a.spare() > 0 && !a.recalling {
			a.recalling = true
			a.ear.recall(a.sent)
		}
		recalling = recalling || a.recalling
	}
	for _, a := range l.accounts {
		if !recalling && a.spare() < 0 && a.last.ticket > a.answered {
			a.answered = a.last.ticket
			a.ear.empty(a.sent, a.answered)
		}
	}
}

// deal hands out one item at a time, in turn, until only keep are left or nobody wants one.
func (l *ledger) deal(keep int, wants func(*account) bool) {
	for passed := 0; passed < len(l.accounts) && len(l.ready) > keep; passed++ {
		l.turn = (l.turn + 1) % len(l.accounts)
		if a := l.accounts[l.turn]; wants(a) {
			a.sent++
			a.held[a.sent] = heap.Pop(&l.ready).(*job)
			a.ear.deliver(a.sent, a.held[a.sent])
			passed = -1
		}
	}
}
