package perf

import (
	"bytes"
	"compress/flate"
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/connection"
)

func TestDataDoesNotCompress(t *testing.T) {
	const size = 8 << 10 // two fit deflate's window
	var packed bytes.Buffer
	w, _ := flate.NewWriter(&packed, flate.BestCompression)
	for s, number := newSource(size), uint64(1); number <= 2; number++ {
		_, _ = w.Write(s.message(number, false).Data)
	}
	if _ = w.Close(); packed.Len() < 2*size {
		t.Errorf("two messages pack into %d bytes", packed.Len())
	}
}

func TestEveryFlippedBitOfAFrameIsSeen(t *testing.T) {
	good := newFrame(frameEcho, []byte("payload"))
	if got, err := readFrame(bytes.NewReader(good), nil); err != nil || !bytes.Equal(got, good) {
		t.Fatalf("%q, %v", got, err)
	}
	for bit := range 8 * len(good) {
		bad := bytes.Clone(good)
		bad[bit/8] ^= 1 << (bit % 8)
		var answer bytes.Buffer
		serveStream(struct {
			io.Reader
			io.Writer
		}{bytes.NewReader(bad), &answer})
		if _, err := readFrame(&answer, nil); err == nil {
			t.Errorf("bit %d went unnoticed", bit)
		}
	}
}

// pair starts a server, and a client that is connected to it.
func pair(t *testing.T) (server, client *co.Node, servers []Server) {
	t.Helper()
	start := func(cfg co.Config) *co.Node {
		n, err := co.Start(t.Context(), cfg)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = n.Close() })
		return n
	}
	server, client = start(co.Config{Labels: map[string]string{Label: Protocol}}), start(co.Config{})
	serving := make(chan struct{}, 1)
	go Serve(t.Context(), server, nil, connection.Config{}, func(co.Event) { serving <- struct{}{} })
	servers, err := Connect(t.Context(), client, []string{server.Addr()})
	if err != nil {
		t.Fatal(err)
	}
	<-serving
	return server, client, servers
}

func TestServerChecksMessages(t *testing.T) {
	_, client, servers := pair(t)
	acks := make(chan ack, 1)
	ackCommand.Handle(client, func(_ context.Context, _ *co.Peer, a ack) (struct{}, error) { acks <- a; return struct{}{}, nil })
	s := newSource(100)
	corrupt := s.message(2, false)
	corrupt.Sum++
	for _, c := range []struct {
		message
		want string
	}{{s.message(1, true), ""}, {corrupt, "message 2 is corrupt"}, {s.message(4, false), "message 4 came in place of 3"}} {
		if err := sinkCommand.Send(t.Context(), c.message, servers[0].peer); err != nil {
			t.Fatal(err)
		}
		if got := <-acks; got.Error != c.want {
			t.Errorf("got %q, want %q", got.Error, c.want)
		}
	}
}

func TestClientSeesABadServer(t *testing.T) {
	o := Options{
		Tests: []string{"command"}, Size: 1 << 20, PingSize: 8, Duration: time.Millisecond,
		Progress: func(string, time.Duration, int64) {},
	}
	server, client, servers := pair(t)
	sinkCommand.Handle(server, func(context.Context, *co.Peer, message) (struct{}, error) { return struct{}{}, nil })
	o.Patience = 300 * time.Millisecond
	if results, err := Run(t.Context(), client, servers, o); !errors.Is(err, context.DeadlineExceeded) || len(results) != 1 {
		t.Errorf("a server that confirms nothing: %v, after %+v", err, results)
	}
	echoCommand.Handle(server, func(_ context.Context, _ *co.Peer, m message) (message, error) { m.Data[0]++; return m, nil })
	o.Patience = 0
	if _, err := Run(t.Context(), client, servers, o); err == nil || !strings.Contains(err.Error(), "is corrupt") {
		t.Errorf("a wrong echo: %v", err)
	}
}
