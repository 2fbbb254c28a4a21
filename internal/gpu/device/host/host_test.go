package host

import (
	"errors"
	"strings"
	"testing"

	"github.com/collage/collage/internal/gpu/device"
	"github.com/collage/collage/internal/testutil/devicetest"
)

func TestDevice(t *testing.T)  { devicetest.Run(t, Device()) }
func TestLimited(t *testing.T) { devicetest.Run(t, Limited(4<<20)) }

func TestSessionsShareTheBound(t *testing.T) {
	d := Limited(100)
	first, _ := d.Open()
	second, _ := d.Open()
	m, err := first.Alloc(60)
	if err != nil || d.Info().FreeMemory != 40 {
		t.Fatal(err, d.Info())
	}
	if _, err := second.Alloc(41); !errors.Is(err, device.ErrOutOfMemory) {
		t.Errorf("101 bytes of 100: %v", err)
	}
	if second.Free(m) == nil {
		t.Error("freed another session's block")
	}
	if err := first.Close(); err != nil {
		t.Fatal(err)
	}
	if _, err := second.Alloc(100); err != nil {
		t.Errorf("after the first session closed: %v", err)
	}
}

func TestAKernelsFailureIsAnError(t *testing.T) {
	s, _ := Limited(8).Open()
	launch := func(run func(int, []any) error) error {
		k, err := s.Compile(device.Source{Name: "mine", Host: run})
		if err != nil {
			t.Fatal(err)
		}
		return s.Launch(k, 1)
	}
	if err := launch(func(int, []any) error { panic("oops") }); err == nil || !strings.Contains(err.Error(), `"mine" panicked: oops`) {
		t.Errorf("a panic gives %v", err)
	}
	if err := launch(func(int, []any) error { return errors.ErrUnsupported }); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("an error gives %v", err)
	}
}
