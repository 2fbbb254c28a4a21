package verbs

import (
	"bytes"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"syscall"
	"time"
	"unsafe"
)

const errNoDevice = Unsupported("this host has no RDMA device: load the adapter's driver and the rdma_ucm module," +
	" and install ibverbs-providers; a container needs /dev/infiniband;" +
	" `rdma link add rxe0 type rxe netdev eth0` makes a software device")

// An Endpoint is an identifier of the connection manager, with an event channel of its own.
// It listens, or is one end of a connection.
type Endpoint struct {
	waiter
	channel, id uintptr
}

// An Event is a copy of what the connection manager reported.
type Event struct {
	Kind EventKind
	// Status is a negative errno, or a reason that InfiniBand defines.
	Status int
	// Data is the peer's private data, which some devices pad with zeros.
	Data []byte
	id   uintptr
}

// Err describes an event that the caller did not hope for.
func (e Event) Err() error {
	name := text(lib.eventText, uint32(e.Kind))
	if e.Status < 0 {
		return fmt.Errorf("%s: %w", name, syscall.Errno(-e.Status))
	}
	return fmt.Errorf("%s with status %d", name, e.Status)
}

// NewEndpoint loads the libraries if need be. If they or a device are missing, the error
// matches errors.ErrUnsupported.
func NewEndpoint() (*Endpoint, error) {
	e, err := newChannel()
	if err != nil {
		return nil, err
	}
	id := new(uintptr)
	if err := do("rdma_create_id", lib.createID, e.channel, uintptr(unsafe.Pointer(id)), 0, portSpaceTCP); err != nil {
		e.Close()
		return nil, err
	}
	e.id = *id
	return e, nil
}

func newChannel() (*Endpoint, error) {
	if err := load(); err != nil {
		return nil, err
	}
	channel, err := create("rdma_create_event_channel", lib.createEventChannel)
	switch {
	case errors.Is(err, syscall.ENODEV), errors.Is(err, syscall.ENOENT), errors.Is(err, syscall.ENOSYS):
		return nil, errNoDevice
	case errors.Is(err, os.ErrPermission):
		return nil, fmt.Errorf("%w: give this user access to /dev/infiniband", err)
	case err != nil:
		return nil, err
	}
	e := &Endpoint{channel: channel}
	if e.file, err = pollable(at[cEventChannel](channel).fd); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

// Close frees e, after its Queue. No other call may be running.
func (e *Endpoint) Close() {
	e.Interrupt()
	destroy(lib.destroyID, &e.id)
	destroy(lib.destroyEventChannel, &e.channel)
}

// Next waits for an event. A timeout of 0 means none. A ConnectRequest must go to Adopt.
func (e *Endpoint) Next(timeout time.Duration) (Event, error) {
	handle := new(uintptr)
	err := e.wait(timeout, func() error {
		return do("rdma_get_cm_event", lib.getEvent, e.channel, uintptr(unsafe.Pointer(handle)))
	})
	if err != nil {
		return Event{}, err
	}
	defer destroy(lib.ackEvent, handle)
	c := at[cEvent](*handle)
	event := Event{Kind: c.kind, Status: int(c.status), id: c.id}
	if c.param.data != 0 {
		event.Data = bytes.Clone(unsafe.Slice(at[byte](c.param.data), c.param.dataLen))
	}
	return event, nil
}

// Adopt returns the endpoint that a ConnectRequest brought, or else rejects the request.
func Adopt(request Event) (*Endpoint, error) {
	e, err := newChannel()
	if err == nil {
		if err = do("rdma_migrate_id", lib.migrateID, request.id, e.channel); err == nil {
			e.id = request.id
			return e, nil
		}
		e.Close()
	}
	call(lib.reject, request.id, 0, 0) //nolint:errcheck // the dialler times out if this fails
	destroy(lib.destroyID, &request.id)
	return nil, err
}

// Local is the address that e is bound to.
func (e *Endpoint) Local() netip.AddrPort { return at[cID](e.id).src.addrPort() }

// Remote is the peer's address.
func (e *Endpoint) Remote() netip.AddrPort { return at[cID](e.id).dst.addrPort() }

// Bind gives e its local address. Port 0 picks one.
func (e *Endpoint) Bind(a netip.AddrPort) error {
	s, err := newSockaddr(a)
	if err != nil {
		return err
	}
	return do("rdma_bind_addr", lib.bind, e.id, uintptr(unsafe.Pointer(s)))
}

// Listen starts the ConnectRequest events.
func (e *Endpoint) Listen(backlog int) error {
	return do("rdma_listen", lib.listen, e.id, uintptr(backlog))
}

// ResolveAddr looks for the device that reaches a. AddrResolved follows.
func (e *Endpoint) ResolveAddr(a netip.AddrPort, timeout time.Duration) error {
	s, err := newSockaddr(a)
	if err != nil {
		return err
	}
	return do("rdma_resolve_addr", lib.resolveAddr, e.id, 0, uintptr(unsafe.Pointer(s)), uintptr(timeout.Milliseconds()))
}

// ResolveRoute looks for a path. RouteResolved follows.
func (e *Endpoint) ResolveRoute(timeout time.Duration) error {
	return do("rdma_resolve_route", lib.resolveRoute, e.id, uintptr(timeout.Milliseconds()))
}

// Connect sends a request with 1 to 56 bytes of data. Established follows.
func (e *Endpoint) Connect(data []byte) error { return e.open("rdma_connect", lib.connect, data) }

// Accept answers a request with 1 to 196 bytes of data. Established follows.
func (e *Endpoint) Accept(data []byte) error { return e.open("rdma_accept", lib.accept, data) }

func (e *Endpoint) open(name string, fn uintptr, data []byte) error {
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&data[0])
	param := &cConnParam{
		data: addressOf(&data[0]), dataLen: uint8(len(data)),
		// Some iWARP devices open a connection with an empty read.
		responderResources: 1, initiatorDepth: 1,
		retries:    7,
		rnrRetries: 6, // 7 would mean for ever
	}
	return do(name, fn, e.id, uintptr(unsafe.Pointer(param)))
}

// Reject refuses a request, with 1 to 148 bytes of data.
func (e *Endpoint) Reject(data []byte) {
	_ = do("rdma_reject", lib.reject, e.id, uintptr(unsafe.Pointer(&data[0])), uintptr(len(data)))
}

// Disconnect stops the queue pair and tells the peer, unless the connection is already down.
func (e *Endpoint) Disconnect() { _ = do("rdma_disconnect", lib.disconnect, e.id) }
