package replication

import (
	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/replication/core"
)

// A Tap stands in for a replica's value, and takes each step as it was sent.
type Tap func(core.Step) error

// A Playback stands in for a master's value, of which only the encoding is known.
type Playback struct {
	Identity
	Document *codec.Document // the master moves it on
	Change   []byte          // for the next Commit
}

// An Identity makes a master go on with an earlier object. The zero value is a new one.
type Identity struct {
	ID    uuid.UUID
	First core.Version
}
