package object_test

import (
	"strings"
	"testing"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/object"
)

// So it is for a master that dies between its answer and the dial, and a loop that recovers must know the error.
func TestAMasterOutOfReachIsNotFound(t *testing.T) {
	hub := start(t, co.Config{})
	app := start(t, co.Config{Join: []string{hub.Addr()}})
	tile := start(t, co.Config{Join: []string{hub.Addr()}})
	cotest.Peer(t, hub, app)
	m := register(t, app, &frame{})
	if err := app.Unlisten(app.Addr()); err != nil {
		t.Fatal(err)
	}
	_, err := object.Map(bounded(t), tile, m.Ref(), &frame{})
	if is(t, err, object.ErrNotFound); !strings.Contains(err.Error(), "connect to node "+app.ID().String()) {
		t.Errorf("%q does not give the cause", err)
	}
}
