// Package compat holds a node to version 1 of the wire protocol. Its client is written from
// doc/internals/protocol.md and doc/internals/encoding.md, and imports no internal package, so it cannot change with them.
package compat

import (
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/klauspost/compress/s2"
)

const patience = 30 * time.Second

// A lane is the way that a frame takes.
type lane int

const (
	control lane = iota
	bulk
	blocks // on the bulk connection, in plain blocks
	packed // likewise, and some were compressed
	group
)

// An opening is what a client says to open a link.
type opening struct {
	preamble, verdict []byte
	hellos            [2][]byte // for control and bulk
	everyFeature      bool
	tls               *tls.Config
}

type client struct {
	t       *testing.T
	conns   [2]net.Conn
	group   io.Writer
	writing sync.Mutex
	readers sync.WaitGroup
	arrived chan *frame
	unread  []*frame
}

func newClient(t *testing.T) *client {
	c := &client{t: t, arrived: make(chan *frame, 1<<14)}
	t.Cleanup(c.hangUp)
	return c
}

func (c *client) hangUp() {
	for _, conn := range c.conns {
		if conn != nil {
			conn.Close()
		}
	}
	c.readers.Wait()
}

func (c *client) dial(address string, o opening) {
	for _, l := range []lane{control, bulk} {
		conn, err := net.Dial("tcp", strings.TrimPrefix(address, "tcp://"))
		check(c.t, err)
		if c.conns[l] = conn; o.tls != nil {
			c.conns[l] = tls.Client(conn, o.tls)
			admitted := []byte{0}
			_, err = c.conns[l].Read(admitted)
			check(c.t, err)
			equal(c.t, admitted[0], 1)
		}
		c.greet(l, o)
		c.greeted(l)
		if l == control {
			c.send(l, 0x0002, rest(o.verdict))
			c.opened(l, 0x0002).expect(0)
		}
	}
	c.listen()
}

func (c *client) accept(from *net.TCPListener, o opening) {
	check(c.t, from.SetDeadline(time.Now().Add(patience)))
	for _, l := range []lane{control, bulk} {
		conn, err := from.Accept()
		check(c.t, err)
		c.conns[l] = conn
		c.greeted(l)
		c.greet(l, o)
		if l == control {
			first, err := c.read(conn, l)
			check(c.t, err)
			if first.kind == 0x0011 && o.everyFeature {
				c.send(l, 0x0011, "", "") // no shared memory is to be had
				first = c.opened(l, 0x0002)
			}
			equal(c.t, first.kind, 0x0002)
			first.expect(0)
			c.send(l, 0x0002, rest(o.verdict))
		}
	}
	c.listen()
}

func (c *client) greet(l lane, o opening) {
	_, err := c.conns[l].Write(o.preamble)
	check(c.t, err)
	c.send(l, 0x0001, rest(o.hellos[l]))
}

func (c *client) greeted(l lane) {
	check(c.t, c.conns[l].SetDeadline(time.Now().Add(4*patience)))
	var b [8]byte
	_, err := io.ReadFull(c.conns[l], b[:])
	check(c.t, err)
	if oldest := binary.LittleEndian.Uint16(b[6:]); string(b[:4]) != "\x89CoL" || oldest != 1 {
		c.t.Fatalf("the node begins with % x, which does not offer version 1", b)
	}
	c.unread = append(c.unread, c.opened(l, 0x0001))
}

func (c *client) opened(l lane, kind uint16) *frame {
	f, err := c.read(c.conns[l], l)
	check(c.t, err)
	equal(c.t, f.kind, kind)
	return f
}

func (c *client) write(l lane, kind uint16, payload []byte) error {
	c.writing.Lock()
	defer c.writing.Unlock()
	header := binary.LittleEndian.AppendUint64(nil, uint64(len(payload))<<16|uint64(kind))
	to := c.group
	if l != group {
		to = c.conns[l]
	}
	_, err := to.Write(append(header, payload...))
	return err
}

func (c *client) send(l lane, kind uint16, values ...any) {
	c.t.Helper()
	check(c.t, c.write(l, kind, fields(values...)))
}

func parseHeader(b []byte) (kind uint16, size int) {
	h := binary.LittleEndian.Uint64(b)
	return uint16(h), int(h >> 16)
}

func (c *client) read(from io.Reader, l lane) (*frame, error) {
	var header [8]byte
	if _, err := io.ReadFull(from, header[:]); err != nil {
		return nil, err
	}
	kind, size := parseHeader(header[:])
	if size > 8<<20 {
		return nil, fmt.Errorf("a frame of kind %04X has %d bytes", kind, size)
	}
	f := &frame{t: c.t, kind: kind, lane: l, data: make([]byte, size)}
	if _, err := io.ReadFull(from, f.data); err != nil || kind != 0x000C {
		return f, err
	}
	f.kind, size = parseHeader(f.data)
	for f.lane, f.data = blocks, nil; len(f.data) < size; {
		block, err := c.read(from, l)
		if err != nil {
			return nil, err
		}
		switch block.kind {
		case 0x000D:
			f.data = append(f.data, block.data...)
		case 0x000E:
			plain, err := s2.Decode(nil, block.data)
			if err != nil {
				return nil, err
			}
			f.lane, f.data = packed, append(f.data, plain...)
		default:
			c.arrived <- block
		}
	}
	return f, nil
}

// listen answers heartbeats and pings, and keeps all frames for await.
func (c *client) listen() {
	for _, l := range []lane{control, bulk} {
		c.readers.Go(func() {
			for f, err := c.read(c.conns[l], l); err == nil; f, err = c.read(c.conns[l], l) {
				switch now := time.Now().UnixNano(); f.kind { // a failed write shows in the next read
				case 0x0003:
					_ = c.write(l, 0x0003, nil)
				case 0x0005:
					sent, _ := binary.Varint(f.data)
					_ = c.write(l, 0x0006, fields(sent, now, now))
				}
				c.arrived <- f
			}
		})
	}
}

// await takes the first frame of a kind that fits. A node may always send others too.
func (c *client) await(kind uint16, what string, fits func(*frame) bool) *frame {
	c.t.Helper()
	var others strings.Builder
	for i, late := 0, time.After(patience); ; i++ {
		if i == len(c.unread) {
			select {
			case f := <-c.arrived:
				c.unread = append(c.unread, f)
			case <-late:
				c.t.Fatalf("the node did not send %s%s", what, &others)
			}
		}
		f := c.unread[i]
		if f.kind == kind && fits(f) {
			c.unread = slices.Delete(c.unread, i, i+1)
			return f
		}
		if f.kind == kind || f.kind > 0xFF {
			fmt.Fprintf(&others, "\n\tit sent %04X in lane %d: % .200x", f.kind, f.lane, f.data)
		}
	}
}

func (c *client) next(kind uint16) *frame {
	c.t.Helper()
	return c.await(kind, fmt.Sprintf("kind %04X", kind), func(*frame) bool { return true })
}
