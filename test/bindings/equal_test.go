package bindings_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/collage/collage/co"
	"github.com/collage/collage/co/cotest"
	"github.com/collage/collage/internal/testutil/proctest"
	"github.com/collage/collage/internal/testutil/waittest"
	"github.com/collage/collage/object"
)

const secret = "a secret that only guards this test's loopback"

// A state is a version, with a line for each part of its value. Each language writes those with its own code.
type state struct {
	Version object.Version
	Lines   string
}

// A stepper makes random edits if it is the master, and else syncs to the version.
type stepper func(context.Context, object.Version) (state, error)

func TestEachLanguageAsTheMaster(t *testing.T) {
	programs := map[string][]string{"c": {compile(t, "peer.c")}, "python": {python(t), "-B", root + "/bindings/python/tests/peer.py"}}
	for _, master := range []string{"go", "c", "python"} {
		t.Run(master, func(t *testing.T) {
			n := cotest.Cluster(t, 1, func(_ int, cfg *co.Config) { cfg.Secret = secret })[0]
			start := func(language, role string) stepper {
				if language == "go" {
					return goStepper(t, n, role)
				}
				return startPeer(t, n, language, append(slices.Clone(programs[language]), role))
			}
			edit, replicas := start(master, "master"), map[string]stepper{}
			for _, language := range []string{"go", "c", "python"} {
				if language != master {
					replicas[language] = start(language, "replica")
				}
			}
			var made state
			most := 0
			for range 150 {
				var err error
				made, err = edit(t.Context(), object.First)
				check(t, err)
				want := slices.Sorted(strings.SplitSeq(made.Lines, "\n"))
				most = max(most, len(want))
				for language, sync := range replicas {
					seen, err := sync(t.Context(), made.Version)
					check(t, err)
					if got := slices.Sorted(strings.SplitSeq(seen.Lines, "\n")); !slices.Equal(got, want) {
						t.Fatalf("version %d in %s:\n%.200q\nwant\n%.200q", made.Version, language, got, want)
					}
				}
			}
			if made.Version < 140 || most < 20 {
				t.Errorf("the edits made only %d versions, of up to %d parts", made.Version, most)
			}
		})
	}
}

func startPeer(t *testing.T, n *co.Node, name string, command []string) stepper {
	p := proctest.StartProgram(t, command[0], []string{"CO_JOIN=" + n.Addr(), "CO_NAME=" + name, "CO_SECRET=" + secret}, command[1:]...)
	p.Expect("ready\n")
	var peer *co.Peer
	waittest.Eventually(t, "the peer's link", func() bool {
		for _, peer = range n.Peers() {
			if peer.Name() == name {
				return true
			}
		}
		return false
	})
	step := co.NewCommand[object.Version, state]("step")
	t.Cleanup(func() {
		check(t, step.Send(context.Background(), 0, peer))
		p.Succeeds()
	})
	return func(ctx context.Context, v object.Version) (state, error) { return step.Call(ctx, peer, v) }
}

func goStepper(t *testing.T, n *co.Node, role string) stepper {
	if role == "replica" {
		var value any
		replica, err := object.Map(t.Context(), n, object.Named("shared"), &value)
		check(t, err)
		return func(ctx context.Context, v object.Version) (state, error) {
			v, err := replica.Sync(ctx, v)
			return state{v, dump(value, "$", "")}, err
		}
	}
	value, rng := new(typed), rand.New(rand.NewPCG(1, 1))
	master, err := object.Register(n, value, object.Name("shared"))
	check(t, err)
	return func(ctx context.Context, _ object.Version) (state, error) {
		for range 4 {
			value.edit(rng)
		}
		v, err := master.Commit(ctx)
		return state{v, dump(value, "$", "")}, err
	}
}

func (v *typed) edit(rng *rand.Rand) {
	if v.Lights == nil {
		v.Lights, v.Cells = map[int]material{}, map[float64][]string{}
	}
	switch key := rng.IntN(5) - 2; rng.IntN(12) {
	case 0:
		v.Count, v.Most, v.Zoom = int16(rng.Int()), rng.Uint64(), rng.Float32()
	case 1:
		v.When, v.Name, v.ID[rng.IntN(16)] = time.Unix(0, rng.Int64()), string([]byte{byte(rng.Int()), 0}), byte(rng.Int())
	case 2:
		v.Vertices = append(v.Vertices[:rng.IntN(len(v.Vertices)+1)], make([]vertex, rng.IntN(200))...)
	case 3, 4:
		v.Vertices = append(v.Vertices, vertex{Bone: 1})
		v.Vertices[rng.IntN(len(v.Vertices))].Position[1] = rng.Float32()
	case 5, 6:
		v.Lights[key] = phong{rng.Float32()}
	case 7:
		v.Cells[float64(key)+0.5] = append(v.Cells[float64(key)+0.5], "cell")
	case 8:
		delete(v.Lights, key)
		delete(v.Cells, float64(key)+0.5)
	default:
		if v.Next == nil || key == 0 {
			v.Next = new(typed)
		}
		v.Next.edit(rng)
	}
}

// dump takes typed values and untyped ones.
func dump(x any, label, typeName string) string {
	v := reflect.Indirect(reflect.ValueOf(x))
	if !v.IsValid() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.IsNil() {
		return fmt.Sprintf("\n%s <%s> null", label, typeName)
	}
	if _, ok := x.(phong); ok {
		typeName = "phong"
	}
	line, parts := fmt.Sprintf("\n%s <%s> ", label, typeName), map[string]any{}
	a, isArray := object.ArrayOf(x)
	switch when, isTime := x.(time.Time); {
	case isArray:
		return line + fmt.Sprintf("array %d %x", a.Len, a.Data)
	case isTime:
		return line + fmt.Sprintf("time %d %d", when.Unix(), when.Nanosecond()/1000)
	case v.Kind() == reflect.Bool:
		return line + map[bool]string{false: "bool 0", true: "bool 1"}[v.Bool()]
	case v.CanInt() || v.CanUint():
		return line + fmt.Sprintf("int %d", x)
	case v.CanFloat():
		return line + fmt.Sprintf("float %x", binary.LittleEndian.AppendUint64(nil, math.Float64bits(v.Float())))
	case v.Kind() == reflect.String:
		return line + fmt.Sprintf("string %x", x)
	case v.Kind() == reflect.Struct:
		for field, part := range v.Fields() {
			parts["'"+field.Name] = part.Interface()
		}
		line += "map"
	case v.Kind() == reflect.Map:
		for key, part := range v.Seq2() {
			switch key := key.Interface().(type) {
			case string:
				parts["'"+key] = part.Interface()
			case fmt.Stringer:
				return dump(part.Interface(), label, key.String())
			default:
				parts[fmt.Sprint(key)] = part.Interface()
			}
		}
		line += "map"
	case v.Type().Elem().Kind() == reflect.Interface || v.Type().Elem().Kind() == reflect.String:
		for i, part := range v.Seq2() {
			parts[fmt.Sprint(i)] = part.Interface()
		}
		line += "list"
	default:
		data, _ := binary.Append(nil, binary.LittleEndian, x)
		return line + fmt.Sprintf("array %d %x", v.Len(), data)
	}
	for _, step := range slices.Sorted(maps.Keys(parts)) {
		line += dump(parts[step], label+"."+step, "")
	}
	return line
}
