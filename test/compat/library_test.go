package compat

import (
	"reflect"
	"testing"
	"time"

	"github.com/collage/collage/barrier"
	"github.com/collage/collage/co/coproc"
	"github.com/collage/collage/object"
)

// arrived checks that each field of a recorded value has reached the Go value with that content.
func arrived(t *testing.T, path string, got reflect.Value, recorded any) {
	t.Helper()
	if !got.IsValid() {
		t.Fatalf("%s is gone", path)
	}
	switch recorded := recorded.(type) {
	case map[string]any:
		for name, v := range recorded {
			if got.Kind() == reflect.Map {
				arrived(t, path+"."+name, got.MapIndex(reflect.ValueOf(name)), v)
			} else {
				arrived(t, path+"."+name, got.FieldByName(name), v)
			}
		}
	case []any:
		equal(t, got.Len(), len(recorded))
		arrived(t, path+"[0]", got.Index(0), recorded[0])
	case time.Time:
		equal(t, got.Interface().(time.Time).UnixNano(), recorded.UnixNano())
	default:
		if want := reflect.ValueOf(recorded).Convert(got.Type()); !got.Equal(want) {
			t.Fatalf("%s is %v, and was sent as %v", path, got, want)
		}
	}
}

func TestRecordedLibraryCommands(t *testing.T) {
	replayed(t, "library.txt", func(t *testing.T, r *replay) {
		_, err := object.Register(r.node, &scene{}, object.Name("scene"))
		check(t, err)
		_, err = barrier.New(r.node, 2, barrier.Name("swap"))
		check(t, err)
		host, err := coproc.Open(coproc.Config{
			Dir: t.TempDir(), NoProbe: true, CPUFLOPS: 1.5, Declare: []coproc.Device{{Kind: "fpga"}},
		})
		check(t, err)
		defer host.Close()
		check(t, host.Serve(r.node))
		r.play("prepare")
		r.play("serve")
		report, err := host.Report()
		check(t, err)
		equal(t, report.Devices[0].Holders[0].Name, "o")
		equal(t, report.Devices[0].Free, 0.5)
		r.play("free")

		recorded := func(name string) any { return unpack[any](t, r.script.bytes("@"+name)) }
		ask := func(part string, want any, call func() (any, error)) {
			arrived(t, part, reflect.ValueOf(during(r, part, call)), want)
		}
		ask("stats", recorded("stats"), func() (any, error) { return r.peer.Stats(r.ctx) })
		ask("objects", recorded("objects"), func() (any, error) { return object.ListPeer(r.ctx, r.peer) })
		ask("barriers", recorded("statuses"), func() (any, error) { return barrier.ListPeer(r.ctx, r.peer) })
		ask("devices", recorded("devices").(map[string]any)["Report"], func() (any, error) {
			return coproc.ReportOf(r.ctx, r.peer)
		})
		acquire := func() (*coproc.Lease, error) {
			return coproc.TryAcquireOn(r.ctx, r.peer, coproc.Request{Kind: "fpga", Keys: []string{"fpga:0"}})
		}
		fails(r, "refusal", coproc.ErrBusy, acquire)
		lease := during(r, "lease", acquire)
		arrived(t, "lease", reflect.ValueOf(lease.Devices()[0]), recorded("device"))
		during(r, "release", func() (any, error) { lease.Release(); return nil, nil })
	})
}
