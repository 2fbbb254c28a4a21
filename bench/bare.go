package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"time"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/udp"
)

const (
	bareDatagram = 1472
	bareBatch    = 44 * bareDatagram // the most that one offloaded send takes
)

// bareRing is what the bare sender repeats. Each datagram begins with its own offset.
func bareRing() []byte {
	ring := random(16*bareBatch, 1)
	for at := 0; at < len(ring); at += bareDatagram {
		binary.LittleEndian.PutUint32(ring[at:], uint32(at))
	}
	return ring
}

// bareStream sends as fast as it can, repairs nothing, and counts what arrives.
func bareStream(t *harness.Trial) (harness.Values, error) {
	duration := time.Second
	if t.Quick {
		duration /= 10
	}
	var receivers []*harness.Child
	for i := range readers {
		receivers = append(receivers, bareReceiver.StartOn(t, i+2, struct{}{}))
	}
	if _, err := harness.Gather[bool](receivers...); err != nil {
		return nil, err
	}
	sender := bareSender.StartOn(t, 1, duration)
	var start int64
	if err := sender.Recv(&start); err != nil {
		return nil, err
	}
	if err := tell("sent", receivers...); err != nil {
		return nil, err
	}
	counts, err := harness.Gather[bareCount](receivers...)
	if err != nil {
		return nil, err
	}
	rate := math.Inf(1)
	for _, c := range counts {
		if c.Bytes == 0 {
			return nil, errors.New("a receiver heard nothing")
		}
		rate = min(rate, megabytesPerSecond(c.Bytes, c.Last-start))
	}
	return harness.Values{"rate": rate}, harness.Stop(append(receivers, sender)...)
}

type bareCount struct{ Bytes, Last int64 }

// The sender is no member of the group, so it does not pay for hearing itself.
var bareSender = harness.NewRole("bare sender", func(_ context.Context, parent *harness.Parent, duration time.Duration) error {
	d, err := connection.Parse(groupAddress)
	if err != nil {
		return err
	}
	conn, err := net.DialUDP("udp4", nil, &net.UDPAddr{IP: net.ParseIP(d.Host), Port: d.Port})
	if err != nil {
		return err
	}
	defer conn.Close()
	if err := errors.Join(conn.SetWriteBuffer(4<<20), offload(conn, bareDatagram)); err != nil {
		return err
	}
	ring := bareRing()
	start := now()
	for at := 0; now()-start < int64(duration); at = (at + bareBatch) % len(ring) {
		if _, err := conn.Write(ring[at:][:bareBatch]); err != nil {
			return err
		}
	}
	return parent.Finish(start)
})

func openGroup() (*udp.Socket, error) {
	d, err := connection.Parse(groupAddress)
	if err != nil {
		return nil, err
	}
	return udp.Open(d)
}

// The receiver has our own socket, with its batches and its large buffer.
var bareReceiver = harness.NewRole("bare receiver", func(_ context.Context, parent *harness.Parent, _ struct{}) error {
	s, err := openGroup()
	if err != nil {
		return err
	}
	ring := bareRing()
	if err := parent.Send(true); err != nil {
		return err
	}
	go func() {
		_ = parent.Recv(new(string))
		time.Sleep(100 * time.Millisecond) // for what is still queued
		s.Close()
	}()
	var count bareCount
	wrong := 0
	each := func(p []byte) {
		if len(p) != bareDatagram || !bytes.HasPrefix(ring[binary.LittleEndian.Uint32(p)%uint32(len(ring)):], p) {
			wrong++
		}
		count.Bytes += int64(len(p))
	}
	for err = s.Receive(each); err == nil; err = s.Receive(each) {
		count.Last = now()
	}
	if !errors.Is(err, net.ErrClosed) {
		return err
	}
	if wrong > 0 {
		return fmt.Errorf("%d datagrams are wrong", wrong)
	}
	return parent.Finish(count)
})

// strayRole overhears the start of a stream, and answers each datagram with three bad ones.
var strayRole = harness.NewRole("stray", func(_ context.Context, parent *harness.Parent, _ struct{}) error {
	s, err := openGroup()
	if err != nil {
		return err
	}
	defer s.Close()
	if err := parent.Send(true); err != nil {
		return err
	}
	const samples = 300
	var heard [][]byte
	for len(heard) < samples {
		err := s.Receive(func(p []byte) {
			if len(p) > 4*samples {
				heard = append(heard, slices.Clone(p))
			}
		})
		if err != nil {
			return err
		}
	}
	sent := 0
	for i, p := range heard[:samples] {
		damaged := slices.Clone(p)
		damaged[i] ^= 1
		for _, bad := range [][]byte{p[:1+4*i], damaged, random(1+4*i, byte(i))} {
			if err := s.Send(bad, len(bad)); err != nil {
				return err
			}
			sent++
		}
	}
	return parent.Finish(sent)
})
