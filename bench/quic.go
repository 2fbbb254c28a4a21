package main

import (
	"context"
	"io"
	"net"

	quicgo "github.com/quic-go/quic-go"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/connection"
	"github.com/collage/collage/internal/transport/quic"
	"github.com/collage/collage/internal/transport/secure"
)

const (
	quicBytes  transfer = 1000e6
	quicSecret          = "a secret for the benchmark, which guards nothing"
)

// A quicRun tells a process which side it plays.
type quicRun struct {
	Bare    bool // quic-go alone, with the transport's settings and TLS configuration
	Size    int64
	Address string
}

func init() {
	harness.Register(harness.Row{
		Name:    "quic",
		About:   "a stream of 1000 MB between two processes on loopback, with a secret, beside a bare quic-go stream",
		Sides:   []harness.Side{{Name: "ours", Run: quicRun{}.measure}, {Name: "bare quic-go", Run: quicRun{Bare: true}.measure}},
		Figures: []harness.Figure{{Name: "rate", Unit: "MB/s", Beside: []string{"bare quic-go"}, AtLeast: 0.85}},
	})
}

// measure times the transfer from the first Write to the last byte checked.
func (r quicRun) measure(t *harness.Trial) (harness.Values, error) {
	r.Size = quicBytes.size(t)
	reader := quicReader.Start(t, r)
	if err := reader.Recv(&r.Address); err != nil {
		return nil, err
	}
	writer := quicWriter.Start(t, r)
	times, err := harness.Gather[int64](writer, reader)
	if err != nil {
		return nil, err
	}
	return harness.Values{"rate": megabytesPerSecond(r.Size, times[1]-times[0])}, harness.Stop(writer, reader)
}

var quicWriter = harness.NewRole("quic writer", func(ctx context.Context, parent *harness.Parent, r quicRun) error {
	twoPeriods()
	w, err := r.dial(ctx)
	if err != nil {
		return err
	}
	start := now()
	if err := writePattern(w, r.Size); err != nil {
		return err
	}
	return parent.Finish(start)
})

var quicReader = harness.NewRole("quic reader", func(ctx context.Context, parent *harness.Parent, r quicRun) error {
	twoPeriods()
	stream, err := r.accept(ctx, parent)
	if err != nil {
		return err
	}
	if err := readPattern(stream, r.Size); err != nil {
		return err
	}
	return parent.Finish(now())
})

func (r quicRun) dial(ctx context.Context) (io.Writer, error) {
	if !r.Bare {
		return connection.Dial(ctx, r.Address, connection.Config{Secret: quicSecret})
	}
	config, err := secure.ClientConfig(ctx, quicSecret, nil, "")
	if err != nil {
		return nil, err
	}
	to, err := net.ResolveUDPAddr("udp", r.Address)
	if err != nil {
		return nil, err
	}
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: to.IP})
	if err != nil {
		return nil, err
	}
	conn, err := (&quicgo.Transport{Conn: socket}).Dial(ctx, to, config, quic.Settings(quic.DefaultIdle))
	if err != nil {
		return nil, err
	}
	return conn.OpenStreamSync(ctx)
}

// accept tells the parent its address, and returns the first stream.
func (r quicRun) accept(ctx context.Context, parent *harness.Parent) (io.Reader, error) {
	if !r.Bare {
		l, err := connection.Listen(ctx, "quic://127.0.0.1:0", connection.Config{Secret: quicSecret})
		if err != nil {
			return nil, err
		}
		if err := parent.Send(l.Description()); err != nil {
			return nil, err
		}
		return l.Accept(ctx)
	}
	config, err := secure.ServerConfig(ctx, quicSecret, nil)
	if err != nil {
		return nil, err
	}
	l, err := quicgo.ListenAddr("127.0.0.1:0", config, quic.Settings(quic.DefaultIdle))
	if err != nil {
		return nil, err
	}
	if err := parent.Send(l.Addr().String()); err != nil {
		return nil, err
	}
	conn, err := l.Accept(ctx)
	if err != nil {
		return nil, err
	}
	return conn.AcceptStream(ctx)
}
