package verbs

import (
	"errors"
	"fmt"
	"syscall"
	"time"
	"unsafe"
)

// Batch is the most work requests that one call posts, or completions that it returns.
const Batch = 32

// scratch is what C reads and writes on the data path. It lies outside Go's heap.
type scratch struct {
	sends       [Batch]cSendWR
	receives    [Batch]cRecvWR
	parts       [Batch]cSGE
	completions [Batch]Completion
	bad         uintptr
	eventCQ     uintptr
	eventData   uintptr
}

// A Queue is a reliable queue pair and its completion queue. It has a protection domain of
// its own, so that its peer reaches no other connection's memory.
//
// Wait may run beside the other methods. Those must be called one at a time.
type Queue struct {
	waiter
	endpoint            *Endpoint
	ops                 *cContext
	pd, channel, cq, qp uintptr
	regions             []*Region
	memory              []byte
	scratch             *scratch
	args                [3]uintptr // reused, so that a call does not allocate
}

// A Region is memory that the device knows.
type Region struct {
	Bytes []byte
	// Address and Key let the peer write to it, if it was registered for that.
	Address uint64
	Key     uint32
	local   uint32
	mr      uintptr
}

// Work is a request on Length bytes at Offset in a Region.
type Work struct {
	ID             uint64
	Region         *Region
	Offset, Length int

	// The rest is for Send only.
	Signal  bool // report success too, which stands for all earlier requests
	Write   bool // an RDMA write to Address under Key; otherwise a message
	Address uint64
	Key     uint32
}

// Limits returns how long the work queues and completion queues of e's device may be.
func (e *Endpoint) Limits() (work, completions int, err error) {
	attr := new(cDeviceAttr)
	if result, _ := call(lib.queryDevice, at[cID](e.id).verbs, uintptr(unsafe.Pointer(attr))); int32(result) != 0 {
		return 0, 0, returned("ibv_query_device", result)
	}
	return int(attr.maxQPWR), int(attr.maxCQE), nil
}

// NewQueue makes the queue pair of e, which has resolved an address or was adopted.
func (e *Endpoint) NewQueue(sends, receives int) (*Queue, error) {
	q := &Queue{endpoint: e}
	if err := q.open(sends, receives); err != nil {
		q.Close()
		return nil, explainLimit(err)
	}
	return q, nil
}

func (q *Queue) open(sends, receives int) (err error) {
	id := at[cID](q.endpoint.id)
	q.ops = at[cContext](id.verbs)
	if q.memory, err = allocate(int(unsafe.Sizeof(scratch{}))); err != nil {
		return err
	}
	q.scratch = at[scratch](addressOf(&q.memory[0]))
	if q.pd, err = create("ibv_alloc_pd", lib.allocPD, id.verbs); err != nil {
		return err
	}
	if q.channel, err = create("ibv_create_comp_channel", lib.createCompChannel, id.verbs); err != nil {
		return err
	}
	if q.file, err = pollable(at[cCompChannel](q.channel).fd); err != nil {
		return err
	}
	// A failure completes every request, signalled or not.
	if q.cq, err = create("ibv_create_cq", lib.createCQ, id.verbs, uintptr(sends+receives), 0, q.channel, 0); err != nil {
		return err
	}
	attr := &cQPInitAttr{
		sendCQ: q.cq, recvCQ: q.cq, qpType: qpReliable,
		maxSendWR: uint32(sends), maxRecvWR: uint32(receives), maxSendSGE: 1, maxRecvSGE: 1,
	}
	err = do("rdma_create_qp", lib.createQP, q.endpoint.id, q.pd, uintptr(unsafe.Pointer(attr)))
	q.qp = id.qp
	return err
}

// Close frees q and its regions. No other call may be running, on q or its endpoint.
func (q *Queue) Close() {
	q.Interrupt()
	if q.qp != 0 {
		invoke(lib.destroyQP, []uintptr{q.endpoint.id})
	}
	for _, r := range q.regions {
		destroy(lib.deregMR, &r.mr)
		free(r.Bytes)
		r.Bytes = nil
	}
	destroy(lib.destroyCQ, &q.cq)
	destroy(lib.destroyCompChannel, &q.channel)
	destroy(lib.deallocPD, &q.pd)
	free(q.memory)
	q.qp, q.regions, q.memory, q.scratch = 0, nil, nil, nil
}

