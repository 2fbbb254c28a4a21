package compat

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"testing"
	"time"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/multicast"
	"github.com/collage/collage/object"
)

func loopback(t *testing.T) *net.Interface {
	interfaces, err := net.Interfaces()
	check(t, err)
	for _, i := range interfaces {
		if i.Flags&net.FlagLoopback != 0 {
			return &i
		}
	}
	t.Skip("needs a loopback interface")
	return nil
}

func groupAddress(t *testing.T) string {
	return fmt.Sprintf("rsp://239.255.%d.%d:%d?interface=%s",
		rand.N(250), 1+rand.N(250), 10_000+rand.N(20_000), url.QueryEscape(loopback(t).Name))
}

// join makes the client a member of a group. The datagrams below its stream are recorded in internal/transport/rsp.
func (r *replay) join(address string) {
	g, err := multicast.Join(r.ctx, address, connection.Config{})
	check(r.t, err)
	r.group = g
	r.script.bound["group"], r.script.bound["newer-group"] = fields(address), fields(address+"&future=1")
	ctx, cancel := context.WithCancel(r.ctx)
	r.t.Cleanup(func() { cancel(); _ = g.Close() })
	r.readers.Go(func() {
		for stream, err := g.Accept(ctx); err == nil; stream, err = g.Accept(ctx) {
			for f, err := r.read(stream, group); err == nil; f, err = r.read(stream, group) {
				r.arrived <- f
			}
		}
	})
}

func TestRecordedGroup(t *testing.T) {
	replayed(t, "group.txt", func(t *testing.T, r *replay) {
		hello := *r.unread[0]
		hello.number()
		hello.id()
		session := hello.id()
		if session == (id{}) { // the client has dialled
			session = id(r.script.bytes("02*16"))
		}
		r.script.bound["tag"] = session[8:]
		noted := notes(r.node)
		r.play("probes")
		r.play("send")
		equal(t, receive(t, noted), "a")
		var value scene
		m, err := object.Register(r.node, &value, object.Name("scene"))
		check(t, err)
		r.play("subscribe")
		value.N = 2
		during(r, "commit", func() (object.Version, error) { return m.Commit(r.ctx) })
		check(t, r.group.(*multicast.Group).Close())
		r.play("leave")
	})
}

// This opens a real member's datagram as doc/internals/rsp.md says, with the key that version 1 derives from a secret.
func TestRecordedGroupKey(t *testing.T) {
	t.Parallel()
	key, err := hex.DecodeString("2de372116658379b44f7fb611af4cf3ab0e9b6bcbd446671e554f7f46c607fb2")
	check(t, err)
	address, err := url.Parse(groupAddress(t))
	check(t, err)
	ear, err := net.ListenMulticastUDP("udp4", loopback(t), net.UDPAddrFromAddrPort(netip.MustParseAddrPort(address.Host)))
	check(t, err)
	defer ear.Close()
	g, err := multicast.Join(t.Context(), address.String(), connection.Config{Secret: "0123456789abcdef0123456789abcdef"})
	check(t, err)
	defer g.Close()

	check(t, ear.SetDeadline(time.Now().Add(patience)))
	for d := make([]byte, 1<<16); ; { // another test's group may have the same port
		n, err := ear.Read(d)
		if err != nil {
			t.Fatalf("no datagram opens with the recorded key: %v", err)
		}
		info := fmt.Sprintf("rsp member %016x of %s", binary.LittleEndian.Uint64(d[4:]), address.Host)
		own, err := hkdf.Expand(sha256.New, key, info, 32)
		check(t, err)
		block, err := aes.NewCipher(own)
		check(t, err)
		gcm, err := cipher.NewGCM(block)
		check(t, err)
		if _, err := gcm.Open(nil, d[8:20], d[20:max(n, 20)], d[:20]); err == nil {
			return
		}
	}
}
