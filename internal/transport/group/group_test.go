package group

import (
	"bytes"
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/uuid"
	"go.uber.org/goleak"

	"github.com/collage/collage/connection"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair joins two members on the loopback interface, and returns the first's stream at the second.
func pair(t *testing.T, first, second Config) (writer, reader *Group, stream *Stream) {
	t.Helper()
	d := connection.Description{Transport: "rsp", Host: "239.255.42.45", Interface: "lo"}
	join := func(cfg Config) *Group {
		g, err := Join(t.Context(), d, cfg)
		must(t, err)
		t.Cleanup(func() { _ = g.Close() })
		d = g.Description()
		return g
	}
	writer, reader = join(first), join(second)
	return writer, reader, accept(t, reader)
}

func accept(t *testing.T, g *Group) *Stream {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	c, err := g.Accept(ctx)
	must(t, err)
	must(t, c.SetReadDeadline(time.Now().Add(20*time.Second)))
	return c.(*Stream)
}

func TestStreamTellsItsWriter(t *testing.T) {
	tag := uuid.New()
	_, _, stream := pair(t, Config{Tag: tag, Name: "master"}, Config{})
	if stream.Tag() != tag || stream.Name() != "master" || stream.RemoteAddr().String() != "master" {
		t.Errorf("got %v, %q and %v", stream.Tag(), stream.Name(), stream.RemoteAddr())
	}
}

func TestConcurrentWritesDoNotMix(t *testing.T) {
	const writers, rounds, part = 4, 3, chunk + 1
	writer, _, stream := pair(t, Config{}, Config{})
	var all sync.WaitGroup
	defer all.Wait()
	for i := range byte(writers) {
		all.Go(func() {
			p := bytes.Repeat([]byte{i}, part)
			for range rounds {
				if n, err := writer.Write(p, nil, p); n != 2*part || err != nil {
					t.Errorf("wrote %d bytes: %v", n, err)
				}
			}
		})
	}
	got := make([]byte, 2*part)
	for range writers * rounds {
		_, err := io.ReadFull(stream, got)
		must(t, err)
		if bytes.Count(got, got[:1]) != len(got) {
			t.Error("another Write came between the parts")
		}
	}
}

func TestStuckReaderIsEvictedAndComesBack(t *testing.T) {
	tag, evicted := uuid.New(), make(chan string, 10)
	writer, reader, stream := pair(t, Config{
		Name: "master", Patience: 400 * time.Millisecond,
		Evicted: func(tag uuid.UUID, name string) { evicted <- tag.String() + name },
	}, Config{Tag: tag, Name: "tile"})
	_, err := writer.Write(make([]byte, 10<<20))
	must(t, err)
	if got := <-evicted; got != tag.String()+"tile" {
		t.Errorf("evicted %s", got)
	}
	n, err := io.Copy(io.Discard, stream)
	if n >= 10<<20 || !errors.Is(err, ErrEvicted) || !strings.Contains(err.Error(), "master") {
		t.Fatalf("the stream ends after %d bytes with %v", n, err)
	}

	stream = accept(t, reader)
	_, err = writer.Write([]byte("again"))
	must(t, errors.Join(err, writer.Close()))
	if got, err := io.ReadAll(stream); string(got) != "again" || err != nil {
		t.Errorf("the next stream has %q, %v", got, err)
	}
}

func TestVanishedWriterIsNoCleanEnd(t *testing.T) {
	writer, _, stream := pair(t, Config{Name: "master"}, Config{Patience: 400 * time.Millisecond})
	_, err := writer.Write([]byte("last words"))
	must(t, errors.Join(err, writer.Flush(t.Context()), writer.socket.Close()))
	got, err := io.ReadAll(stream)
	if string(got) != "last words" || !errors.Is(err, ErrWriterLost) || !strings.Contains(err.Error(), "master") {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestWriteCutByCloseIsNoCleanEnd(t *testing.T) {
	writer, _, stream := pair(t, Config{}, Config{})
	var all sync.WaitGroup
	defer all.Wait()
	all.Go(func() {
		if _, err := writer.Write(make([]byte, 12<<20)); err == nil {
			t.Error("a Write larger than both windows succeeded")
		}
	})
	_, err := stream.Read(make([]byte, 1))
	must(t, err)
	all.Go(func() { _ = writer.Close() })
	<-writer.closing
	if n, err := io.Copy(io.Discard, stream); !errors.Is(err, ErrWriterLost) {
		t.Errorf("the stream ends after %d bytes with %v", n, err)
	}
}
