package lease

import (
	"bytes"
	"encoding/binary"
	"os"
	"slices"
	"strings"
)

// A file starts with a table that gives each unit the first unit of its lease. Then comes a record
// for each such first unit. All this is for people only: the locks alone say what is held.
// They lie beyond the data, since Windows does not let others read locked bytes.
const (
	recordsAt  = 2 * Units
	recordSize = 128 // a process id, then a name padded with zeros
	locksAt    = 1 << 30
)

// A Holder says who has a lease.
type Holder struct {
	PID  int
	Name string
}

// A Share is what one lease has of one device.
type Share struct {
	Holder
	Units int
}

func sign(f *os.File, spans []span, by Holder) error {
	first := spans[0].start
	record := make([]byte, recordSize)
	binary.LittleEndian.PutUint32(record, uint32(by.PID))
	copy(record[4:], by.Name)
	if _, err := f.WriteAt(record, int64(recordsAt+first*recordSize)); err != nil {
		return err
	}
	entry := binary.LittleEndian.AppendUint16(nil, uint16(first))
	for _, s := range spans {
		if _, err := f.WriteAt(bytes.Repeat(entry, s.count), int64(2*s.start)); err != nil {
			return err
		}
	}
	return nil
}

// Shares lists the leases on a device. One that is just being taken may show an earlier holder, or none.
func (d Dir) Shares(device Device) (shares []Share, err error) {
	err = d.inspect(device, func(f *os.File, held []span) {
		if len(held) == 0 {
			return
		}
		// What can't be read stays zero, which is an unknown holder.
		table := make([]byte, recordsAt)
		_, _ = f.ReadAt(table, 0)
		var firsts []int
		for _, s := range held {
			for unit := s.start; unit < s.start+s.count; unit++ {
				first := int(binary.LittleEndian.Uint16(table[2*unit:]))
				i := slices.Index(firsts, first)
				if i < 0 {
					i, firsts = len(firsts), append(firsts, first)
					shares = append(shares, Share{Holder: readHolder(f, first)})
				}
				shares[i].Units++
			}
		}
	})
	return shares, err
}

func readHolder(f *os.File, first int) Holder {
	record := make([]byte, recordSize)
	_, _ = f.ReadAt(record, int64(recordsAt+first*recordSize))
	name, _, _ := strings.Cut(string(record[4:]), "\x00")
	return Holder{PID: int(binary.LittleEndian.Uint32(record)), Name: strings.ToValidUTF8(name, "")}
}
