package object

import (
	"fmt"

	"github.com/collage/collage/internal/encoding/buffer"
	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/service/replication"
)

// A playedCopy is given its changes, by package record.
type playedCopy struct {
	pastCopy
	from *replication.Playback
}

func (c playedCopy) diff(out *buffer.Buffer, _ *codec.Focus) (bool, error) {
	_, err := out.Write(c.from.Change)
	return true, err
}

func (c playedCopy) Apply(change *buffer.Buffer) error {
	if err := c.pastCopy.Apply(change); err != nil {
		return fmt.Errorf("%w: %w", replication.ErrDamaged, err)
	}
	return nil
}

// IsApplications keeps a change that does not apply from being sent.
func (playedCopy) IsApplications() bool { return true }
func (playedCopy) repeat() codec.Repeat { return codec.Repeat{} }
func (playedCopy) distrustPacks()       {}
