package co

import (
	"context"

	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/command"
)

// A CommandQueue holds commands until the application runs them on a goroutine of its choice,
// such as the one that is locked to its OpenGL thread. Handlers are put on it with [OnQueue].
//
// A command in the queue counts against its sender's bounds as one that is being handled does.
// Heartbeats, objects and barriers go on whether or not the queue is run.
type CommandQueue struct{ queue *command.Queue }

// NewCommandQueue returns a queue for handlers on n. When n closes, what is in it is dropped.
func NewCommandQueue(n *Node) *CommandQueue { return &CommandQueue{command.NewQueue(node.Of(n))} }

// OnQueue makes a handler run only inside q's Run. With a nil q it runs as usual.
//
// Sends from one node stay in order across all handlers, so one that is in the queue holds up
// that node's later Sends. A Call whose caller gives up or is lost leaves the queue.
func OnQueue(q *CommandQueue) HandleOption {
	if q == nil {
		return queueOption{}
	}
	return queueOption{q.queue}
}

type queueOption struct{ queue *command.Queue }

func (queueOption) handleOption() {}

// Queue is how command.With knows the option.
func (o queueOption) Queue() *command.Queue { return o.queue }

// Run handles the commands that are waiting, on the caller's goroutine, and returns their number.
// It never waits for more, and leaves those that come meanwhile to the next Run.
// A handler's error or panic goes where it would without a queue.
// Run fails once the node is closed, and while another Run is under way.
func (q *CommandQueue) Run() (int, error) { return q.queue.Run() }

// Wait returns once a command is waiting, ctx has ended or the node is closed. It runs nothing.
func (q *CommandQueue) Wait(ctx context.Context) error { return q.queue.Wait(ctx) }

// Ready is for a select. It is ready when Run has something to handle or to report;
// call Run after each receive.
func (q *CommandQueue) Ready() <-chan struct{} { return q.queue.Ready() }

// Len counts the commands that are waiting.
func (q *CommandQueue) Len() int { return q.queue.Len() }
