package perf

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"slices"
)

// On a bare connection a frame is a kind, a size, a checksum and the data.
const (
	frameSink    = iota + 1 // to be checked
	frameEcho               // to be checked and sent back
	frameCorrupt            // the answer to one that failed its check

	frameHeader = 9
)

var errCorrupt = errors.New("data was corrupted on the connection")

func newFrame(kind byte, data []byte) []byte {
	frame := binary.LittleEndian.AppendUint32([]byte{kind}, uint32(len(data)))
	return append(binary.LittleEndian.AppendUint32(frame, checksum(data)), data...)
}

// readFrame returns the next frame, checked, in buf's memory if it fits.
func readFrame(r io.Reader, buf []byte) ([]byte, error) {
	buf = slices.Grow(buf[:0], frameHeader)[:frameHeader]
	if _, err := io.ReadFull(r, buf); err != nil {
		return nil, err
	}
	size := binary.LittleEndian.Uint32(buf[1:])
	if buf[0] != frameSink && buf[0] != frameEcho || size > MaxSize {
		return nil, errCorrupt
	}
	buf = slices.Grow(buf, int(size))[:frameHeader+size]
	if _, err := io.ReadFull(r, buf[frameHeader:]); err != nil {
		return nil, fmt.Errorf("in the middle of a message: %w", err)
	}
	if checksum(buf[frameHeader:]) != binary.LittleEndian.Uint32(buf[5:]) {
		return nil, errCorrupt
	}
	return buf, nil
}

// serveStream answers frames until the connection ends.
func serveStream(conn io.ReadWriter) {
	r := bufio.NewReaderSize(conn, 64<<10)
	var frame []byte
	var err error
	for err == nil {
		if frame, err = readFrame(r, frame); err == nil && frame[0] == frameEcho {
			_, err = conn.Write(frame)
		}
	}
	if errors.Is(err, errCorrupt) {
		_, _ = conn.Write(newFrame(frameCorrupt, nil))
		_, _ = io.Copy(io.Discard, r) // the client reads the verdict once it has finished writing
	}
}
