package object

import (
	"fmt"
	"reflect"

	"github.com/collage/collage/internal/encoding/codec"
	"github.com/collage/collage/internal/node"
	"github.com/collage/collage/internal/service/replication"
)

// RegisterType lets interface fields, also any, hold a T: in objects, commands, queues and gathered values.
// T is the type as the field holds it, so *Phong and Phong are two. Each node gives it the same name,
// usually in an init function. The images and colours of the standard library need none, except in an any.
//
// It panics if T can't be sent, or if the name or T is registered otherwise already.
func RegisterType[T any](name string) {
	if err := codec.Register(name, reflect.TypeFor[T]()); err != nil {
		panic(fmt.Errorf("object.RegisterType[%v](%q): %w", reflect.TypeFor[T](), name, err))
	}
}

// These log the fields that only one side has.
type (
	observer     Replica
	pushObserver Pushed
)

func (o *observer) Mismatched(m codec.Mismatch) {
	if n := o.driver.Mailbox.Node; replication.Of(n).FirstWarning(m) {
		logMismatch(n, (*Replica)(o).Ref(), m)
	}
}

func (o pushObserver) Mismatched(m codec.Mismatch) {
	if n := node.PeerOf(o.From).Node(); replication.Of(n).FirstWarning(m) {
		logMismatch(n, o.Ref, m)
	}
}

func logMismatch(n *node.Node, ref Ref, m codec.Mismatch) {
	message := "the master lacks a field of the replica"
	if m.Sent {
		message = "the replica lacks a field of the master"
	}
	n.Config().Logger.Warn(message, "object", ref.key().String(), "type", m.Type.String(), "field", m.Field)
}
