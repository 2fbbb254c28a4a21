package main

import (
	"context"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/collage/collage/bench/internal/harness"
	"github.com/collage/collage/co"
)

func init() {
	grpcPeer := []string{"gRPC"}
	harness.Register(harness.Row{
		Name:  "call",
		About: "a command of 64 bytes and its answer, beside a unary gRPC call",
		Sides: []harness.Side{{Name: "ours", Run: calls(ourCallRole)}, {Name: "gRPC", Run: calls(grpcRole)}},
		Figures: []harness.Figure{
			{Name: "median", Unit: "µs", Beside: grpcPeer, AtMost: 0.33},
			{Name: "p99", Unit: "µs", Beside: grpcPeer},
		},
	})
}

// calls has rank 1 call rank 0.
func calls(role harness.Role[rank[int]]) func(*harness.Trial) (harness.Values, error) {
	return func(t *harness.Trial) (harness.Values, error) {
		count := 20_000
		if t.Quick {
			count /= 20
		}
		values, err := runRanks[harness.Values](t, role, team{size: 2}, count)
		if err != nil {
			return nil, err
		}
		return values[1], nil
	}
}

// timeCalls makes one call after another, after a tenth as many to warm up.
func timeCalls(parent *harness.Parent, count int, echo func([]byte) ([]byte, error)) error {
	times, request := make([]float64, count+count/10), make([]byte, 64)
	for i := range times {
		stamp(request, i)
		start := time.Now()
		answer, err := echo(request)
		times[i] = float64(time.Since(start)) / 1e3
		if err != nil {
			return err
		}
		if len(answer) != len(request) || checkStamp(answer, i) != nil {
			return errWrongBytes
		}
	}
	times = times[count/10:]
	return parent.Finish(harness.Values{"median": harness.Quantile(times, 0.5), "p99": harness.Quantile(times, 0.99)})
}

var echo = co.NewCommand[[]byte, []byte]("echo")

var ourCallRole = nodeRole("call", zero[frame, int],
	func(ctx context.Context, parent *harness.Parent, r rank[int], m *member, _ *frame) error {
		if r.Rank == 0 {
			echo.Handle(m.node, func(_ context.Context, _ *co.Peer, p []byte) ([]byte, error) { return p, nil })
			return parent.Finish(nil)
		}
		server := m.node.Peers()[0]
		return timeCalls(parent, r.Work, func(p []byte) ([]byte, error) { return echo.Call(ctx, server, p) })
	})

// grpcEcho is what protoc would write for one method from bytes to bytes.
var grpcEcho = grpc.ServiceDesc{
	ServiceName: "Bench",
	HandlerType: (*any)(nil),
	Methods: []grpc.MethodDesc{{
		MethodName: "Echo",
		Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			var request wrapperspb.BytesValue
			return &request, decode(&request)
		},
	}},
}

// Fixed windows turn gRPC's pings for the link's capacity off, and workers save a goroutine for each call.
var grpcRole = harness.NewRole("grpc", func(ctx context.Context, parent *harness.Parent, r rank[int]) error {
	const window = 16 << 20
	if r.Rank == 0 {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
		if err != nil {
			return err
		}
		server := grpc.NewServer(grpc.NumStreamWorkers(2), grpc.StaticStreamWindowSize(window), grpc.StaticConnWindowSize(window))
		defer server.Stop()
		server.RegisterService(&grpcEcho, struct{}{})
		go func() { _ = server.Serve(listener) }() // a failure shows at the client
		if err := parent.Send(listener.Addr().String()); err != nil {
			return err
		}
		return parent.Finish(nil)
	}
	conn, err := grpc.NewClient("passthrough:///"+r.Join, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithNoProxy(), grpc.WithDisableRetry(), grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(window))
	if err != nil {
		return err
	}
	defer conn.Close()
	return timeCalls(parent, r.Work, func(p []byte) ([]byte, error) {
		var answer wrapperspb.BytesValue
		err := conn.Invoke(ctx, "/Bench/Echo", &wrapperspb.BytesValue{Value: p}, &answer)
		return answer.Value, err
	})
})
