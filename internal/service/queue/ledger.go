package queue

import "container/heap"

// A ledger is the master's bookkeeping. It has no locks, clocks or sockets.
// An item belongs to no consumer until there is room to send it, so a full link holds none back.
type ledger struct {
	ready    jobs
	pushed   uint64
	backlog  int64 // cost of the items that are not done
	accounts int
	in       [states]chain[account] // so that no event looks at the accounts that it does not concern
}

func (l *ledger) push(items [][]byte) {
	for _, data := range items {
		l.pushed++
		l.backlog += cost(data)
		heap.Push(&l.ready, &job{order: l.pushed, attempt: 1, data: data})
	}
	l.dispatch()
}

func (l *ledger) clear() int {
	dropped := l.ready
	l.ready = nil
	for _, j := range dropped {
		l.backlog -= cost(j.data)
	}
	l.dispatch() // a Pop may have waited for room for one of them
	return len(dropped)
}

func (l *ledger) join(s sink) *account {
	l.accounts++
	return &account{sink: s, held: map[uint64]*job{}}
}

// leave takes several at once, so that no item passes from one lost consumer to the next.
func (l *ledger) leave(gone ...*account) {
	for _, a := range gone {
		l.accounts--
		for s := range states {
			l.in[s].remove(&a.places[s])
		}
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
		l.backlog -= cost(j.data)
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
	a.last, a.recalled = r, a.recalled && !r.recalled
	l.file(a)
	l.dispatch()
}

// resume goes on with an account whose room has been granted.
func (l *ledger) resume(a *account) {
	a.blocked = false
	l.file(a)
	if l.dispatch(); !a.blocked {
		a.sink.release()
	}
}

// file follows each change to an account.
func (l *ledger) file(a *account) {
	for s, in := range a.states() {
		l.in[s].set(&a.places[s], a, in)
	}
}

func (l *ledger) dispatch() {
	l.distribute(servable, 0)
	// The last few stay here for whoever asks first, which mostly saves the recall.
	l.distribute(prefetching, l.accounts-1)
	if len(l.ready) > 0 || l.in[waiting].front() == nil {
		return // any call that waits, waits for room
	}
	for a := l.in[recallable].front(); a != nil; a = l.in[recallable].front() {
		a.recalled = true
		l.file(a)
		a.sink.recall(a.sent)
	}
	if l.in[recalling].front() != nil {
		return
	}
	for a := l.in[unanswered].front(); a != nil; a = l.in[unanswered].front() {
		a.answered = a.last.ticket
		l.file(a)
		a.sink.empty(a.sent, a.answered)
	}
}

// distribute gives the accounts in a state one item each, in turn, until only keep are left or none wants one.
func (l *ledger) distribute(s state, keep int) {
	for a := l.in[s].front(); a != nil && len(l.ready) > keep; a = l.in[s].front() {
		a.blocked = !a.sink.reserve(len(l.ready[0].data))
		if !a.blocked {
			a.sent++
			a.held[a.sent] = heap.Pop(&l.ready).(*job)
			a.sink.deliver(a.sent, a.held[a.sent])
		}
		l.in[s].remove(&a.places[s])
		l.file(a)
	}
}