// Register returns size bytes of locked memory, which live as long as q.
func (q *Queue) Register(size int, peerWrites bool) (*Region, error) {
	p, err := allocate(size)
	if err != nil {
		return nil, err
	}
	access := uintptr(accessLocalWrite)
	if peerWrites {
		access |= accessRemoteWrite
	}
	mr, err := create("ibv_reg_mr", lib.regMR, q.pd, addressOf(&p[0]), uintptr(size), access)
	if err != nil {
		free(p)
		return nil, explainLimit(fmt.Errorf("cannot lock %d KiB: %w", size>>10, err))
	}
	keys := at[cMR](mr)
	r := &Region{Bytes: p, Address: uint64(addressOf(&p[0])), Key: keys.rkey, local: keys.lkey, mr: mr}
	q.regions = append(q.regions, r)
	return r, nil
}

// explainLimit adds the likely cause to a refusal of memory.
func explainLimit(err error) error {
	limit, limited := lockLimit()
	if !limited || !errors.Is(err, syscall.ENOMEM) && !errors.Is(err, syscall.EPERM) {
		return err
	}
	return fmt.Errorf("%w: the locked-memory limit is %d KiB for all connections together:"+
		" raise it (ulimit -l, or LimitMEMLOCK under systemd), or choose a smaller ring=", err, limit>>10)
}

func (q *Queue) invoke(fn, a, b, c uintptr) uintptr {
	q.args = [3]uintptr{a, b, c}
	return invoke(fn, q.args[:])
}

// returned converts the result of a function that returns its errno, with either sign.
func returned(name string, result uintptr) error {
	if n := int32(result); n != 0 {
		return fmt.Errorf("%s: %w", name, syscall.Errno(max(n, -n)))
	}
	return nil
}

func (q *Queue) part(i int, w *Work) (list uintptr, n int32) {
	part := &q.scratch.parts[i]
	*part = cSGE{addr: w.Region.Address + uint64(w.Offset), length: uint32(w.Length), lkey: w.Region.local}
	return addressOf(part), int32(min(w.Length, 1)) // a part of length 0 means 2 GiB to some devices
}

// Send posts 1 to Batch requests to the send queue.
func (q *Queue) Send(work []Work) error {
	list := q.scratch.sends[:len(work)]
	for i := range work {
		w, wr := &work[i], &list[i]
		*wr = cSendWR{id: w.ID, opcode: opSend, remoteAddr: w.Address, rkey: w.Key}
		wr.sgList, wr.numSGE = q.part(i, w)
		if w.Write {
			wr.opcode = opWrite
		}
		if w.Signal {
			wr.flags = sendSignaled
		}
		if i > 0 {
			list[i-1].next = addressOf(wr)
		}
	}
	return returned("ibv_post_send", q.invoke(q.ops.postSend, q.qp, addressOf(&list[0]), addressOf(&q.scratch.bad)))
}

// Receive posts 1 to Batch buffers for messages.
func (q *Queue) Receive(work []Work) error {
	list := q.scratch.receives[:len(work)]
	for i := range work {
		wr := &list[i]
		*wr = cRecvWR{id: work[i].ID}
		wr.sgList, wr.numSGE = q.part(i, &work[i])
		if i > 0 {
			list[i-1].next = addressOf(wr)
		}
	}
	return returned("ibv_post_recv", q.invoke(q.ops.postRecv, q.qp, addressOf(&list[0]), addressOf(&q.scratch.bad)))
}

// Poll returns up to Batch completions, which are valid until the next Poll.
func (q *Queue) Poll() ([]Completion, error) {
	n := int32(q.invoke(q.ops.pollCQ, q.cq, Batch, addressOf(&q.scratch.completions)))
	if n < 0 {
		return nil, errors.New("ibv_poll_cq failed")
	}
	return q.scratch.completions[:n], nil
}

// Arm has the next completion end a Wait. Earlier ones do not, so a Poll must follow.
func (q *Queue) Arm() error {
	return returned("ibv_req_notify_cq", q.invoke(q.ops.reqNotify, q.cq, 0, 0))
}

// Wait sleeps until the completion that Arm asked for. A timeout of 0 means none.
func (q *Queue) Wait(timeout time.Duration) error {
	err := q.wait(timeout, func() error {
		return do("ibv_get_cq_event", lib.getCQEvent, q.channel, addressOf(&q.scratch.eventCQ), addressOf(&q.scratch.eventData))
	})
	if err == nil {
		invoke(lib.ackCQEvents, []uintptr{q.cq, 1})
	}
	return err
}

// ErrDown is the error of a connection that the peer dropped.
var ErrDown = fmt.Errorf("the peer went away without closing: %w", syscall.ECONNRESET)

// Err is nil if the request succeeded.
func (c *Completion) Err() error {
	switch c.Status {
	case 0:
		return nil
	case statusFlushed:
		return ErrDown
	case statusRetries:
		return fmt.Errorf("the peer's device does not answer: %w", syscall.ECONNRESET)
	}
	return fmt.Errorf("an RDMA request failed (%s): %w", text(lib.statusText, c.Status), syscall.ECONNRESET)
}
