// Package perf measures connections, commands, commits and the barrier against servers.
package perf

import (
	"crypto/rand"
	"fmt"
	"hash/crc32"

	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
)

// A server's node carries Label, with the value Protocol.
const (
	Label    = "collage.perf"
	Protocol = "1"
)

// MaxSize bounds a message, so that two of them fit a replica's default backlog.
const MaxSize = 64 << 20

var (
	listenCommand = co.NewCommand[string, string]("perf:listen") // from the address dialled to that of a bare connection
	echoCommand   = co.NewCommand[message, message]("perf:echo")
	sinkCommand   = co.NewCommand[message, struct{}]("perf:sink")
	followCommand = co.NewCommand[object.Ref, struct{}]("perf:follow")
	enterCommand  = co.NewCommand[object.Ref, struct{}]("perf:enter")
	ackCommand    = co.NewCommand[ack, struct{}]("perf:ack")
)

// A message carries its own proof, so a server needs no copy of the data.
type message struct {
	Number uint64 // from 1
	Sum    uint32
	Ack    bool // the sender waits to hear that it arrived
	Data   []byte
}

// An ack confirms all messages up to Number, or says what was wrong with that one.
type ack struct {
	Number uint64
	Error  string
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func (m *message) check(number uint64) error {
	switch {
	case m.Number != number:
		return fmt.Errorf("message %d came in place of %d", m.Number, number)
	case checksum(m.Data) != m.Sum:
		return fmt.Errorf("message %d is corrupt", number)
	}
	return nil
}

// A source takes turns between two random payloads, so that neither compression nor
// a commit's comparison with the version before can save anything.
type source [2]message

func newSource(size int) *source {
	var s source
	for i := range s {
		s[i].Data = make([]byte, size)
		_, _ = rand.Read(s[i].Data) // it never fails
		s[i].Sum = checksum(s[i].Data)
	}
	return &s
}

func (s *source) message(number uint64, ack bool) message {
	m := s[number%2]
	m.Number, m.Ack = number, ack
	return m
}
