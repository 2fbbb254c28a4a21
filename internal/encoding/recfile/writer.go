package recfile

import (
	"bufio"
	"encoding/binary"
	"hash/crc32"
	"io"
)

// A Writer buffers records. After an error it writes no more, so only the last record can be incomplete.
type Writer struct {
	out          *bufio.Writer
	head, fields []byte
}

// NewWriter starts a file.
func NewWriter(to io.Writer) *Writer {
	w := &Writer{out: bufio.NewWriterSize(to, 64<<10)}
	_, _ = w.out.Write(binary.LittleEndian.AppendUint16([]byte(Magic), formatVersion)) // it fits the buffer
	return w
}

// Write adds a record.
func (w *Writer) Write(r Record) error {
	w.fields = r.appendFields(w.fields[:0])
	w.head = binary.AppendUvarint(append(w.head[:0], byte(r.Kind)), uint64(len(w.fields)+len(r.Data)))
	w.head = binary.LittleEndian.AppendUint16(w.head, uint16(crc32.Checksum(w.head, castagnoli)))
	var sum uint32
	for _, part := range [][]byte{w.head, w.fields, r.Data} {
		sum = crc32.Update(sum, castagnoli, part)
		_, _ = w.out.Write(part) // the last write repeats any error
	}
	_, err := w.out.Write(binary.LittleEndian.AppendUint32(w.head[:0], sum))
	return err
}

// Flush passes on what is buffered.
func (w *Writer) Flush() error { return w.out.Flush() }

// Finish marks the file as complete, and flushes it.
func (w *Writer) Finish() error {
	_ = w.Write(Record{Kind: End}) // Flush repeats any error
	return w.Flush()
}
