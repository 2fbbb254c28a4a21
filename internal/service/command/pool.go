package command

import (
	"sync"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/transport/poll"
	"github.com/collage/collage/internal/wait"
)

const idleWorkers = 4

// A pool runs handlers. A worker that is done polls the node for a moment, so that in a
// run of calls it reads the next request itself and no thread has to be woken.
type pool struct {
	node *node.Node
	pace poll.Pace

	mu   sync.Mutex
	idle []*worker // the last is the one most likely to be polling
}

type worker struct {
	ready chan struct{}
	job   func()
}

// run never waits: whoever calls it bounds the number of jobs.
func (p *pool) run(job func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if n := len(p.idle); n > 0 {
		w := p.idle[n-1]
		p.idle, w.job = p.idle[:n-1], job
		wait.Signal(w.ready)
		return
	}
	go p.work(&worker{ready: make(chan struct{}, 1), job: job})
}

func (p *pool) work(w *worker) {
	for w.job != nil {
		job := w.job
		w.job = nil
		job()
		if !p.rest(w) {
			return
		}
		if p.node.Wait(p.node.Context(), w.ready, &p.pace) != nil {
			p.mu.Lock() // a job may have come with the node's end; none comes after
			p.idle = nil
			p.mu.Unlock()
		}
	}
}

func (p *pool) rest(w *worker) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.idle) >= idleWorkers || p.node.Context().Err() != nil {
		return false
	}
	p.idle = append(p.idle, w)
	return true
}
