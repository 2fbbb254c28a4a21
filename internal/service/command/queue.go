package command

import (
	"container/list"
	"context"
	"errors"
	"sync"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

// A Queue holds commands until the application runs them. It needs no bound of its own:
// a call in it counts as running, and a send is not paid for.
type Queue struct {
	node  *node.Node
	ready chan struct{} // for the application's select
	wake  chan struct{} // for Wait
	pace  poll.Pace

	mu      sync.Mutex
	jobs    list.List
	added   uint64
	running bool
}

// A job is a command in a Queue. Whoever takes it out either runs or drops it.
type job struct {
	queue   *Queue
	ctx     context.Context
	handler Handler
	from    *node.Peer
	request buffer.Slice
	result  *buffer.Buffer
	settle  func(error) // nil for a call

	number uint64
	place  *list.Element // guarded by queue.mu; nil once it is taken out
	done   chan struct{} // closed when err is set
	err    error
}

// NewQueue returns a queue that lasts as long as n.
func NewQueue(n *node.Node) *Queue {
	q := &Queue{node: n, ready: make(chan struct{}, 1), wake: make(chan struct{}, 1)}
	context.AfterFunc(n.Context(), func() {
		for j := q.take(^uint64(0)); j != nil; j = q.take(^uint64(0)) {
			j.drop(node.ErrClosed)
		}
	})
	return q
}

// errQueued tells the sends' worker that a queue has taken the send over, and will settle it.
var errQueued = errors.New("command is queued")

// With applies co's HandleOptions to h. Every handler of the application's has to pass through
// it, also without options: it is what makes a send wait for earlier ones that are in a queue.
func With[Option any](h Handler, opts []Option) Handler {
	if h == nil {
		return nil
	}
	var q *Queue
	for _, o := range opts {
		if o, ok := any(o).(interface{ Queue() *Queue }); ok {
			q = o.Queue()
		}
	}
	return func(ctx context.Context, from *node.Peer, request buffer.Slice, result *buffer.Buffer) error {
		t, _ := ctx.Value(orderKey{}).(*order)
		err := t.await(ctx, q)
		if q != nil && q.node != from.Node() {
			err = errors.New("the handler's command queue belongs to another node")
		}
		if err != nil {
			request.Release()
			return err
		}
		if q == nil {
			return h(ctx, from, request, result)
		}
		j := &job{queue: q, ctx: ctx, handler: h, from: from, request: request, result: result, done: make(chan struct{})}
		if t == nil {
			q.add(j)
			return j.await()
		}
		// The worker goes on to the next send, so that one Run finds all that have arrived.
		j.settle, t.last = t.settler(), j
		t.queue.Store(q)
		q.add(j)
		t.sweep() // the link may have been dropped meanwhile
		return errQueued
	}
}

func (q *Queue) add(j *job) {
	q.mu.Lock()
	if q.closed() {
		q.mu.Unlock()
		j.drop(node.ErrClosed)
		return
	}
	defer q.mu.Unlock()
	q.added++
	j.number, j.place = q.added, q.jobs.PushBack(j)
	q.announce()
}

func (q *Queue) closed() bool { return q.node.Context().Err() != nil }

// announce makes the channels show the queue's state. The caller holds q.mu.
func (q *Queue) announce() {
	ready := q.jobs.Len() > 0 || q.closed()
	if wait.Show(q.ready, ready); ready {
		wait.Signal(q.wake)
	}
}

// take removes the first job, unless its number is beyond last.
func (q *Queue) take(last uint64) *job {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.announce()
	first := q.jobs.Front()
	if first == nil || first.Value.(*job).number > last {
		return nil
	}
	j := q.jobs.Remove(first).(*job)
	j.place = nil
	return j
}

func (q *Queue) withdraw(j *job) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if j.place == nil {
		return false
	}
	q.jobs.Remove(j.place)
	j.place = nil
	q.announce()
	return true
}

func (q *Queue) withdrawSends(from *node.Peer) (sends []*job) {
	q.mu.Lock()
	defer q.mu.Unlock()
	defer q.announce()
	for e := q.jobs.Front(); e != nil; {
		j := e.Value.(*job)
		if e = e.Next(); j.from == from && j.settle != nil {
			q.jobs.Remove(j.place)
			j.place, sends = nil, append(sends, j)
		}
	}
	return sends
}

// Run runs the commands that are waiting, and none that come meanwhile, so that a flood can't hold it.
func (q *Queue) Run() (count int, err error) {
	q.mu.Lock()
	last, nested := q.added, q.running
	q.running = true
	q.mu.Unlock()
	if nested {
		return 0, errors.New("the command queue is being run already")
	}
	defer func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		q.running = false
	}()
	for j := q.take(last); j != nil; j = q.take(last) {
		if err := j.ctx.Err(); err != nil {
			j.drop(err)
			continue
		}
		j.run()
		count++
	}
	if q.closed() {
		return count, node.ErrClosed
	}
	return count, nil
}

// Wait returns once a command is waiting.
func (q *Queue) Wait(ctx context.Context) error {
	defer func() { // the signal that it took may be another waiter's too
		q.mu.Lock()
		defer q.mu.Unlock()
		q.announce()
	}()
	for {
		switch {
		case q.closed():
			return node.ErrClosed
		case ctx.Err() != nil:
			return ctx.Err()
		case q.Len() > 0:
			return nil
		}
		if err := q.node.Wait(ctx, q.wake, &q.pace); err != nil {
			return err
		}
	}
}

// Ready has a value while Run has something to do or to report.
func (q *Queue) Ready() <-chan struct{} { return q.ready }

// Len counts the commands that are waiting.
func (q *Queue) Len() int {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.jobs.Len()
}

// await waits for a call's result. A handler that has begun is waited for, as it writes to j.result.
func (j *job) await() error {
	select {
	case <-j.done:
	case <-j.ctx.Done():
		if j.queue.withdraw(j) {
			j.drop(j.ctx.Err())
		}
		<-j.done
	}
	return j.err
}

func (j *job) run() {
	err := errors.New("the handler ended its goroutine")
	defer func() {
		if v := recover(); v != nil {
			err = panicked(v)
		}
		j.finish(err)
	}()
	err = j.handler(j.ctx, j.from, j.request, j.result)
}

func (j *job) drop(err error) {
	j.request.Release()
	j.finish(err)
}

func (j *job) finish(err error) {
	j.err, j.request = err, buffer.Slice{}
	if j.settle != nil {
		j.settle(err)
	}
	close(j.done)
}
