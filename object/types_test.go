package object_test

import (
	"context"
	"database/sql"
	"fmt"
	"image"
	"image/color"
	"io"
	"math"
	"math/big"
	"net/netip"
	"net/url"
	"reflect"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co"
	"github.com/collage/collage/object"
	"github.com/collage/collage/object/queue"
)

func equal(t *testing.T, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %#v\nwant %#v", got, want)
	}
}

func sure[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRegisteredTypesAreDifferenced(t *testing.T) {
	type value struct {
		Material material
		Any      any
	}
	app, tile := appAndTile(t)
	shiny := &phong{Texture: noisyMesh(100_000)}
	v := value{shiny, []any{flat{Tone: 1}, unknownMaterial{2}}}
	m := register(t, app, &v)
	var seen value
	r := mapped(t, tile, m.Ref(), &seen)
	equal(t, seen, value{shiny, []any{flat{Tone: 1}, map[string]any{"N": int64(2)}}})

	held := seen.Material
	shiny.Gloss, v.Any.([]any)[0] = 3, flat{Tone: 2}
	if bytes := cost(tile, func() { syncs(t, r, object.Next, commit(t, m)) }); bytes > 300 || seen.Material != held {
		t.Errorf("the change took %d bytes, and the material moved: %v", bytes, seen.Material != held)
	}
	equal(t, seen.Any.([]any)[0], flat{Tone: 2})
	for _, next := range []value{{flat{}, shiny}, {(*phong)(nil), flat{}}, {nil, "text"}, {shiny, nil}} {
		v = next
		syncs(t, r, object.Next, commit(t, m))
		equal(t, seen, v)
	}

	v.Material = unknownMaterial{}
	mentions(t, errorOf(m.Commit(bounded(t))), "value.Material", "object_test.unknownMaterial", "object.RegisterType")
	_, err := object.Fetch(bounded(t), tile, m.Ref(), new(struct{ Material io.Reader }))
	is(t, err, object.ErrType)
	mentions(t, err, ".Material", "*object_test.phong is no io.Reader")
}

func TestRegisteredTypesTravelInCommandsQueuesAndRounds(t *testing.T) {
	app, tile := appAndTile(t)
	ctx := bounded(t)
	var sent material = &phong{Gloss: 2}
	echo := co.NewCommand[material, material]("echo")
	echo.Handle(app, func(_ context.Context, _ *co.Peer, m material) (material, error) { return m, nil })
	equal(t, sure(echo.Call(ctx, tile.Peers()[0], sent)), sent)

	q := sure(queue.New[material](app, queue.Name("work")))
	if err := q.Push(ctx, sent); err != nil {
		t.Fatal(err)
	}
	equal(t, sure(sure(queue.Map[material](ctx, tile, object.Named("work"))).Pop(ctx)).Value, sent)

	_, values, err := barrier.Gather(ctx, sure(barrier.New(app, 1)), sent)
	if err != nil {
		t.Fatal(err)
	}
	equal(t, values[0].Value, sent)
}

func TestRegisterTypeRefusesMistakes(t *testing.T) {
	object.RegisterType[flat]("flat")
	for want, f := range map[string]func(){
		"has that name":      func() { object.RegisterType[light]("flat") },
		`the name "flat"`:    func() { object.RegisterType[flat]("other") },
		"it is an interface": func() { object.RegisterType[material]("material") },
		"a name is":          func() { object.RegisterType[light]("") },
		".C: chan int":       func() { object.RegisterType[struct{ C chan int }]("channel") },
	} {
		func() {
			defer func() { mentions(t, fmt.Errorf("%v", recover()), want) }()
			f()
		}()
	}
}

func TestImagesNeedNoRegistering(t *testing.T) {
	type value struct {
		Images []image.Image
		Any    any
	}
	app, tile := appAndTile(t)
	area := image.Rect(0, 0, 64, 64)
	texture := image.NewRGBA(area)
	v := value{Any: image.NewGray(area), Images: []image.Image{
		texture, image.NewPaletted(area, color.Palette{color.Black, color.NRGBA{R: 1}}), image.NewUniform(color.White), area,
		image.NewYCbCr(area, image.YCbCrSubsampleRatio420), image.NewNYCbCrA(area, image.YCbCrSubsampleRatio444), image.NewGray16(area),
	}}
	m := register(t, app, &v, object.Graph())
	var seen value
	r := mapped(t, tile, m.Ref(), &seen, object.TrackChanges())
	equal(t, seen.Images, v.Images)
	if _, untyped := seen.Any.(map[string]any); !untyped {
		t.Errorf("an any holds a %T", seen.Any)
	}
	texture.Set(1, 1, color.White)
	syncs(t, r, object.Next, commit(t, m))
	changed(t, r, object.Change{Kind: object.Modified, Pointer: seen.Images[0], Path: "Pix", Ranges: span(260, 264)})
}

func TestStandardValuesArriveExactly(t *testing.T) {
	type value struct {
		Floats  []*big.Float
		Int     *big.Int
		Rat     *big.Rat
		Address netip.AddrPort
		Prefix  netip.Prefix
		URL     *url.URL
		Pause   time.Duration
		Null    sql.Null[string]
	}
	third := func(precision uint) *big.Float {
		return new(big.Float).SetPrec(precision).Quo(big.NewFloat(-1), big.NewFloat(3))
	}
	v := value{
		Floats: []*big.Float{
			third(200), third(64), third(7), big.NewFloat(0.1), big.NewFloat(1.5), big.NewFloat(math.SmallestNonzeroFloat64),
			new(big.Float).SetMantExp(third(99), 1<<30), new(big.Float), big.NewFloat(math.Copysign(0, -1)), big.NewFloat(math.Inf(-1)),
		},
		Int: new(big.Int).Lsh(big.NewInt(-3), 200), Rat: big.NewRat(1, 3), Address: netip.MustParseAddrPort("[fe80::1%eth0]:80"),
		Prefix: netip.MustParsePrefix("10.0.0.0/8"), URL: sure(url.Parse("https://a:b@wall.example/x%2Fy?q=1#f")), Pause: math.MaxInt64,
		Null: sql.Null[string]{Valid: true},
	}
	n := start(t, co.Config{})
	var seen value
	mapped(t, n, register(t, n, &v).Ref(), &seen)
	for i, want := range v.Floats {
		hasDigits := want.Sign() != 0 && !want.IsInf()
		if got := seen.Floats[i]; got.Cmp(want) != 0 || got.Signbit() != want.Signbit() || hasDigits && got.Prec() != want.Prec() {
			t.Errorf("%b of %d bits arrives as %b of %d", want, want.Prec(), got, got.Prec())
		}
	}
	seen.Floats, v.Floats = nil, nil
	equal(t, seen, v)
}

func TestDefaultsThatShareMemoryAreNotWritten(t *testing.T) {
	type value struct {
		Left, Right, Spare []float32
		A, B               *[2]int
		Tags, More         map[string]int
	}
	app, tile := appAndTile(t)
	v := value{[]float32{-1, 0}, []float32{1, 0}, []float32{5}, &[2]int{1}, &[2]int{2}, map[string]int{"a": 1}, map[string]int{"b": 2}}
	origin, both, tags := make([]float32, 2, 8), new([2]int), map[string]int{}
	for _, c := range []struct {
		register []object.RegisterOption
		mapping  []object.MapOption
	}{
		{}, {register: []object.RegisterOption{object.Graph()}}, {mapping: []object.MapOption{object.Writable()}},
		{mapping: []object.MapOption{object.KeepDefaults()}}, {mapping: []object.MapOption{object.Latest(), object.TrackChanges()}},
	} {
		m, seen := register(t, app, &v, c.register...), value{origin, origin, origin[1:1], both, both, tags, tags}
		r := mapped(t, tile, m.Ref(), &seen, c.mapping...)
		equal(t, seen, v)
		v.Left[1]++
		v.A[1]++
		v.Tags["a"]++
		syncs(t, r, object.Newest, commit(t, m))
		equal(t, seen, v)
		equal(t, []any{origin[:8], *both, tags}, []any{make([]float32, 8), [2]int{}, map[string]int{}})
	}

	var group, seen object.Group
	var left, right []float32
	equal(t, []error{group.Add("left", &v.Left), group.Add("right", &v.Right), seen.Add("left", &left)}, make([]error, 3))
	m := register(t, app, &group)
	r := mapped(t, tile, m.Ref(), &seen)
	right = left // the default of a member that is added later
	equal(t, seen.Add("right", &right), nil)
	syncs(t, r, object.Newest, m.Version())
	equal(t, [][]float32{left, right}, [][]float32{v.Left, v.Right})
}

type renamed struct {
	ID       int
	Vertices []struct{ Position, Normal [3]float32 }
}

func TestAFieldThatOneSideLacksIsLoggedOnce(t *testing.T) {
	app := start(t, co.Config{})
	tile, log := logging(t, co.Config{Join: []string{app.Addr()}})
	mesh := noisyMesh(2400)
	m := register(t, app, mesh)
	for range 2 {
		r := mapped(t, tile, m.Ref(), new(renamed))
		mesh.Vertices[3].Pos[1]++
		syncs(t, r, object.Next, commit(t, m))
	}
	mapped(t, tile, register(t, app, family(0)).Ref(), new(sceneNode)) // whose Name is only left out
	if log.count("lacks a field") != 2 || log.count("field=Pos\n") != 1 || log.count("field=Position\n") != 1 {
		t.Errorf("the log is:\n%s", &log.text)
	}
}

func TestStrictRefusesAFieldThatOneSideLacks(t *testing.T) {
	app, tile := appAndTile(t)
	for _, opts := range [][]object.RegisterOption{nil, {object.Graph()}} {
		m := register(t, app, noisyMesh(240), opts...)
		for field, into := range map[string]any{
			`"Pos"`:      &renamed{},
			`"Vertices"`: &struct{ ID int }{},
			"Normals": &struct {
				geometry
				Normals []point
			}{},
		} {
			_, err := object.Map(bounded(t), tile, m.Ref(), into, object.Strict())
			is(t, err, object.ErrType)
			if mentions(t, err, field, "Strict"); !reflect.ValueOf(into).Elem().IsZero() {
				t.Errorf("the value has become %+v", into)
			}
		}
	}
}

func TestKeepDefaultsLeavesWhatTheMasterLacks(t *testing.T) {
	type older struct {
		Zoom   int
		Label  string `msgpack:",omitempty"`
		Lamp   *struct{ Power int }
		Corner [1]struct{ Power int }
	}
	type newer struct {
		Zoom   int
		Label  string `msgpack:",omitempty"`
		Lamp   *light
		Corner [1]light
		Gamma  []float32
	}
	app, tile := appAndTile(t)
	v := older{Lamp: &struct{ Power int }{1}}
	m := register(t, app, &v)
	for _, opts := range [][]object.MapOption{nil, {object.Latest()}, {object.Latest(), object.TrackChanges()}, {object.Writable()}} {
		lamp := &light{9, 9}
		seen := newer{9, "default", lamp, [1]light{{9, 9}}, []float32{2.2}}
		r := mapped(t, tile, m.Ref(), &seen, append(opts, object.KeepDefaults())...)
		v.Zoom++
		syncs(t, r, object.Newest, commit(t, m))
		equal(t, seen, newer{v.Zoom, "", &light{1, 9}, [1]light{{0, 9}}, []float32{2.2}})
		equal(t, *lamp, light{9, 9})
	}
	seen := newer{Corner: [1]light{{9, 9}}, Gamma: []float32{2.2}}
	mapped(t, tile, m.Ref(), &seen)
	equal(t, seen, newer{Zoom: v.Zoom, Lamp: &light{Power: 1}})
	mentions(t, errorOf(object.Map(bounded(t), tile, m.Ref(), &seen, object.Strict(), object.KeepDefaults())), "Strict", "KeepDefaults")
}
