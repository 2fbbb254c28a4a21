package doctor

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"math"
	mathrand "math/rand/v2"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/rdma"
)

// judge lists the levels of what check finds for a user of that transport.
func judge(t *testing.T, transport string, check func(*doctor)) string {
	var levels []string
	d := &doctor{listen: []connection.Description{{Transport: transport}}}
	d.Found = func(f Finding) {
		if levels = append(levels, string(f.Level)); f.Level != OK && f.Fix == "" {
			t.Errorf("no cure for %+v", f)
		}
	}
	check(d)
	return strings.Join(levels, " ")
}

func TestRDMA(t *testing.T) {
	device := func(state rdma.PortState, files ...string) []rdma.Device {
		return []rdma.Device{{Name: "mlx5_0", Files: files, Ports: []rdma.Port{{Number: 1, State: state}}}}
	}
	const plenty = math.MaxUint64
	for name, c := range map[string]struct {
		devices      []rdma.Device
		err          error
		locked       uint64
		unused, used string
	}{
		"no device":         {nil, nil, 0, "ok", "fault"},
		"not Linux":         {nil, errors.ErrUnsupported, 0, "ok", "fault"},
		"sound":             {device(rdma.PortActive), nil, plenty, "ok ok", "ok ok"},
		"no cable":          {device(rdma.PortDown), nil, plenty, "warning ok", "warning fault ok"},
		"no subnet manager": {device(rdma.PortInit), nil, plenty, "warning ok", "warning fault ok"},
		"no file":           {device(rdma.PortActive, filepath.Join(t.TempDir(), "uverbs0")), nil, plenty, "ok warning ok", "ok fault ok"},
		"root's files":      {device(rdma.PortActive, filepath.Join(t.TempDir(), "umad0"), filepath.Join(t.TempDir(), "issm0")), nil, plenty, "ok ok", "ok ok"},
		"memory for none":   {device(rdma.PortActive), nil, 64 << 10, "ok warning", "ok fault"},
		"memory for a few":  {device(rdma.PortActive), nil, 8 << 20, "ok warning", "ok warning"},
	} {
		check := func(d *doctor) { d.judgeRDMA(c.devices, c.err, c.locked) }
		if unused, used := judge(t, "tcp", check), judge(t, "rdma", check); unused != c.unused || used != c.used {
			t.Errorf("%s: %q on TCP, %q on RDMA", name, unused, used)
		}
	}
}

func TestSecret(t *testing.T) {
	want := map[string]string{
		strings.Repeat("secret", 6): "warning", strings.Repeat("x", 32): "warning", strings.Repeat("correct horse", 3): "warning",
		"abcdefghijklmnopqrstuvwxyz0123456789": "warning", `"` + rand.Text() + rand.Text() + `"`: "warning",
	}
	random := mathrand.NewChaCha8([32]byte{})
	for range 1000 {
		var b [16]byte
		_, _ = random.Read(b[:])
		want[hex.EncodeToString(b[:])] = "ok"
	}
	for secret, level := range want {
		if got := judge(t, "tcp", func(d *doctor) { d.Secret = secret; d.checkSecret() }); got != level {
			t.Errorf("%s: %s", secret, got)
		}
	}
}

func TestBuffers(t *testing.T) {
	for _, c := range []struct {
		transport string
		limit     int64
		want      string
	}{{"tcp", 212992, "ok"}, {"rsp", 212992, "warning"}, {"quic", 212992, "warning"}, {"rsp", 16 << 20, "ok"}} {
		if got := judge(t, c.transport, func(d *doctor) { d.judgeBuffers(c.limit, "", nil) }); got != c.want {
			t.Errorf("%+v: %s", c, got)
		}
	}
}

func TestQuoteMakesOneWord(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip("needs sh")
	}
	for _, text := range []string{"eth0", "", "a b", "it's", "$HOME", "rsp://g?a=1&b=2", "*"} {
		if out, err := exec.Command("sh", "-c", "printf '[%s]' "+quote(text)).Output(); err != nil || string(out) != "["+text+"]" {
			t.Errorf("%q came out as %q, %v", text, out, err)
		}
	}
}
