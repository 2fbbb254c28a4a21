package limits

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/encoding/wire"
)

// These tests speak doc/internals/protocol.md by hand, as the library's own nodes keep the bounds.
const (
	kindQuery  = wire.DirectoryKinds + 1
	kindAnswer = wire.DirectoryKinds + 2
	kindCall   = wire.CommandKinds + 1
	statusBusy = 2
)

func (r *rig) dial() connection.Connection {
	r.Helper()
	conn, err := connection.Dial(r.ctx, r.address, connection.Config{})
	r.must(err)
	r.Cleanup(func() { _ = conn.Close() })
	r.must(conn.SetDeadline(time.Now().Add(patience)))
	return conn
}

// link returns the connections of a new peer, which reads and answers nothing by itself.
func (r *rig) link() (control, bulk connection.Connection) {
	r.Helper()
	hello := wire.Hello{
		Features: 1<<(wire.Queues+1) - 1, Node: uuid.New(), Session: uuid.New(),
		Name: "by hand", Timeout: patience, Message: piece, Window: piece,
	}
	greet := func() connection.Connection {
		conn := r.dial()
		r.must(errorOf(conn.Write(append(wire.Preamble(), hello.Frame()...))))
		r.must(errorOf(wire.ReadHello(conn)))
		return conn
	}
	control = greet()
	r.must(errorOf(control.Write(wire.Proceed.Frame())))
	r.must(errorOf(wire.ReadVerdict(control)))
	hello.Bulk = true
	return control, greet()
}

// hungUp wants the error of a connection that the subject has closed.
func (r *rig) hungUp(err error) {
	r.Helper()
	if err == nil || errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatalf("the connection is still open: %v", err)
	}
}

// flood writes b until the subject hangs up, which must be before it has had all that a test offers.
func (r *rig) flood(conn connection.Connection, b []byte) {
	r.Helper()
	var err error
	for sent := 0; sent < pieces*piece && err == nil; sent += len(b) {
		_, err = conn.Write(b)
	}
	r.hungUp(err)
}

func query(number int, deep bool, names ...string) []byte {
	f := wire.Fields{}.Count(number).Bool(deep).Count(len(names))
	for _, name := range names {
		f = f.Bool(false).Text(name)
	}
	return wire.AppendFrame(nil, kindQuery, f, nil)
}

func TestLongPendingHandshakesAreTurnedAway(t *testing.T) {
	const pending = 1024
	r := newRig(t)
	r.echoes(r.peer)
	// The largest hello, less its last byte.
	opening := append(wire.AppendHeader(wire.Preamble(), wire.KindHello, wire.MaxHello), make([]byte, wire.MaxHello-1)...)
	var held []connection.Connection
	for range pending {
		held = append(held, r.dial())
		r.must(errorOf(held[len(held)-1].Write(opening)))
	}
	for range 8 * pending {
		conn := r.dial()
		_, _ = conn.Write(opening) // it may be closed already
		r.hungUp(errorOf(conn.Read(make([]byte, 1))))
		_ = conn.Close()
	}
	r.subject.Expect("1024 handshakes are pending")
	r.echoes(r.peer)
	for _, conn := range held {
		r.must(conn.SetReadDeadline(time.Now().Add(moment / 10)))
		r.is(errorOf(conn.Read(make([]byte, 1))), os.ErrDeadlineExceeded)
		r.must(conn.Close())
	}
	// Join tries again until the subject has seen some of them close.
	tile, err := co.Start(r.ctx, co.Config{Join: []string{r.address}})
	r.must(err)
	r.must(tile.Close())
	r.survives(usualPeak)
}

func TestLongLookupsAreAnsweredAsBusy(t *testing.T) {
	const waiting, batch = 1 << 16, 1024
	r := newRig(t)
	r.link() // never answers, so the query for each new name stays open
	asker, _ := r.link()
	var small []byte
	for i := range waiting {
		small = append(small, query(i, true, fmt.Sprint("missing ", i))...)
	}
	r.must(errorOf(asker.Write(small)))

	name := strings.Repeat("n", 1024)
	large := []string{name, name, name, name, name, name, name, name}
	answers := bufio.NewReader(asker)
	for first := waiting; (first-waiting)*len(large)*len(name) < pieces*piece; first += batch {
		var queries []byte
		for i := range batch {
			queries = append(queries, query(first+i, true, large...)...)
		}
		r.must(errorOf(asker.Write(queries)))
		for i := range batch {
			if a := r.next(answers, kindAnswer); a.Uint() != uint64(first+i) || a.Uint() != statusBusy {
				t.Fatalf("the next answer is not that query %d met a busy node", first+i)
			}
		}
	}
	r.survives(usualPeak)
}

// next skips to a frame of that kind.
func (r *rig) next(from io.Reader, want wire.Kind) wire.Reader {
	r.Helper()
	for header := make([]byte, wire.HeaderSize); ; {
		r.must(errorOf(io.ReadFull(from, header)))
		kind, size := wire.ParseHeader(header)
		payload := make([]byte, size)
		if r.must(errorOf(io.ReadFull(from, payload))); kind == want {
			return wire.Read(payload)
		}
	}
}

func TestLongAPeerThatAsksAndNeverReadsIsLost(t *testing.T) {
	const overdraft = 64 << 20
	r := newRig(t)
	control, _ := r.link()
	r.flood(control, query(1, false, strings.Fields(strings.Repeat("picture ", 512))...))
	r.subject.Expect("peer lost.*does not read the answers")
	r.survives(usualPeak + 2*overdraft)
}

func TestLongAPeerThatSendsPastTheMessageLimitIsLost(t *testing.T) {
	r := newRig(t)
	control, bulk := r.link()
	r.must(errorOf(bulk.Write(wire.AppendHeader(nil, kindCall, pieces*piece))))
	r.flood(bulk, noise())
	r.subject.Expect("peer lost.*Limits.Message is 2097152")
	_ = control.Close()

	control, _ = r.link()
	r.must(errorOf(control.Write(wire.AppendHeader(nil, kindCall, pieces*piece))))
	r.flood(control, noise())
	r.subject.Expect("peer lost.*a control message of")
	r.survives(usualPeak)
}
