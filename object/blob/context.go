package blob

import (
	"errors"
	"fmt"
	"net"
	"sync"

	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/internal/gpu/device"
)

var (
	// ErrHandle reports a block or kernel that is stale, or not of the context that it was given to.
	ErrHandle = errors.New("bad handle")
	// ErrShape reports a shape that is invalid, too large, or at odds with another or with its values.
	ErrShape = errors.New("bad shape")
	// ErrOutOfMemory reports a device that is exhausted. The context and its blobs stay usable.
	ErrOutOfMemory = device.ErrOutOfMemory
)

// A Context owns memory and kernels on one device. It is safe for concurrent use, and does one
// thing at a time. Each call returns when the device has finished.
type Context struct {
	info     device.Info
	leaseErr func() error

	mu        sync.Mutex
	session   device.Session // nil once closed
	serial    uint64         // of the last handle; none is used twice
	blobs     map[uint64]resident
	kernels   map[uint64]*kernel
	builtins  map[builtin]device.Kernel
	transfers Transfers
	allocated int64
}

// Transfers counts the copies between host and device since a context was opened.
type Transfers struct {
	Uploads, Downloads             int64
	BytesUploaded, BytesDownloaded int64
}

// Open starts a context on a lease's device; of several, on the first (see [coproc.Lease.On]).
// Close it before the lease is released. Once the lease has ended, values can still be read,
// but operations and uploads fail with its error.
func Open(lease *coproc.Lease) (*Context, error) {
	d, err := device.Of(lease)
	if err != nil {
		return nil, fmt.Errorf("open a context: %w", err)
	}
	return open(d, lease.Err)
}

func open(d device.Device, leaseErr func() error) (*Context, error) {
	info := d.Info()
	session, err := d.Open()
	if err != nil {
		return nil, fmt.Errorf("open %s: %w", info.Name, err)
	}
	return &Context{
		info:     info,
		leaseErr: leaseErr,
		session:  session,
		blobs:    map[uint64]resident{},
		kernels:  map[uint64]*kernel{},
		builtins: map[builtin]device.Kernel{},
	}, nil
}

// String names the device and the API that drives it.
func (c *Context) String() string { return fmt.Sprintf("%s (%s)", c.info.Name, c.info.API) }

// Transfers returns the counters.
func (c *Context) Transfers() Transfers {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.transfers
}

// Allocated is how many bytes of the device's memory the context's blobs hold.
func (c *Context) Allocated() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.allocated
}

// Close frees the context's memory and kernels, and ends its blobs. It does not release the lease.
func (c *Context) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil {
		return nil
	}
	var err error
	for _, b := range c.blobs {
		err = errors.Join(err, b.free())
	}
	err = errors.Join(err, c.session.Close())
	c.session, c.blobs, c.kernels, c.builtins = nil, nil, nil, nil
	return c.failed("close", err)
}

func (c *Context) failed(verb string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s on %v: %w", verb, c, err)
}

// do runs f with the lock held, unless the context is closed.
func (c *Context) do(verb string, f func() error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session == nil {
		return c.failed(verb, errClosed)
	}
	return c.failed(verb, f())
}

var errClosed = fmt.Errorf("the context is closed: %w", net.ErrClosed)

// A Handle names a block in its context's table. A [Block] is one.
type Handle interface{ handle() handle }

type handle struct {
	owner    *Context
	serial   uint64
	side     side
	readOnly bool
}

func (h handle) handle() handle { return h }

// ReadOnly promises that a kernel does not write the block, so that the host's copy stays current.
func ReadOnly(h Handle) Handle {
	if h == nil {
		return nil
	}
	named := h.handle()
	named.readOnly = true
	return named
}

// A resident is a blob of any type, as its context sees it.
type resident interface {
	operand(s side) operand
	free() error
}

// lookup is called with c.mu held.
func (c *Context) lookup(h Handle) (operand, error) {
	if h == nil {
		return operand{}, fmt.Errorf("%w: it is nil", ErrHandle)
	}
	named := h.handle()
	switch b := c.blobs[named.serial]; {
	case named.owner == nil:
		return operand{}, errNoContext
	case named.owner != c:
		return operand{}, fmt.Errorf("%w: its blob is of another context, on %v", ErrHandle, named.owner)
	case b == nil:
		return operand{}, errBlobClosed
	default:
		o := b.operand(named.side)
		o.written = !named.readOnly
		return o, nil
	}
}

var errBlobClosed = fmt.Errorf("%w: its blob is closed", ErrHandle)
