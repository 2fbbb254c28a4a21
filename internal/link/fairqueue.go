package link

import (
	"cmp"
	"container/heap"

	"github.com/collage/collage/internal/encoding/buffer"
)

// A fairQueue orders large messages so that each sender gets the same number of bytes through, by
// start-time fair queueing. A sender that was idle goes next, however much another has queued.
type fairQueue struct {
	messages bulkMessages
	now      uint64 // the start of the message that was taken last
	latest   uint64 // of any message so far
	count    uint64
}

type bulkMessage struct {
	head         []byte // with the frame's header
	body         buffer.Slice
	room         Room
	start, count uint64
}

// push puts a message without room behind all that is queued.
func (q *fairQueue) push(m *bulkMessage) {
	m.start = q.latest
	if s := m.room.sender; s != nil {
		m.start = max(q.now, s.next)
		s.next = m.start + uint64(m.room.size)
	}
	q.count++
	m.count, q.latest = q.count, max(q.latest, m.start)
	heap.Push(&q.messages, m)
}

// pop returns nil if the queue is empty.
func (q *fairQueue) pop() *bulkMessage {
	if len(q.messages) == 0 {
		return nil
	}
	m := heap.Pop(&q.messages).(*bulkMessage)
	q.now = m.start
	return m
}

type bulkMessages []*bulkMessage

func (h bulkMessages) Len() int      { return len(h) }
func (h bulkMessages) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *bulkMessages) Push(m any)   { *h = append(*h, m.(*bulkMessage)) }

func (h bulkMessages) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(h[i].start, h[j].start), cmp.Compare(h[i].count, h[j].count)) < 0
}

func (h *bulkMessages) Pop() any {
	last := len(*h) - 1
	m := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return m
}
