package compat

import (
	"context"
	"errors"
	"log/slog"
	"reflect"
	"testing"
	"time"

	"github.com/collage/collage/co"
)

type scene struct {
	Title string
	N     int
}

var (
	echo = co.NewCommand[string, string]("echo")
	note = co.NewCommand[string, struct{}]("note")
)

// startNode starts the node that the recordings were made with.
func startNode(t *testing.T, listen ...string) (context.Context, *co.Node) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	n, err := co.Start(ctx, co.Config{
		Name: "real", Labels: map[string]string{"k": "v"}, Listen: listen, PeerTimeout: time.Minute, Spin: -1,
		Limits: co.Limits{Message: 2 << 20, Queue: 256 << 10, Backlog: 64 << 10},
		Logger: slog.New(slog.NewTextHandler(t.Output(), nil)),
	})
	check(t, err)
	t.Cleanup(func() { _ = n.Close() })
	echo.Handle(n, func(_ context.Context, _ *co.Peer, s string) (string, error) { return s, nil })
	return ctx, n
}

// notes passes on what the node's handler for note is given.
func notes(n *co.Node) <-chan string {
	got := make(chan string, 16)
	note.Handle(n, func(_ context.Context, _ *co.Peer, s string) (struct{}, error) {
		got <- s
		return struct{}{}, nil
	})
	return got
}

// start runs a call that blocks until the client has played its part, and returns the wait for it.
func start[T any](t *testing.T, call func() (T, error)) (wait func() T) {
	var result T
	done := make(chan error, 1)
	go func() {
		var err error
		result, err = call()
		done <- err
	}()
	return func() T {
		t.Helper()
		check(t, receive(t, done))
		return result
	}
}

func receive[T any](t *testing.T, from <-chan T) (v T) {
	t.Helper()
	select {
	case v = <-from:
	case <-time.After(patience):
		t.Fatal("the node's program is still waiting")
	}
	return v
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func matches(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}
