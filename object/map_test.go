package object_test

import (
	"context"
	"errors"
	"flag"
	"strings"
	"testing"

	"github.com/google/uuid"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/testlog"
	"github.com/collage/collage/object"
)

func TestALateJoinerSeesOnlyWhatWasCommitted(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	sent, got := frame{Title: "committed"}, frame{Number: 9}
	m := register(t, nodes[0], &sent)
	sent.Title = "not yet"
	if v, err := object.Fetch(bounded(t), nodes[1], m.Ref(), &got); v != object.First || err != nil || got.Title != "committed" || got.Number != 0 {
		t.Fatalf("fetched %+v at version %d, %v", got, v, err)
	}
	var untyped any
	r := mapped(t, nodes[1], m.Ref(), &untyped)
	if syncs(t, r, commit(t, m), 2); untyped.(map[string]any)["Title"] != "not yet" {
		t.Fatalf("got %v", untyped)
	}
}

func TestMapGivesTheVersionAskedForOrErrGone(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	sent := frame{Number: 1}
	m := register(t, nodes[0], &sent, object.Keep(3))
	count(t, m, &sent, 9)
	for at, want := range map[object.Version]int{object.Oldest: 7, 7: 7, 8: 8, 9: 9, 10: 10, object.Head: 10} {
		var got frame
		r := mapped(t, nodes[1], m.Ref().At(at), &got)
		if got.Number != want || r.Version() != object.Version(want) {
			t.Fatalf("at %d: number %d, version %d", at, got.Number, r.Version())
		}
		if syncs(t, r, 10, 10); got.Number != 10 {
			t.Fatalf("from %d: number %d", at, got.Number)
		}
	}
	var got frame
	_, err := object.Map(bounded(t), nodes[1], m.Ref().At(6), &got)
	is(t, err, object.ErrGone)
	_, err = object.Map(briefly(t), nodes[1], m.Ref().At(12), &got)
	if is(t, err, context.DeadlineExceeded); got.Number != 0 {
		t.Fatalf("a failed Map wrote %+v", got)
	}
	ref := m.Ref().At(12)
	future := later(func() error { _, err := object.Map(bounded(t), nodes[1], ref, &got); return err })
	count(t, m, &sent, 3)
	if err := future(); err != nil || got.Number != 12 {
		t.Fatalf("number %d, %v", got.Number, err)
	}
}

func TestMapFindsAMasterOnAPeersPeer(t *testing.T) {
	hub := start(t, co.Config{})
	join := co.Config{Join: []string{hub.Addr()}}
	early := start(t, join)
	var got frame
	waiting := later(func() error { _, err := object.Map(bounded(t), early, object.Named("frame"), &got); return err })
	_, err := object.Map(briefly(t), early, object.Named("frame"), &frame{})
	is(t, err, object.ErrNotFound, context.DeadlineExceeded)

	app := start(t, join)
	m := register(t, app, &frame{Number: 5}, object.Name("frame"))
	if err := waiting(); err != nil || got.Number != 5 {
		t.Fatalf("number %d, %v", got.Number, err)
	}
	late := start(t, join)
	mapped(t, late, object.Ref{ID: m.Ref().ID}, &got)
	cotest.Peer(t, app, late)

	_, err = object.Map(bounded(t), late, object.Ref{ID: uuid.New()}, &got)
	if is(t, err, object.ErrNotFound); strings.Contains(err.Error(), "deadline") {
		t.Fatalf("an unknown id was waited for: %v", err)
	}
}

func TestANameIsFreeAgainAfterClose(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	old := register(t, nodes[0], &frame{Number: 1}, object.Name("frame"))
	_, err := object.Register(nodes[0], &frame{}, object.Name("frame"))
	is(t, err, object.ErrExists)
	_ = old.Close()
	register(t, nodes[0], &frame{Number: 2}, object.Name("frame"))
	var got frame
	if mapped(t, nodes[1], object.Named("frame"), &got); got.Number != 2 {
		t.Fatalf("got %+v", got)
	}
	_, err = object.Map(bounded(t), nodes[1], old.Ref(), &got)
	is(t, err, object.ErrNotFound)
}

