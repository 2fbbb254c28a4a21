package harness

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

var (
	doubler = NewRole("doubler", func(_ context.Context, p *Parent, x float64) error { return p.Finish(2 * x) })
	failer  = NewRole("failer", func(_ context.Context, _ *Parent, why string) error { return errors.New(why) })
	binder  = NewRole("binder", func(_ context.Context, p *Parent, ip string) error {
		l, err := net.Listen("tcp", ip+":0")
		if err != nil {
			return err
		}
		defer l.Close()
		return p.Finish(1)
	})
	// The holder keeps a connection open for as long as it lives, and ignores its context.
	holder = NewRole("holder", func(_ context.Context, _ *Parent, address string) error {
		c, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		_, err = c.Read(make([]byte, 1))
		return err
	})
	holderParent = NewRole("holder's parent", func(ctx context.Context, _ *Parent, address string) error {
		return try(ctx, time.Minute, options{}, func(t *Trial) error { return holder.Start(t, address).Wait() })
	})
)

// sideOf reports the one number that a child sends.
func sideOf(name string, start func(*Trial) *Child) Side {
	return Side{Name: name, Run: func(t *Trial) (Values, error) {
		c := start(t)
		var x float64
		if err := c.Recv(&x); err != nil {
			return nil, err
		}
		return Values{"x": x}, Stop(c)
	}}
}

func doubled(name string, x float64) Side {
	return sideOf(name, func(t *Trial) *Child { return doubler.Start(t, x) })
}

func TestMain(m *testing.M) {
	alone := []Figure{{Name: "x"}}
	beside := []Figure{{Name: "x", Unit: "s", Beside: []string{"peer"}, AtMost: 0.4}}
	onHost := sideOf("ours", func(t *Trial) *Child { return binder.StartOn(t, 2, HostIP(2)) })
	for _, r := range []Row{
		{Name: "pair/1", Sides: []Side{doubled("ours", 1), doubled("peer", 4)}, Figures: beside},
		{Name: "pair/16", Sides: []Side{doubled("ours", 2), doubled("peer", 4)}, Figures: beside},
		{Name: "absent", Sides: []Side{doubled("ours", 1), {Name: "peer", Needs: []string{"no-such-peer"}}}, Figures: beside},
		{Name: "unmeasured", Sides: []Side{doubled("ours", 1)}, Figures: []Figure{{Name: "y"}}},
		{Name: "lab", Netlab: []string{"--hosts", "2"}, Sides: []Side{onHost}, Figures: alone},
		{Name: "nolab", Sides: []Side{onHost}, Figures: alone},
		{Name: "unstarted", Figures: alone, Sides: []Side{sideOf("ours", func(t *Trial) *Child { return t.Start("no-such-peer") })}},
		{Name: "crash", Figures: alone, Sides: []Side{{Name: "ours", Run: func(t *Trial) (Values, error) {
			healthy := doubler.Start(t, 1)
			failer.Start(t, "out of luck")
			return nil, healthy.Wait() // only the other's failure ends this
		}}}},
		{Name: "hang", Timeout: 100 * time.Millisecond, Figures: alone, Sides: []Side{{Name: "ours", Run: func(t *Trial) (Values, error) {
			return nil, doubler.Start(t, 1).Wait()
		}}}},
	} {
		Register(r)
	}
	playRole()
	os.Exit(m.Run())
}

func TestCommandLine(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"-quick pair", 0, "pair/1 x 2.00 s peer 8.00 s 0.250× ≤ 0.4× met pair/16 x 4.00 s peer 8.00 s 0.500× ≤ 0.4× missed"},
		{"-quick pair/1", 0, "[1/1] pair/1"},
		{"-quick absent", 0, "unjudged absent, peer: skipped: no-such-peer is not installed"},
		{"-quick -noskip absent", 1, "skipped"},
		{"-list pair", 0, "pair/1 pair/16"},
		{"crash", 1, "FAILED: failer: exit status 1 out of luck"},
		{"hang", 1, "timed out after 100ms"},
		{"unstarted", 1, "start no-such-peer"},
		{"unmeasured", 1, `did not measure "y"`},
		{"nolab", 1, "no Netlab flags"},
		{"pai", 2, `no row is named "pai"`},
		{"-runs 0", 2, "at least 1"},
	} {
		var out strings.Builder
		status := run(t.Context(), strings.Fields(c.args), &out, &out)
		if status != c.status || !strings.Contains(strings.Join(strings.Fields(out.String()), " "), c.want) {
			t.Errorf("%s: want status %d and %q, got %d and:\n%s", c.args, c.status, c.want, status, &out)
		}
	}
}

func TestSidesTakeTurns(t *testing.T) {
	var order []string
	side := func(name string, values ...float64) Side {
		return Side{Name: name, Run: func(*Trial) (Values, error) {
			order = append(order, name)
			x := values[0]
			values = values[1:]
			return Values{"x": x}, nil
		}}
	}
	res := measure(t.Context(), Row{
		Timeout: time.Minute,
		Sides:   []Side{side("o", 9, 100, 6), side("a", 2, 2, 2), side("b", 3, 1, 4)},
		Figures: []Figure{
			{Name: "x", Beside: []string{"a", "b"}, AtLeast: 3},
			{Name: "x", Beside: []string{"a", "b"}, AtMost: 4},
			{Name: "x", AtLeast: 10},
		},
	}, options{Runs: 3})
	if got := strings.Join(order, ""); got != "oababoboa" {
		t.Errorf("the order was %s", got)
	}
	more, less, alone := res.Figures[0], res.Figures[1], res.Figures[2]
	if more.Ours != (spread{"o", 9, 6, 100}) || more.Peer.Side != "b" || *more.Ratio != 3 || more.Outcome != "met" {
		t.Errorf("where more is better: %+v", more)
	}
	if less.Peer.Side != "a" || *less.Ratio != 4.5 || less.Outcome != "missed" {
		t.Errorf("where less is better: %+v", less)
	}
	if alone.Peer != nil || alone.Outcome != "missed" {
		t.Errorf("without a peer: %+v", alone)
	}
}

func TestNetlabRow(t *testing.T) {
	var out strings.Builder
	status := run(t.Context(), []string{"-json", "-runs", "2", "lab"}, &out, io.Discard)
	var rep report
	if err := json.Unmarshal([]byte(out.String()), &rep); err != nil || status != 0 {
		t.Fatalf("status %d, %v:\n%s", status, err, &out)
	}
	row := rep.Rows[0]
	if row.Skipped != "" {
		t.Skip(row.Skipped)
	}
	if len(row.Sides[0].Runs) != 2 || row.Figures[0].Ours.Median != 1 || !slices.Contains(row.Netlab, "--hosts") {
		t.Errorf("got %s", &out)
	}
}

func TestChildDiesWithItsParent(t *testing.T) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	err = try(t.Context(), 20*time.Second, options{}, func(trial *Trial) error {
		context.AfterFunc(trial.Context(), func() { l.Close() })
		parent := holderParent.Start(trial, l.Addr().String())
		c, err := l.Accept()
		if err != nil {
			return err
		}
		context.AfterFunc(trial.Context(), func() { c.Close() })
		if err := parent.Signal(os.Kill); err != nil {
			return err
		}
		_, err = io.ReadAll(c)
		return err
	})
	if err != nil {
		t.Error(err)
	}
}
