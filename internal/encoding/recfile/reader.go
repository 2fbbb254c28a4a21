package recfile

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"strings"

	"github.com/collage/collage/internal/encoding/buffer"
)

var (
	// ErrCutShort means that a file ends before its End record.
	ErrCutShort = errors.New("the file is cut short")
	// ErrDamaged means that a record is not as it was written.
	ErrDamaged = errors.New("the file is damaged")
)

// A Reader holds one record at a time.
type Reader struct {
	in      *bufio.Reader
	payload *buffer.Buffer
	at, end int64 // of the present record
	number  int
	err     error
}

// NewReader reads a file's first bytes.
func NewReader(from io.Reader) (*Reader, error) {
	r := &Reader{in: bufio.NewReaderSize(from, 64<<10)}
	var head [len(Magic) + 2]byte
	n, err := io.ReadFull(r.in, head[:])
	switch text, version := string(head[:n]), binary.LittleEndian.Uint16(head[len(Magic):]); {
	case err != nil && !isEnd(err):
		return nil, err
	case n == 0:
		return nil, errors.New("the file is empty")
	case strings.HasPrefix(text, Magic[:min(n, len(Magic))]) && err != nil:
		return nil, fmt.Errorf("%w after %d bytes", ErrCutShort, n)
	case strings.HasPrefix(text, Magic[:4]) && !strings.HasPrefix(text, Magic):
		return nil, fmt.Errorf("%w at byte 4: it was copied as text, which changed its line ends", ErrDamaged)
	case !strings.HasPrefix(text, Magic):
		return nil, errors.New("the file is neither a recording nor a saved object")
	case version != formatVersion:
		return nil, fmt.Errorf("the file has version %d of the format, and this release reads version %d", version, formatVersion)
	}
	r.end = int64(n)
	return r, nil
}

func isEnd(err error) bool { return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) }

// Next returns a record whose Data holds until the next call, or io.EOF for the End. An error is final.
func (r *Reader) Next() (Record, error) {
	for r.err == nil {
		record, err := r.read()
		switch {
		case isEnd(err):
			r.err = fmt.Errorf("%w in record %d, at byte %d", ErrCutShort, r.number, r.at)
		case err != nil:
			r.err = err
		case record.Kind == End:
			r.err = io.EOF
		case record.Kind < firstOptional:
			return record, nil
		}
	}
	r.Close()
	return Record{}, r.err
}

// Damaged is the error for a fault in the present record.
func (r *Reader) Damaged(cause error) error {
	return fmt.Errorf("%w in record %d, at byte %d: %w", ErrDamaged, r.number, r.at, cause)
}

func (r *Reader) read() (record Record, err error) {
	r.Close()
	r.at, r.number = r.end, r.number+1
	head := make([]byte, 0, 16)
	// The kind, a length that ends with a byte below 128, and two bytes of checksum.
	for left := -1; left != 0; left-- {
		b, err := r.in.ReadByte()
		if err != nil {
			return record, err
		}
		if head = append(head, b); left < 0 && (len(head) > 1 && b < 0x80 || len(head) > binary.MaxVarintLen64) {
			left = 3
		}
	}
	checked := head[:len(head)-2]
	size, n := binary.Uvarint(checked[1:])
	if n <= 0 || size > math.MaxInt/2 || uint16(crc32.Checksum(checked, castagnoli)) != binary.LittleEndian.Uint16(head[len(checked):]) {
		return record, r.Damaged(errors.New("its header does not match its checksum"))
	}
	if r.payload, err = buffer.Read(r.in, int(size)+crc32.Size); err != nil {
		return record, err
	}
	payload := r.payload.B[:size]
	if crc32.Update(crc32.Checksum(head, castagnoli), castagnoli, payload) != binary.LittleEndian.Uint32(r.payload.B[size:]) {
		return record, r.Damaged(errors.New("it does not match its checksum"))
	}
	r.end += int64(len(head) + r.payload.Len())
	if record.Kind = Kind(head[0]); record.Kind < firstOptional && record.parse(payload) != nil {
		return record, r.Damaged(fmt.Errorf("it is not a valid record of kind %d", record.Kind))
	}
	return record, nil
}

// Close frees the last record's Data.
func (r *Reader) Close() {
	if r.payload != nil {
		r.payload.Release()
		r.payload = nil
	}
}
