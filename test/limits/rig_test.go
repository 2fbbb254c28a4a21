package limits

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/race"
)

const (
	patience = 2 * time.Minute  // only a failure reaches it
	moment   = time.Millisecond // the deadline of a call that must wait for ever
	// usualPeak allows for the program, what the limits let it hold, and as much garbage again.
	usualPeak = 80 << 20
)

// fitting is how many pieces a limit holds, each with its few bytes of bookkeeping.
func fitting(limit int64) int { return int(limit/piece) - 1 }

var noise = sync.OnceValue(func() []byte {
	b := make([]byte, 2*piece)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // never fails
	return b
})

// draw returns a piece that neither a difference nor compression can shrink.
func draw(number int) picture { return picture{number, bytes.Clone(noise()[number:][:piece])} }

// A rig is the subject's process, and a node of the test's that is its peer.
type rig struct {
	*testing.T
	ctx     context.Context
	subject *proctest.Process
	address string
	node    *co.Node
	peer    *co.Peer
}

func newRig(t *testing.T) *rig {
	switch {
	case runtime.GOOS != "linux":
		t.Skip("the memory cap is Linux's")
	case race.Enabled:
		t.Skip("the race detector needs more memory than the cap allows")
	case strings.HasPrefix(t.Name(), "TestLong") && os.Getenv("CO_TEST_LONG") == "":
		t.Skip("it takes some seconds: set CO_TEST_LONG=1")
	}
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	// Each thread's stack counts against the cap.
	r := &rig{T: t, ctx: ctx, subject: proctest.StartEnv(t, []string{"GOMAXPROCS=2", "GOGC=100"})}
	r.address = r.subject.Expect(`listening on (\S+)\n`)[0]
	r.node, r.peer = r.join(r.address)
	return r
}

func (r *rig) join(address string) (*co.Node, *co.Peer) {
	r.Helper()
	n, err := co.Start(r.ctx, co.Config{
		PeerTimeout: patience, Logger: slog.New(slog.NewTextHandler(r.Output(), nil)),
	})
	r.must(err)
	r.Cleanup(func() { _ = n.Close() })
	p, err := n.Connect(r.ctx, address)
	r.must(err)
	return n, p
}

// survives checks that the subject serves its old peer and a new one, and never held more than most bytes.
func (r *rig) survives(most int) {
	r.Helper()
	_, newcomer := r.join(r.address)
	r.echoes(r.peer)
	r.echoes(newcomer)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", r.subject.Pid()))
	r.must(err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1]))
	r.must(err)
	if r.Logf("the peak was %d MiB", kilobytes>>10); kilobytes<<10 > most {
		r.Errorf("want at most %d MiB", most>>20)
	}
}

func (r *rig) echoes(p *co.Peer) {
	r.Helper()
	got, err := echo.Call(r.ctx, p, noise()[:piece])
	if r.must(err); !bytes.Equal(got, noise()[:piece]) {
		r.Fatal("the echo differs")
	}
}

func (r *rig) shows(got picture, number int) {
	r.Helper()
	if got.Number != number || !bytes.Equal(got.Pixels, draw(number).Pixels) {
		r.Fatalf("got picture %d with %d bytes, and want all of picture %d", got.Number, len(got.Pixels), number)
	}
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) is(err, want error) {
	r.Helper()
	if !errors.Is(err, want) {
		r.Fatalf("got %v, want %v", err, want)
	}
}

func errorOf[T any](_ T, err error) error { return err }

// The control: were the cap not real, the other tests would show little.
func TestTheCapEndsANodeThatKeepsWhatItIsOffered(t *testing.T) {
	r := newRig(t)
	kept, err := 0, error(nil)
	for ; kept < pieces && err == nil; kept++ {
		_, err = hoard.Call(r.ctx, r.peer, noise()[:piece])
	}
	r.is(err, co.ErrPeerLost)
	r.subject.Expect(`out of memory|cannot allocate memory|pthread_create failed`)
	if r.Logf("it ended at %d MiB", kept); kept*piece > memoryCap {
		t.Errorf("the cap is %d MiB", memoryCap>>20)
	}
}
