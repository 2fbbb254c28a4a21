package rdma_test

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Mellanox/rdmamap"

	"github.com/collage/collage/connection"
	"github.com/collage/collage/rdma"
)

// fakeSysfs shows rdmamap these files, each device behind a link as in the kernel's tree.
func fakeSysfs(t *testing.T, files map[string]string) {
	t.Helper()
	root := t.TempDir()
	class := filepath.Join(root, "class")
	for name, text := range files {
		path := filepath.Join(root, name)
		device, _, _ := strings.Cut(name, "/")
		for _, err := range []error{
			os.MkdirAll(class, 0o700),
			os.MkdirAll(filepath.Dir(path), 0o700),
			os.WriteFile(path, []byte(text+"\n"), 0o600),
			os.Symlink(filepath.Join(root, device), filepath.Join(class, device)),
		} {
			if err != nil && !os.IsExist(err) {
				t.Fatal(err)
			}
		}
	}
	before := rdmamap.RdmaClassDir
	rdmamap.RdmaClassDir = class
	t.Cleanup(func() { rdmamap.RdmaClassDir = before })
}

func twoPorts() map[string]string {
	return map[string]string{
		"hca/node_guid":                         "0c42:a103:0065:1e9a",
		"hca/ports/1/state":                     "4: ACTIVE",
		"hca/ports/1/link_layer":                "InfiniBand",
		"hca/ports/1/rate":                      "100 Gb/sec (4X EDR)",
		"hca/ports/1/counters/port_xmit_data":   "18446744073709551615",
		"hca/ports/2/state":                     "1: DOWN",
		"hca/ports/2/link_layer":                "Ethernet",
		"hca/ports/2/rate":                      "2.5 Gb/sec (1X SDR)",
		"hca/ports/2/counters/link_downed":      "3",
		"hca/ports/2/hw_counters/out_of_buffer": "7",
		"hca/ports/2/hw_counters/lifespan":      "10",
	}
}

func TestDevicesFromSysfs(t *testing.T) {
	fakeSysfs(t, twoPorts())
	got, err := rdma.Devices()
	if err != nil || len(got) != 1 {
		t.Fatalf("got %+v, %v; want one device", got, err)
	}
	got[0].Files = nil // these come from the real /dev
	want := rdma.Device{Name: "hca", GUID: "0c42:a103:0065:1e9a", Ports: []rdma.Port{
		{Number: 1, State: rdma.PortActive, LinkLayer: "InfiniBand", Rate: 12.5e9, Counters: map[string]uint64{"port_xmit_data": 1<<64 - 1}},
		{Number: 2, State: rdma.PortDown, LinkLayer: "Ethernet", Rate: 312.5e6, Counters: map[string]uint64{"link_downed": 3, "out_of_buffer": 7}},
	}}
	if !reflect.DeepEqual(got[0], want) {
		t.Errorf("got  %+v\nwant %+v", got[0], want)
	}
}

func TestIPoIBInterfaceIsFoundByItsPortsGUID(t *testing.T) {
	files := twoPorts()
	files["hca/ports/2/gids/0"] = "fe80:0000:0000:0000:0c42:a103:0065:1e9b"
	fakeSysfs(t, files)
	devices, err := rdma.Devices()
	if err != nil {
		t.Fatal(err)
	}
	for end, want := range map[string]bool{"9b": true, "9c": false} {
		mac, err := net.ParseMAC("00:00:10:49:fe:80:00:00:00:00:00:00:0c:42:a1:03:00:65:1e:" + end)
		if got := rdma.HasMAC(devices[0], mac); err != nil || got != want {
			t.Errorf("%v: %v, %v", mac, got, err)
		}
	}
}

func TestDevicesWithoutAny(t *testing.T) {
	fakeSysfs(t, nil)
	if got, err := rdma.Devices(); len(got) != 0 || err != nil {
		t.Errorf("got %+v, %v; want an empty list", got, err)
	}
}

func TestDevicesNamesWhatItCannotRead(t *testing.T) {
	for want, damage := range map[string]func(map[string]string){
		"hca/ports/2/state":   func(f map[string]string) { delete(f, "hca/ports/2/state") },
		`port 1: rate "fast"`: func(f map[string]string) { f["hca/ports/1/rate"] = "fast" },
		"hw_counters":         func(f map[string]string) { f["hca/ports/1/hw_counters"] = "no directory" },
	} {
		files := twoPorts()
		damage(files)
		fakeSysfs(t, files)
		if _, err := rdma.Devices(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

// deviceAt returns the listed device one of whose interfaces has the address.
func deviceAt(t *testing.T, host string) rdma.Device {
	t.Helper()
	devices, err := rdma.Devices()
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range devices {
		for _, name := range d.Netdevs {
			i, err := net.InterfaceByName(name)
			if err != nil {
				t.Fatal(err)
			}
			addresses, _ := i.Addrs()
			if slices.ContainsFunc(addresses, func(a net.Addr) bool { return strings.HasPrefix(a.String(), host+"/") }) {
				return d
			}
		}
	}
	t.Fatalf("no device in %+v has the address %s", devices, host)
	return rdma.Device{}
}

func TestDevicesOfTheKernel(t *testing.T) {
	host := clusterHost(t)
	d := deviceAt(t, host)
	t.Logf("%+v", d)
	if !slices.ContainsFunc(d.Ports, func(p rdma.Port) bool { return p.State == rdma.PortActive && p.Rate > 0 && p.LinkLayer != "" }) {
		t.Error("no port is active, with a rate and a link layer")
	}
	if slices.Contains(d.Netdevs, "lo") || !slices.ContainsFunc(d.Files, func(f string) bool { return strings.Contains(f, "uverbs") }) {
		t.Error("want a uverbs file, and no loopback interface")
	}
	before, counts := d.Ports[0].Counters["sent_pkts"]
	if strings.HasPrefix(d.Name, "rxe") && !counts {
		t.Fatal("Soft-RoCE's sent_pkts is missing")
	}
	if !counts {
		return // soft iWARP has no counters, and each adapter names its own
	}

	const size, largestPacket = 256 << 10, 4096
	cfg := connection.Config{Insecure: true}
	l, err := connection.Listen(t.Context(), "rdma://"+net.JoinHostPort(host, "0"), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		if c, err := l.Accept(t.Context()); err == nil {
			_, _ = c.Write(make([]byte, size))
			_ = c.Close()
		}
	}()
	c, err := connection.Dial(t.Context(), l.Description().String(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	deadline := time.Now().Add(time.Minute)
	_ = c.SetDeadline(deadline)
	if _, err := io.CopyN(io.Discard, c, size); err != nil {
		t.Fatal(err)
	}
	// The kernel caches counters for some milliseconds.
	for deviceAt(t, host).Ports[0].Counters["sent_pkts"] < before+size/largestPacket {
		if time.Now().After(deadline) {
			t.Fatalf("the device did not count the packets of %d bytes", size)
		}
	}
}
