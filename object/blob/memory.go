package blob

import (
	"fmt"

	"github.com/collage/collage/internal/gpu/device"
)

// A memory is the two copies of a block. One that is not allocated yet counts as zeros, and
// at most one of them is stale. The context's lock guards it.
type memory struct {
	capacity int // in bytes
	host     []byte
	device   device.Memory
	held     int // the size of device, or 0 without one

	hostNewer   spans
	deviceNewer int // so many bytes from the start
}

// reset starts again with host, or with zeros if that is nil.
func (m *memory) reset(c *Context, capacity int, host []byte) error {
	err := m.free(c)
	*m = memory{capacity: capacity, host: host}
	m.hostNewer.add(0, len(host))
	return err
}

// download makes the host's copy, which is allocated, current.
func (m *memory) download(c *Context) error {
	if m.deviceNewer == 0 {
		return nil
	}
	if err := c.session.Download(m.host[:m.deviceNewer], m.device, 0); err != nil {
		return fmt.Errorf("download %d bytes: %w", m.deviceNewer, err)
	}
	c.transfers.Downloads++
	c.transfers.BytesDownloaded += int64(m.deviceNewer)
	m.deviceNewer = 0
	return nil
}

// hostWrote notes a write to the host's copy, which overrules whatever only the device has.
func (m *memory) hostWrote(from, to int) {
	m.hostNewer.add(0, m.deviceNewer)
	m.hostNewer.add(from, to)
	m.deviceNewer = 0
}

// upload makes the device's copy current from byte skip on.
func (m *memory) upload(c *Context, skip int) error {
	if err := c.leaseErr(); err != nil {
		return err
	}
	if err := m.allocate(c); err != nil {
		return err
	}
	m.hostNewer.tidy()
	for _, s := range m.hostNewer {
		from := max(s.from, skip)
		if from >= s.to {
			continue
		}
		if err := c.session.Upload(m.device, from, m.host[from:s.to]); err != nil {
			return fmt.Errorf("upload %d bytes: %w", s.to-from, err)
		}
		c.transfers.Uploads++
		c.transfers.BytesUploaded += int64(s.to - from)
	}
	if skip == 0 {
		m.hostNewer = m.hostNewer[:0]
	}
	return nil
}

// deviceWrote notes a kernel that wrote the first n bytes, after an upload.
func (m *memory) deviceWrote(n int) {
	m.hostNewer, m.deviceNewer = m.hostNewer[:0], max(m.deviceNewer, n)
}

func (m *memory) allocate(c *Context) error {
	if m.held > 0 {
		return nil
	}
	size := max(m.capacity, 1) // a kernel may be given an empty block
	block, err := c.session.Alloc(size)
	if err != nil {
		return fmt.Errorf("allocate %d bytes beside the context's %d: %w", size, c.allocated, err)
	}
	m.device, m.held = block, size
	c.allocated += int64(size)
	return nil
}

func (m *memory) free(c *Context) error {
	if m.held == 0 {
		return nil
	}
	block := m.device
	c.allocated -= int64(m.held)
	m.device, m.held = nil, 0
	return c.session.Free(block)
}
