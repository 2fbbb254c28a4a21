package verbs

// These types mirror the C structures on 64-bit Linux. A tag names the C member, and a test
// compares each offset, size and constant with the headers.

type cContext struct {
	_         [12]uintptr
	pollCQ    uintptr `c:"ops.poll_cq"`
	reqNotify uintptr `c:"ops.req_notify_cq"`
	_         [12]uintptr
	postSend  uintptr `c:"ops.post_send"`
	postRecv  uintptr `c:"ops.post_recv"`
}

type cDeviceAttr struct {
	_       [14]uint64
	maxQPWR int32 `c:"max_qp_wr"`
	_       [4]int32
	maxCQE  int32 `c:"max_cqe"`
	_       [12]uint64
}

type cCompChannel struct {
	_  uintptr
	fd int32 `c:"fd"`
}

type cMR struct {
	_    [4]uintptr
	_    uint32
	lkey uint32 `c:"lkey"`
	rkey uint32 `c:"rkey"`
}

type cQPInitAttr struct {
	_          uintptr
	sendCQ     uintptr `c:"send_cq"`
	recvCQ     uintptr `c:"recv_cq"`
	_          uintptr
	maxSendWR  uint32 `c:"cap.max_send_wr"`
	maxRecvWR  uint32 `c:"cap.max_recv_wr"`
	maxSendSGE uint32 `c:"cap.max_send_sge"`
	maxRecvSGE uint32 `c:"cap.max_recv_sge"`
	_          uint32
	qpType     uint32 `c:"qp_type"`
	_          [2]uint32
}

type cSGE struct {
	addr   uint64 `c:"addr"`
	length uint32 `c:"length"`
	lkey   uint32 `c:"lkey"`
}

type cSendWR struct {
	id         uint64  `c:"wr_id"`
	next       uintptr `c:"next"`
	sgList     uintptr `c:"sg_list"`
	numSGE     int32   `c:"num_sge"`
	opcode     uint32  `c:"opcode"`
	flags      uint32  `c:"send_flags"`
	_          uint32
	remoteAddr uint64 `c:"wr.rdma.remote_addr"`
	rkey       uint32 `c:"wr.rdma.rkey"`
	_          [19]uint32
}

type cRecvWR struct {
	id     uint64  `c:"wr_id"`
	next   uintptr `c:"next"`
	sgList uintptr `c:"sg_list"`
	numSGE int32   `c:"num_sge"`
}

// A Completion reports on one work request. If it failed, only ID and Status hold.
type Completion struct {
	ID     uint64 `c:"wr_id"`
	Status uint32 `c:"status"`
	_      [2]uint32
	Length uint32 `c:"byte_len"`
	_      [6]uint32
}

type cEventChannel struct {
	fd int32 `c:"fd"`
}

type cID struct {
	verbs uintptr `c:"verbs"`
	_     [2]uintptr
	qp    uintptr  `c:"qp"`
	src   sockaddr `c:"route.addr.src_storage"`
	dst   sockaddr `c:"route.addr.dst_storage"`
}

type cConnParam struct {
	data               uintptr `c:"private_data"`
	dataLen            uint8   `c:"private_data_len"`
	responderResources uint8   `c:"responder_resources"`
	initiatorDepth     uint8   `c:"initiator_depth"`
	_                  uint8
	retries            uint8 `c:"retry_count"`
	rnrRetries         uint8 `c:"rnr_retry_count"`
	_                  [10]uint8
}

type cEvent struct {
	id     uintptr `c:"id"`
	_      uintptr
	kind   EventKind  `c:"event"`
	status int32      `c:"status"`
	param  cConnParam `c:"param.conn"`
}

// EventKind is what the connection manager reports.
type EventKind uint32

// The events that callers tell apart.
const (
	AddrResolved   EventKind = 0
	RouteResolved  EventKind = 2
	ConnectRequest EventKind = 4
	Unreachable    EventKind = 7
	Rejected       EventKind = 8
	Established    EventKind = 9
	Disconnected   EventKind = 10
	DeviceRemoval  EventKind = 11
	AddrChange     EventKind = 14
)

const (
	portSpaceTCP      = 0x106 // reliable connections; it is no TCP socket
	qpReliable        = 2
	accessLocalWrite  = 1
	accessRemoteWrite = 2
	opWrite           = 0
	opSend            = 2
	sendSignaled      = 2
	statusFlushed     = 5
	statusRetries     = 12
	familyIPv4        = 2
	familyIPv6        = 10
)
