package rdma

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/Mellanox/rdmamap"
)

func listDevices() ([]Device, error) {
	// To rdmamap, a directory that it may not read is an empty one.
	if _, err := os.ReadDir(rdmamap.RdmaClassDir); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("list RDMA devices: %w", err)
	}
	names := rdmamap.GetRdmaDeviceList()
	if len(names) == 0 {
		return nil, nil
	}
	slices.Sort(names)
	interfaces, err := net.Interfaces()
	if err != nil {
		return nil, fmt.Errorf("list RDMA devices: %w", err)
	}
	owners := map[string]string{}
	for _, i := range interfaces {
		owners[i.Name], _ = rdmamap.GetRdmaDeviceForNetdevice(i.Name) // having none is an error to it
	}
	devices := make([]Device, len(names))
	for k, name := range names {
		if devices[k], err = describeDevice(name); err != nil {
			return nil, fmt.Errorf("RDMA device %s: %w", name, err)
		}
		for _, i := range interfaces {
			if owners[i.Name] == name || devices[k].hasMAC(i.HardwareAddr) {
				devices[k].Netdevs = append(devices[k].Netdevs, i.Name)
			}
		}
	}
	return devices, nil
}

func describeDevice(name string) (Device, error) {
	guid, err := sysfsText(name, rdmamap.RdmaNodeGuidFile)
	if err != nil {
		return Device{}, err
	}
	d := Device{Name: name, GUID: guid, Files: rdmamap.GetRdmaCharDevices(name)}
	for _, number := range rdmamap.GetPorts(name) {
		p, err := describePort(name, number)
		if err != nil {
			return Device{}, fmt.Errorf("port %s: %w", number, err)
		}
		d.Ports = append(d.Ports, p)
	}
	slices.SortFunc(d.Ports, func(a, b Port) int { return a.Number - b.Number })
	return d, nil
}

func describePort(device, number string) (p Port, err error) {
	read := func(file string) (string, error) { return sysfsText(device, rdmamap.RdmaPortsdir, number, file) }
	if p.Number, err = strconv.Atoi(number); err != nil {
		return p, err
	}
	state, err := read("state") // "4: ACTIVE"
	if err != nil {
		return p, err
	}
	p.State = PortState(state[strings.LastIndex(state, " ")+1:])
	if p.LinkLayer, err = read("link_layer"); err != nil {
		return p, err
	}
	// Some drivers have no rate for a port without a link.
	if rate, err := read("rate"); err == nil {
		var gigabits float64
		if _, err := fmt.Sscanf(rate, "%g Gb/sec", &gigabits); err != nil {
			return p, fmt.Errorf("rate %q: %w", rate, err)
		}
		p.Rate = int64(gigabits * 1e9 / 8)
	} else if !errors.Is(err, syscall.EINVAL) {
		return p, err
	}
	p.Counters, err = portCounters(device, p.Number)
	return p, err
}

// portCounters reads the two kinds apart: a driver may lack either, and
// GetRdmaSysfsAllStats then drops the other without an error.
func portCounters(device string, port int) (map[string]uint64, error) {
	counters := map[string]uint64{}
	for _, read := range []func(string, int) ([]rdmamap.RdmaStatEntry, error){rdmamap.GetRdmaSysfsStats, rdmamap.GetRdmaSysfsHwStats} {
		entries, err := read(device, port)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, e := range entries {
			counters[e.Name] = e.Value
		}
	}
	delete(counters, "lifespan") // a setting: how long the kernel caches the others
	return counters, nil
}

// hasMAC finds the interfaces that rdmamap does not, by the first GID of a port. For iWARP that is the MAC
// address, and then zeros. For IP over InfiniBand both end in the port's GUID, where rdmamap expects the node's.
func (d Device) hasMAC(mac net.HardwareAddr) bool {
	var want [16]byte
	from := 0
	switch {
	case len(mac) == 20:
		from = 8
		copy(want[from:], mac[12:])
	case len(mac) == 6:
		copy(want[:], mac)
	}
	if want == [16]byte{} {
		return false
	}
	return slices.ContainsFunc(d.Ports, func(p Port) bool {
		text, _ := sysfsText(d.Name, rdmamap.RdmaPortsdir, strconv.Itoa(p.Number), "gids", "0") // a port may have none
		gid, err := netip.ParseAddr(text)
		return err == nil && gid.Is6() && bytes.Equal(gid.AsSlice()[from:], want[from:])
	})
}

func sysfsText(path ...string) (string, error) {
	text, err := os.ReadFile(filepath.Join(rdmamap.RdmaClassDir, filepath.Join(path...)))
	return strings.TrimSpace(string(text)), err
}
