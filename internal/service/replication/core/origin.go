package core

import (
	"math"

	"github.com/google/uuid"

	"github.com/collage/collage/internal/encoding/wire"
	"github.com/collage/collage/internal/lineage"
)

// Settings are an object's options. A standby inherits them.
type Settings struct {
	Keep                 int    // versions before the newest
	KeepFrames           uint64 // or those of so many frames
	Static, Whole, Graph bool
}

// An Origin is what a master tells of itself with a KindRankedSnapshot. It is never changed.
type Origin struct {
	Object uuid.UUID // is not sent, as the replica has asked for it
	Settings
	lineage.Lineage
}

// noOrigin is that of a master that has told none.
var noOrigin = new(Origin)

// Append writes the origin.
func (o *Origin) Append(f wire.Fields) wire.Fields {
	return o.Lineage.Append(f).Count(o.Keep).Uint(o.KeepFrames).Bool(o.Static).Bool(o.Whole).Bool(o.Graph)
}

// ReadOrigin takes what Append wrote.
func ReadOrigin(r *wire.Reader) *Origin {
	l := lineage.Read(r)
	return &Origin{Lineage: l, Settings: Settings{int(min(r.Uint(), math.MaxInt32)), r.Uint(), r.Bool(), r.Bool(), r.Bool()}}
}

func versionAt(l *lineage.Lineage, position Version) Version {
	return Version(l.Version(uint64(position)))
}

func positionOf(l *lineage.Lineage, v Version) (position Version, inherited bool) {
	p, inherited := l.Position(uint64(v))
	return Version(p), inherited
}
