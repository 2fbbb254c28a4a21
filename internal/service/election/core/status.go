package core

import (
	"time"

	"github.com/collage/collage/internal/encoding/wire"
)

// MaxVoters bounds an election's list.
const MaxVoters = 63

// A status is what a voter says of itself. It starts every message, so it is never older than what raft says.
type status struct {
	left       bool
	id         uint64 // in raft
	group      uint64 // zero while it has none
	leader     uint64 // raft's, or zero
	configured bool   // it knows its group's members
	logTerm    uint64
	logIndex   uint64
	wants      bool   // it waits in Lead
	epoch      uint64 // of its term, or zero
	floor      uint64 // the highest epoch that it has heard of
}

// A message is a status, and what differs for each recipient.
type message struct {
	status
	voters   []string
	patience time.Duration // the silence after which it gives its leader up
	age      time.Duration // by its own clock
	echo     time.Duration // the recipient's last age
	taken    bool          // another node votes under the recipient's name
	raft     []byte        // may be empty
}

func (m *message) append(f wire.Fields) wire.Fields {
	return f.Bool(m.left).Uint(m.id).Uint(m.group).Uint(m.leader).Bool(m.configured).Uint(m.logTerm).Uint(m.logIndex).
		Bool(m.wants).Uint(m.epoch).Uint(m.floor).
		Texts(m.voters).Int(int64(m.patience)).Int(int64(m.age)).Int(int64(m.echo)).Bool(m.taken).Bytes(m.raft)
}

func readMessage(data []byte) (message, error) {
	r := wire.Read(data)
	m := message{
		status{r.Bool(), r.Uint(), r.Uint(), r.Uint(), r.Bool(), r.Uint(), r.Uint(), r.Bool(), r.Uint(), r.Uint()},
		r.Texts(MaxVoters), time.Duration(r.Int()), time.Duration(r.Int()), time.Duration(r.Int()), r.Bool(), r.Bytes(),
	}
	if m.patience <= 0 || m.floor >= maxEpoch {
		r.Fail()
	}
	return m, r.Err()
}