func TestASecondClaimToANameIsLogged(t *testing.T) {
	var log testlog.Log
	nodes := cotest.Cluster(t, 3, func(_ int, cfg *co.Config) { cfg.Logger = log.Logger() })
	register(t, nodes[0], &frame{}, object.Name("frame"))
	register(t, nodes[1], &frame{}, object.Name("frame"))
	mapped(t, nodes[2], object.Named("frame"), &frame{})
	if log.Await(bounded(t), "two nodes claim one name") == "" {
		t.Fatal("no warning")
	}
}

func TestALongWaitForANameIsLoggedOnce(t *testing.T) {
	t.Parallel()
	var log testlog.Log
	n := start(t, co.Config{Logger: log.Logger()})
	waiting := later(func() error { _, err := object.Map(bounded(t), n, object.Named("fraem"), &frame{}); return err })
	log.Await(bounded(t), "fraem")
	register(t, n, &frame{}, object.Name("fraem"))
	if err := waiting(); err != nil || len(log.Lines("")) != 1 {
		t.Fatalf("%v, after logging %q", err, log.Lines(""))
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	nodes := cotest.Cluster(t, 2)
	ctx := bounded(t)
	sent := frame{Title: "text"}
	m := register(t, nodes[0], &sent)
	registering := func(value any, opts ...object.RegisterOption) error {
		_, err := object.Register(nodes[0], value, opts...)
		return err
	}
	mapping := func(ref object.Ref, into any, opts ...object.MapOption) error {
		_, err := object.Map(ctx, nodes[1], ref, into, opts...)
		return err
	}
	for want, err := range map[string]error{
		"Done":                  registering(&struct{ Done chan int }{}),
		"Draw":                  registering(&struct{ Inner struct{ Draw func() } }{}),
		"pointer":               registering(frame{}),
		"Keep(-1)":              registering(&frame{}, object.Keep(-1)),
		"name is empty":         registering(&frame{}, object.Name("")),
		"Title":                 mapping(m.Ref(), &struct{ Title int }{}),
		"does not fit":          mapping(m.Ref(), new([]string)),
		"nil":                   mapping(m.Ref(), nil),
		"id or a name":          mapping(object.Ref{}, &frame{}),
		"only be given to Sync": mapping(m.Ref().At(object.Next), &frame{}),
		"MaxVersions(0)":        mapping(m.Ref(), &frame{}, object.MaxVersions(0)),
		"not an object":         mapping(object.Ref{ID: nodes[0].ID()}, &frame{}),
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error %v does not say %q", err, want)
		}
	}
	var got frame
	r := mapped(t, nodes[1], m.Ref(), &got)
	count(t, m, &sent, 1)
	syncs(t, r, object.Next, 2)
}

func TestARefIsAFlag(t *testing.T) {
	id := uuid.New()
	for _, ref := range []object.Ref{
		{}, {Name: "camera"}, {Name: "user@host#1", Version: 12}, {ID: id}, {Name: `"`, ID: id, Version: object.Oldest},
		{Name: "a\x1b[2J"},
	} {
		var got object.Ref
		fs := flag.NewFlagSet("", flag.ContinueOnError)
		fs.Var(&got, "ref", "")
		if err := fs.Parse([]string{"-ref", ref.String()}); err != nil || got != ref || strings.Contains(ref.String(), "\x1b") {
			t.Errorf("%s came back as %#v, %v", ref, got, err)
		}
	}
	for _, bad := range []string{"camera@soon", "camera#12", `"camera"x`, "camera@-1"} {
		if new(object.Ref).Set(bad) == nil {
			t.Errorf("%s was accepted", bad)
		}
	}
}

func TestFindDoesNotWaitForAName(t *testing.T) {
	home := cotest.Cluster(t, 2)
	far := cotest.Cluster(t, 1, func(_ int, cfg *co.Config) { cfg.Join = []string{home[1].Addr()} })[0]
	alone := cotest.Cluster(t, 1)[0]
	absent := func(n *co.Node) {
		t.Helper()
		ctx := bounded(t)
		if _, err := object.Find(ctx, n, "frame"); !errors.Is(err, object.ErrNotFound) || ctx.Err() != nil {
			t.Errorf("the error is %v", err)
		}
	}
	absent(alone)
	absent(far)

	master := register(t, home[0], new(frame), object.Name("frame"))
	for _, n := range []*co.Node{home[0], home[1], far} {
		if ref, err := object.Find(bounded(t), n, "frame"); err != nil || ref != master.Ref().At(object.Head) {
			t.Errorf("%s has found %v: %v", n.Name(), ref, err)
		}
	}
	is(t, master.Close(), nil)
	absent(far)
}
